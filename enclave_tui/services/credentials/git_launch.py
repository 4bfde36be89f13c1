"""Points a sandbox's git and gh at our helpers. Nothing more is done until one is called."""

import os

from enclave_tui.base.paths import programs_named
from enclave_tui.base.text import quoted, single_quoted
from enclave_tui.credentials.tool_files import (
    GH_VARIABLES,
    gh_file,
    git_root_folders,
    git_roots,
)
from enclave_tui.policy.environment import prepended_options
from enclave_tui.policy.git_config import GIT_OPTIONS, option
from enclave_tui.policy.installation import launcher_folder
from enclave_tui.policy.policy import Policy
from enclave_tui.sandbox.prepare import write_launcher

# Here curl falls back on the system's roots only while it is given no others.
_SUSE_ROOTS = "/etc/ssl/ca-bundle.pem"
_CLIENTS = {
    "for-git/ssh": "ssh_client",
    "for-git/login": "git_login_client",
    "for-git/sign": "signing_client",
    "for-gh/gh": "gh_client",
}


def gh_folder() -> str:
    return f"{launcher_folder()}/for-gh"


def git_variables(policy: Policy) -> dict[str, str]:
    """Returns the variables to add. env.set wins, and the user's git options follow ours."""
    for name, module in _CLIENTS.items():
        if not os.path.exists(path := f"{launcher_folder()}/{name}"):
            write_launcher(path, f"protocol.{module}")
    given = policy.environment
    folder = f"{launcher_folder()}/for-git"
    options: dict[str, str] = {}
    variables: dict[str, str] = {}
    # A sandbox that is given a key agent signs by itself.
    if "SSH_AUTH_SOCK" not in given and not any("gnupg" in each for each in policy.sockets):
        options |= dict.fromkeys(("gpg.program", "gpg.ssh.program"), f"{folder}/sign")
    if policy.network == "allowlist":
        options["credential.https://.helper"] = "!" + single_quoted(f"{folder}/login")
        options["credential.https://.useHttpPath"] = "true"
        variables |= _roots(policy)
        if "GIT_SSH" not in given:
            # Only the second outranks core.sshCommand, and keeps npm from setting its own.
            variables["GIT_SSH"] = f"{folder}/ssh"
            variables["GIT_SSH_COMMAND"] = given.get("GIT_SSH_COMMAND") or quoted(f"{folder}/ssh")
        if _lends_gh(policy):
            variables["PATH"] = f"{gh_folder()}:{given['PATH']}"
    words = " ".join(option(name, value) for name, value in options.items())
    return variables | prepended_options(policy, {GIT_OPTIONS: words})


def _roots(policy: Policy) -> dict[str, str]:
    """Makes a folder of roots for git, which reads it anew for each connection."""
    folder = git_roots(policy)
    os.mkdir(folder)
    for own in filter(os.path.isdir, git_root_folders(policy)):
        for name in set(os.listdir(own)) - set(os.listdir(folder)):
            os.symlink(os.path.join(own, name), f"{folder}/{name}")
    variables = {"GIT_SSL_CAPATH": folder}
    if "GIT_SSL_CAINFO" not in policy.environment and os.path.exists(_SUSE_ROOTS):
        variables["GIT_SSL_CAINFO"] = _SUSE_ROOTS
    return variables


def _lends_gh(policy: Policy) -> bool:
    has_login = os.path.exists(gh_file()) or any(map(os.environ.get, GH_VARIABLES))
    if not has_login or any(map(policy.environment.get, GH_VARIABLES)):
        return False
    is_shown = (
        os.path.exists(gh_file()) and policy.reads.deciding(os.path.realpath(gh_file())).allow
    )
    return not is_shown and any(programs_named("gh", policy.environment["PATH"]))
