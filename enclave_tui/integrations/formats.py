"""Converts the keys of each tool's settings to ours."""

import os
import re

from enclave_tui.base import data
from enclave_tui.base.errors import SettingsError
from enclave_tui.base.paths import is_within
from enclave_tui.integrations.conversion import Conversion
from enclave_tui.settings.globs import split_glob

# What opencode-sandbox admits when its file names no domains.
_OPENCODE_DOMAINS = [
    *("registry.npmjs.org", "*.npmjs.org", "registry.yarnpkg.com", "pypi.org", "*.pypi.org"),
    *("crates.io", "*.crates.io", "github.com", "*.github.com", "gitlab.com", "*.gitlab.com"),
    *("bitbucket.org", "*.bitbucket.org", "api.openai.com", "api.anthropic.com"),
    "*.googleapis.com",
]
# sandbox-runtime's keys that restrict, and that we have no setting for.
_RUNTIME_RESTRICTIONS = {
    "network.strictAllowlist": "An unlisted domain is asked about when a panel is attached.",
    "network.httpProxyPort": "Traffic won't pass through your own proxy.",
    "network.socksProxyPort": "Traffic won't pass through your own proxy.",
    "network.mitmProxy": "Traffic won't pass through your own proxy.",
    "network.deniedResolvedAddresses": "Only this machine's and link-local addresses are refused.",
    "credentials.envVars": "Variables stay out anyway, but for the agent's own keys and env.pass.",
}


def claude_sandbox(source: Conversion) -> None:
    if (profile := source.take("sandbox.profile")) not in (None, ""):
        source.set("sandbox.profile", "sandbox_profile", profile)
    # Both use RE2, so the list carries over whole or not at all.
    if patterns := tuple(source.texts("unboxexec.allowed_commands") or ()):
        source.set("unboxexec.allowed_commands", "unboxexec_allowed_commands", patterns)
    for pattern in patterns:
        if not pattern.startswith(("^", ".*", r"\A")):
            source.remark(f"the pattern {pattern[:200]} now matches only from a command's start.")
    if source.take("sandbox.workdir"):
        source.leave("sandbox.workdir", "The workspace is the folder that you start in.")
    if source.take("sandbox.claude_bin"):
        source.leave("sandbox.claude_bin", "Give the program's path to `enclave run`.")


def sandbox_runtime(source: Conversion) -> None:
    """Converts sandbox-runtime's format, and opencode-sandbox's, which extends it."""
    source.choice("disabled", "sandbox.enabled", {True: False, False: True})
    source.choice("mode", "sandbox.availability", {"enforce": "required", "permissive": "optional"})
    _runtime_files(source)
    _runtime_network(source)
    for key, consequence in _RUNTIME_RESTRICTIONS.items():
        if source.take(key):
            source.leave(key, consequence, looser=True)
    source.remark(
        "the source always kept shell start-up files, .gitmodules, .idea, .claude/commands and "
        ".claude/agents read-only. For the same, add them to filesystem.deny_write.",
        looser=True,
    )


def _runtime_files(source: Conversion) -> None:
    source.carry("filesystem.denyRead", "filesystem.deny_read")
    source.carry("filesystem.allowRead", "filesystem.allow_read")
    source.carry("filesystem.denyWrite", "filesystem.deny_write")
    source.carry("filesystem.allowWrite", "filesystem.allow_write")
    writable = source.values.get("filesystem.allow_write", ())
    if source.take("filesystem.allowWrite") is not None and not any(map(_holds_here, writable)):
        source.values["sandbox.workspace"] = "read-only"
        source.remark("the workspace is read-only, because filesystem.allowWrite leaves it out.")

    files = source.take("credentials.files") or []
    if not isinstance(files, list) or not all(
        isinstance(file, dict) and isinstance(file.get("path"), str) for file in files
    ):
        raise SettingsError(source.path, 'credentials.files must list objects with a "path".')
    source.add("credentials.files", "filesystem.deny_read", [file["path"] for file in files])
    if any(file.get("mode") != "deny" for file in files):
        source.leave("the masking in credentials.files", "Those files are hidden instead.")


def _holds_here(entry: str) -> bool:
    folder, pattern = split_glob(entry)
    return not pattern and is_within(os.getcwd(), os.path.realpath(os.path.expanduser(folder)))


