"""Converts sandbox-runtime's settings. opencode-sandbox's and Claude Code's extend them."""

import os
import re
from collections.abc import Callable
from itertools import product
from typing import Any

from enclave_tui.base.errors import SettingsError
from enclave_tui.base.paths import is_within
from enclave_tui.integrations.conversion import Conversion
from enclave_tui.settings.credential_tables import CredentialTable, tables_problem
from enclave_tui.settings.globs import escape_glob, split_glob

# What opencode-sandbox admits when its file names no domains.
_OPENCODE_DOMAINS = [
    *("registry.npmjs.org", "*.npmjs.org", "registry.yarnpkg.com", "pypi.org", "*.pypi.org"),
    *("crates.io", "*.crates.io", "github.com", "*.github.com", "gitlab.com", "*.gitlab.com"),
    *("bitbucket.org", "*.bitbucket.org", "api.openai.com", "api.anthropic.com"),
    "*.googleapis.com",
]
# sandbox-runtime's keys that restrict, and that we have no setting for.
_RESTRICTIONS = {
    "network.strictAllowlist": "An unlisted domain is asked about when a panel is attached.",
    "network.httpProxyPort": "Traffic won't pass through your own proxy.",
    "network.socksProxyPort": "Traffic won't pass through your own proxy.",
    "network.mitmProxy": "Traffic won't pass through your own proxy.",
    "network.deniedResolvedAddresses": "Only this machine's and link-local addresses are refused.",
    "network.askRead": "Reading from an allowed domain is not asked about.",
    "network.askWrite": "Only a write that carries a credential is asked about.",
}
_PATH_LISTS = {
    "filesystem.denyRead": "filesystem.deny_read",
    "filesystem.allowRead": "filesystem.allow_read",
    "filesystem.denyWrite": "filesystem.deny_write",
    "filesystem.allowWrite": "filesystem.allow_write",
}
# Each doubles the entries that a pattern becomes.
_MAX_JOINED_STARS = 4
# Takes a path and whether it is denied, and returns the paths that it means here.
Locate = Callable[[str, bool], list[str]]


def convert(source: Conversion) -> None:
    source.choice("disabled", "sandbox.enabled", {True: False, False: True})
    source.choice("mode", "sandbox.availability", {"enforce": "required", "permissive": "optional"})
    files(source, lambda path, _: [path])
    writable = source.values.get("filesystem.allow_write", ())
    if source.take("filesystem.allowWrite") is not None and not any(map(_holds_here, writable)):
        source.values["sandbox.workspace"] = "read-only"
        source.remark("the workspace is read-only, because filesystem.allowWrite leaves it out.")
    keep_denials(source)

    allowed = source.texts("network.allowedDomains")
    if allowed is None and source.values.get("sandbox.enabled") is not False:
        allowed = _OPENCODE_DOMAINS
        source.remark("network.allowedDomains is missing, so these are opencode-sandbox's own.")
    network(source, allowed or [])
    if "network.allowed_domains" in source.values:
        source.values |= {"network.mode": "allowlist", "network.default_domains": False}
    elif allowed is not None:
        source.values["network.mode"] = "none"
        if source.values.pop("network.denied_domains", None):
            source.leave("network.deniedDomains", "With no network, every domain is refused.")
    variables(source)


def files(source: Conversion, locate: Locate) -> None:
    for key, ours in _PATH_LISTS.items():
        denied = "deny" in key
        paths = (path for entry in _paths(source, key) for path in locate(entry, denied))
        source.add(key, ours, [each for path in paths for each in _spellings(source, path, denied)])

    listed = _objects(source, "credentials.files", "path")
    secrets = [path for file in listed for path in locate(file["path"], True)]
    source.add("credentials.files", "filesystem.deny_read", secrets)
    if any(file.get("mode") != "deny" for file in listed):
        source.leave("the masking in credentials.files", "Those files are hidden instead.")
    # There a credential stays hidden whatever allowRead says. Here naming it would show it.
    folders, shown = list(map(_folder, secrets)), []
    for entry in source.values.pop("filesystem.allow_read", ()):
        if any(is_within(_folder(entry), folder) for folder in folders):
            source.leave(f"{entry} in filesystem.allowRead", "credentials.files hides it.")
        else:
            shown.append(entry)
    source.add("filesystem.allowRead", "filesystem.allow_read", shown)
    source.remark(
        "the source always kept shell start-up files, .gitmodules, .idea, .claude/commands and "
        ".claude/agents read-only. For the same, add them to filesystem.deny_write.",
        looser=True,
    )


def keep_denials(source: Conversion) -> None:
    """Leaves out each writable folder that a denial hides, since writing would show it."""

    def folders(key: str) -> list[str]:
        return [_folder(entry.removesuffix("/**")) for entry in source.values.get(key, ())]

    hidden, shown = folders("filesystem.deny_read"), folders("filesystem.allow_read")
    why = "Reading it is denied. To allow both, add it to filesystem.allow_write."
    kept = []
    for entry in source.values.pop("filesystem.allow_write", ()):
        place = _folder(entry)
        is_shown = any(is_within(place, folder) for folder in (os.getcwd(), *shown))
        if is_shown or not any(is_within(place, folder) for folder in hidden):
            kept.append(entry)
        else:
            source.leave(f"writing to {entry[:200]}", why)
    if kept:
        source.values["filesystem.allow_write"] = tuple(kept)


