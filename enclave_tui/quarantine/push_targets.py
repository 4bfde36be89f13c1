"""Finds the repositories on this machine that a push could reach, since it runs their hooks."""

import os
from collections.abc import Iterator

from enclave_tui.base.folder_search import listing
from enclave_tui.policy.git_config import entries, git_text

_KEYS = ("url", "pushurl", "remote", "pushremote", "pushdefault")


def push_targets(configs: list[str], repository: str, start: str) -> Iterator[str]:
    """Yields each path that git would try. It takes an unknown remote's name for one."""
    addresses = {"origin"}
    for text in (text for text in map(git_text, configs) if "remote" in text.lower()):
        addresses |= {value for _, _, name, value in entries(text) if value and name in _KEYS}
    # Git still reads remotes from the files that came before its config.
    for folder in (f"{repository}/remotes", f"{repository}/branches"):
        for name in listing(folder)[0] if os.access(folder, os.F_OK) else ():
            lines = git_text(f"{folder}/{name}").split("\n")
            addresses |= {line.removeprefix("URL:").strip() for line in lines}
            addresses.add(lines[0].partition("#")[0])
    for address in addresses:
        path = os.path.join(start, os.path.expanduser(_path_in(address))).rstrip("/")
        yield from (f"{path}/.git", path, f"{path}.git/.git", f"{path}.git")


def _path_in(address: str) -> str:
    if not address.startswith("file://"):
        return address
    from urllib.parse import unquote

    path = unquote(address.removeprefix("file://"), errors="surrogateescape").partition("/")[2]
    return path if path.startswith("~") else f"/{path}"
