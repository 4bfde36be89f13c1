"""Shows what putting an item back would change."""

import difflib
import os

from enclave_tui.quarantine.entries import Content
from enclave_tui.quarantine.store import Item

MAX_CHARACTERS = 100_000
# The time to compare two files can grow with the square of their lines.
_MAX_COMPARED_LINES = 2000


def diff_of(item: Item, current: Content | None) -> tuple[str, bool]:
    """Returns untrusted lines that each start with + or -, and whether that is all."""
    new = _lines(item.content)
    old = _lines(current) if current and not item.partial else []
    lines = [f"+{line}" for line in new]
    if old and old != new and len(old) + len(new) <= _MAX_COMPARED_LINES:
        changes = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        lines = [line for line in changes if not line.startswith("@@")]
    by_text: dict[str, list[str]] = {}
    for path, hook in sorted((item.hooks or {}).items()):
        by_text.setdefault(hook, []).append(os.path.basename(path))
    for hook, names in by_text.items():
        lines.append(f"+# It switches on {', '.join(names)}:")
        lines += (f"+{line}" for line in _lines(Content(os.fsencode(hook))))
    text = "\n".join(lines)
    return text[:MAX_CHARACTERS], len(text) <= MAX_CHARACTERS


def diff_of_all(items: list[tuple[Item, Content | None]]) -> tuple[str, bool]:
    """Returns one diff for several files, each under its name."""
    if len(items) == 1:
        return diff_of(*items[0])
    parts, shown = [], dict[str, str]()
    for item, current in items:
        fresh = {path: text for path, text in (item.hooks or {}).items() if shown.get(path) != text}
        shown |= fresh
        parts.append(f"+# {os.path.basename(item.path)!a}:")
        parts.append(diff_of(item._replace(hooks=fresh), current)[0])
    text = "\n".join(parts)
    return text[:MAX_CHARACTERS], len(text) <= MAX_CHARACTERS


def _lines(content: Content) -> list[str]:
    text = content.data.decode(errors="backslashreplace").replace("\r\n", "\n")
    if content.is_link:
        text = f"a link to {text}"
    return text.removesuffix("\n").split("\n") if text else []