def _paths(source: Conversion, key: str) -> list[str]:
    entries, paths = source.take(key), []
    if entries is None:
        return []
    for entry in entries if isinstance(entries, list) else [None]:
        match entry:
            case str():
                paths.append(entry)
            case {"path": str(path), "literal": True}:
                paths.append(escape_glob(path) if re.search(r"[*?[]", path) else path)
            case _:
                problem = f'{key} must be a list of texts, such as ["a", "b"].'
                raise SettingsError(source.path, problem)
    return paths


def _spellings(source: Conversion, path: str, denied: bool) -> list[str]:
    """Spells out a denial such as **.pem, where their ** crosses folders and ours wouldn't."""
    first, *rest = re.split(r"(?<=[^/*\\])\*\*|(?<!\\)\*\*(?=[^/*])", path)
    if not denied:
        return [path]
    if len(rest) > _MAX_JOINED_STARS:
        source.remark(f"in {path[:200]}, a ** within a name now stays in one folder.", looser=True)
        return [path]
    choices = ([f"*{text}", f"*/**/*{text}"] for text in rest)
    return [first + "".join(ending) for ending in product(*choices)]


def _objects(source: Conversion, key: str, field: str) -> list[dict[str, Any]]:
    listed = source.take(key) or []
    if not isinstance(listed, list) or not all(
        isinstance(each, dict) and isinstance(each.get(field), str) for each in listed
    ):
        raise SettingsError(source.path, f'{key} must list objects with a "{field}".')
    return listed


def _folder(entry: str) -> str:
    # A name that no file can have is refused later, with its cause.
    home = os.path.expanduser("~") if entry.partition("/")[0] == "~" else ""
    return os.path.abspath(home + entry[1:] if home else entry)


def _holds_here(entry: str) -> bool:
    folder, pattern = split_glob(entry)
    return not pattern and is_within(os.getcwd(), os.path.realpath(os.path.expanduser(folder)))


def network(source: Conversion, allowed: list[str]) -> None:
    source.carry("network.allowUnixSockets", "network.unix_sockets")
    if "network.unix_sockets" in source.values:
        source.remark("network.allowUnixSockets now opens its sockets on Linux too.", looser=True)

    source.add("network.allowedDomains", "network.allowed_domains", _but_localhost(source, allowed))
    if source.take("network.allowLocalBinding"):
        source.remark(
            "servers inside need no network.allowLocalBinding. To reach the host's, list them in "
            "network.host_ports; to be reached, use network.publish_ports."
        )
    if "network.allowed_domains" in source.values:
        source.remark("a domain with no :port is now allowed on ports 80 and 443 only.")
    source.carry("network.deniedDomains", "network.denied_domains")
    for key in ("network.denyRead", "network.denyWrite"):
        _deny_hosts(source, key)
    for key, consequence in _RESTRICTIONS.items():
        if source.take(key):
            source.leave(key, consequence, looser=True)


def _deny_hosts(source: Conversion, key: str) -> None:
    """Denies the whole host of each rule on requests, as we have no rules on paths."""
    rules = source.take(key) or []
    for rule in rules if isinstance(rules, list) else [None]:
        match rule:
            case str(path) | {"path": str(path)}:
                host = path.partition("/")[0]
                source.add(key, "network.denied_domains", [host])
            case _:
                raise SettingsError(source.path, f'{key} must list texts or objects with a "path".')
    if rules:
        source.remark(f"the hosts in {key} are now denied whole. Remove those that you need.")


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


def variables(source: Conversion) -> None:
    """Turns each masked variable into a credential's table."""
    tables: dict[str, CredentialTable] = {}
    for entry in _objects(source, "credentials.envVars", "name"):
        name = entry["name"]
        what = f"{name[:200]} in credentials.envVars"
        hosts = entry.get("injectHosts", list(source.values.get("network.allowed_domains", ())))
        table = {name: CredentialTable(hosts=hosts, variable=name, from_env=name)}
        if entry.get("mode") != "mask":
            why = "It stays out anyway, unless it is the agent's own key or in env.pass."
            source.leave(what, why, looser=True)
        elif entry.keys() - {"name", "mode", "injectHosts"}:
            source.leave(what, "Only a variable that holds a secret alone can be masked.")
        elif source.values.get("network.mode") == "none" or not source.is_sandboxed:
            source.leave(what, "Masking needs a sandbox with allowed domains.")
        elif problem := tables_problem(table):
            source.leave(what, problem)
        else:
            tables |= table
    if tables:
        source.set("credentials.envVars", "credentials", tables)
        # We end TLS for a credential's hosts by ourselves.
        source.take("network.tlsTerminate")
        source.remark(
            "[credentials] belongs in your user config, as a workspace's file can't hold it. "
            "Its hosts are allowed too, and each write with a secret asks you."
        )