def _runtime_network(source: Conversion) -> None:
    source.carry("network.allowUnixSockets", "network.unix_sockets")
    if "network.unix_sockets" in source.values:
        source.remark("network.allowUnixSockets now opens its sockets on Linux too.", looser=True)

    allowed = source.texts("network.allowedDomains")
    if allowed is None and source.values.get("sandbox.enabled") is False:
        source.carry("network.deniedDomains", "network.denied_domains")
        return
    if allowed is None:
        allowed = _OPENCODE_DOMAINS
        source.remark("network.allowedDomains is missing, so these are opencode-sandbox's own.")
    source.add("network.allowedDomains", "network.allowed_domains", _but_localhost(source, allowed))
    if source.take("network.allowLocalBinding"):
        source.remark(
            "servers inside need no network.allowLocalBinding. To reach the host's, list them in "
            "network.host_ports; to be reached, use network.publish_ports."
        )
    if "network.allowed_domains" in source.values:
        source.remark("a domain with no :port is now allowed on ports 80 and 443 only.")
        source.values |= {"network.mode": "allowlist", "network.default_domains": False}
        source.carry("network.deniedDomains", "network.denied_domains")
    else:
        source.values["network.mode"] = "none"
        if source.texts("network.deniedDomains"):
            source.leave("network.deniedDomains", "With no network, every domain is refused.")


def _but_localhost(source: Conversion, domains: list[str]) -> list[str]:
    """Moves localhost entries to network.host_ports, as they never go through our proxy."""
    rest, ports = [], []
    for domain in domains:
        local = re.fullmatch(r"(?i)(?:localhost|127\.0\.0\.1|\[::1\])(?::([0-9]{1,5}))?", domain)
        if not local:
            rest.append(domain)
        elif local[1]:
            ports.append(int(local[1]))
        else:
            why = "List each port in network.host_ports."
            source.leave(f"{domain} in network.allowedDomains", why)
    source.add("network.allowedDomains", "network.host_ports", ports)
    return rest


def clarvis(source: Conversion) -> None:
    for key in ("sandbox.enabled", "sandbox.availability", "guard.mode"):
        source.same_choice(key, key)
    workspace = {"workspace-write": "read-write", "workspace-read-only": "read-only"}
    source.choice("sandbox.filesystem", "sandbox.workspace", workspace)
    source.choice("sandbox.network", "network.mode", {"host": "open", "none": "none"})
    # There, a * is part of a name. Here it would match other variables.
    names = source.texts("sandbox.pass_env") or []
    source.add("sandbox.pass_env", "env.pass", [name for name in names if "*" not in name])
    for name in (name for name in names if "*" in name):
        source.leave(f"{name[:200]} in sandbox.pass_env", "It is not a variable's name.")
    _clarvis_toolchains(source)
    for key in ("guard.allowed_commands", "guard.denied_commands"):
        source.carry(key, key)

    # The types name Clarvis's mechanisms, and we have one of each.
    source.take("sandbox.type")
    source.take("guard.type")
    if source.has("sandbox") and source.values.get("sandbox.enabled", True):
        source.values["filesystem.home"] = "hidden"
        if "network.mode" not in source.values:
            source.remark("sandbox.network is missing, so our allow-list of domains applies.")
    if source.has("guard"):
        source.values.setdefault("guard.mode", "on")
    else:
        source.remark("with no guard block, Clarvis reviews commands. We don't.", looser=True)
    if source.values.get("guard.mode") == "auto":
        source.remark(
            "until your user config has a [judge], you are asked instead. A policy in "
            ".clarvis/guard-judge.md goes in .enclave/guard-judge.md."
        )


def _clarvis_toolchains(source: Conversion) -> None:
    block = "sandbox.toolchains"
    source.same_choice(f"{block}.mode", "toolchains.mode")
    include, exclude = source.texts(f"{block}.include"), set(source.texts(f"{block}.exclude") or ())
    if include is None and exclude and source.values.get("toolchains.mode") != "manual":
        include = list(data.load("builtin/toolchains")["toolchains"])
    if include is not None:
        kept = [name for name in include if name not in exclude]
        source.add(f"{block}.include", "toolchains.include", kept)
        # An empty list would mean all of them.
        if "toolchains.include" not in source.values:
            source.values["toolchains.mode"] = "manual"

    excluded = set(source.texts(f"{block}.excluded_paths") or ())
    paths = [path for path in source.texts(f"{block}.extra_paths") or () if path not in excluded]
    source.add(f"{block}.extra_paths", "toolchains.extra_paths", paths)
    if excluded:
        why = "Its paths are left out here, but another scope may still add them."
        source.leave(f"{block}.excluded_paths", why)
