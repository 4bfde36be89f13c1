"""Converts Claude Code's `sandbox` settings, and the permission rules that its sandbox follows."""

import os
import re

from enclave_tui.base.paths import same_path
from enclave_tui.base.text import short_path
from enclave_tui.integrations import sandbox_runtime
from enclave_tui.integrations.conversion import Conversion

_RULE = re.compile(r"(Read|Edit|Write|WebFetch)\((.+)\)")
_DENIED = {
    "Read": "filesystem.deny_read",
    "Edit": "filesystem.deny_write",
    "Write": "filesystem.deny_write",
}


def convert(source: Conversion) -> None:
    block, folder = source.within("sandbox"), _user_folder(source.path)

    def locate(path: str, denied: bool) -> list[str]:
        if path.startswith(("/", "~")) or not folder:
            return [re.sub("^//", "/", path)]
        # In the user's file a relative path starts at its folder, which few people mean.
        if denied:
            return [f"{folder}/{path.removeprefix('./')}", path]
        source.leave(f'the relative path "{path[:200]}"', f"There it starts at {folder}.")
        return []

    if block.take("enabled") is False:
        source.remark("sandbox.enabled = false turns off only Claude's sandbox. Ours stays on.")
    if block.take("failIfUnavailable"):
        source.values["sandbox.availability"] = "required"
    sandbox_runtime.files(block, locate)
    domains = _permissions(source, folder)
    sandbox_runtime.keep_denials(source)
    listed = block.texts("network.allowedDomains")
    sandbox_runtime.network(block, [*(listed or ()), *domains])
    # WebFetch's rules alone add to the domains, and don't limit the sandbox to them.
    if listed is not None:
        source.values |= {"network.mode": "allowlist", "network.default_domains": False}
    sandbox_runtime.variables(block)
    if block.texts("excludedCommands"):
        why = "They run in the sandbox. Use `enclave unboxexec` to run one on the host."
        source.leave("sandbox.excludedCommands", why)
    if block.take("allowUnsandboxedCommands") is False:
        why = "The agent can ask you to run a command on the host."
        source.leave("sandbox.allowUnsandboxedCommands", why, looser=True)
    source.remark("keep the file, since Claude still applies its permissions and other keys.")
    source.take_all_but("sandbox")


def _user_folder(path: str) -> str:
    """Returns the folder of the user's own settings if the file is there, or else ""."""
    folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    own = same_path(os.path.realpath(os.path.dirname(path) or "."), os.path.realpath(folder))
    return short_path(folder) if own else ""


def _permissions(source: Conversion, folder: str) -> list[str]:
    """Carries over the rules on files and domains, and returns the allowed domains."""
    domains: list[str] = []
    for key in ("permissions.deny", "permissions.allow"):
        denied = key == "permissions.deny"
        rules = [_RULE.fullmatch(rule) for rule in source.texts(key) or ()]
        entries: dict[str, list[str]] = {}
        for tool, target in (rule.groups() for rule in rules if rule):
            if tool == "WebFetch":
                listed = entries.setdefault("network.denied_domains", []) if denied else domains
                listed.append(target.removeprefix("domain:"))
            elif denied and target.startswith("!"):
                source.leave(f"{tool}({target[:200]})", "A denial has no exceptions here.")
            elif denied:
                entries.setdefault(_DENIED[tool], []).append(_rule_path(target, folder))
        for ours, listed in entries.items():
            source.add(key, ours, listed)
    source.carry("permissions.additionalDirectories", "filesystem.allow_write")
    return domains


def _rule_path(path: str, folder: str) -> str:
    """Converts a denial's pattern, which is written as in a .gitignore file."""
    if path.startswith("//"):
        return path[1:]
    if path.startswith("/"):
        return f"{folder or '.'}{path}"
    name = path.removeprefix("./")
    at_any_depth = "/" not in name.removesuffix("/**").rstrip("/") and name[:1] not in "~"
    return f"**/{name}" if at_any_depth and name not in (".", "**") else path
