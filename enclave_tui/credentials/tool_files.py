"""Reads the user's own settings for npm, pip, git and Cargo."""

import os

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_bytes
from enclave_tui.base.paths import programs_named
from enclave_tui.policy.policy import Policy

NPM_ROOTS = "npm_config_cafile"
INDEX_VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"),
    *("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"),
)
GH_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")


def own_text(policy: Policy, path: str) -> str:
    """Reads a file, unless a sandbox could have written it to have a secret sent elsewhere."""
    try:
        data = read_bytes(path) if os.path.isabs(path) else b""
    except EnclaveError:
        # The tool can't use it either, and says so itself.
        return ""
    if not data or policy.can_influence(path):
        return ""
    return data.decode("utf-8-sig", "surrogateescape")


def npm_file() -> str:
    names = ("npm_config_userconfig", "NPM_CONFIG_USERCONFIG")
    return next(filter(None, map(os.environ.get, names)), f"{locations.home()}/.npmrc")


def pip_files(policy: Policy) -> list[str]:
    home = locations.home()
    folders = [f"{locations.xdg('XDG_CONFIG_HOME')}/pip", f"{home}/.pip"]
    if policy.system == "darwin":
        folders.insert(0, f"{home}/Library/Application Support/pip")
    return [os.environ.get("PIP_CONFIG_FILE", ""), *(f"{each}/pip.conf" for each in folders)]


def gh_file() -> str:
    folder = os.environ.get("GH_CONFIG_DIR") or f"{locations.xdg('XDG_CONFIG_HOME')}/gh"
    return f"{folder}/hosts.yml"


def git_roots(policy: Policy) -> str:
    """Returns the run's folder of roots for git."""
    return f"{policy.run_folder}/git-roots"


def git_root_folders(policy: Policy) -> list[str]:
    """Returns the user's own folders of roots, whose place that one takes."""
    given = policy.environment.get("GIT_SSL_CAPATH")
    return [given] if given else _paths(policy, "sslcapath", _git_files())


def _git_files() -> list[str]:
    config = locations.xdg("XDG_CONFIG_HOME")
    return [f"{locations.home()}/.gitconfig", f"{config}/git/config", "/etc/gitconfig"]


def configured_roots(policy: Policy) -> dict[str, list[str]]:
    """Returns the files of roots that tools' settings name, by the variable that overrides them."""
    home, npm = locations.home(), [npm_file()]
    if node := next(programs_named("node", os.environ.get("PATH", "")), None):
        for program in (node, os.path.realpath(node)):
            npm.append(os.path.normpath(f"{program}/../../etc/npmrc"))
    return {
        NPM_ROOTS: _paths(policy, "cafile", npm),
        "REQUESTS_CA_BUNDLE": _paths(policy, "cert", [*pip_files(policy), "/etc/pip.conf"]),
        "GIT_SSL_CAINFO": _paths(policy, "sslcainfo", _git_files()),
        "CARGO_HTTP_CAINFO": _paths(policy, "cainfo", [f"{home}/.cargo/config.toml"]),
    }


def _paths(policy: Policy, key: str, files: list[str]) -> list[str]:
    lines = (line.partition("=") for path in files for line in own_text(policy, path).splitlines())
    values = (value.strip().strip("\"'") for name, _, value in lines if name.strip().lower() == key)
    return list(dict.fromkeys(map(os.path.expanduser, values)))
