"""Changes settings in TOML text and leaves everything else as the user wrote it."""

import difflib
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, InlineTable, Item

from enclave_tui.base.errors import EnclaveError
from enclave_tui.settings.toml_text import toml_value
from enclave_tui.settings.validate import parse_toml

_ONE_LINE_LIST = 60
_DOTTED = re.compile(r"(?m)^(# ?)?\w+\.\w+ *=")


def edited(text: str, changes: Mapping[str, Any | None]) -> str:
    """Returns `text` with these keys set, or removed for None. Raises EnclaveError if unsure."""
    result = text.replace("\r\n", "\n")
    expected = parse_toml(result, "the settings")
    for key, value in changes.items():
        if not _apply(expected, key, value):
            continue
        meaning = _without_empty_tables(expected)
        try:
            changed = _with_change(result, key, value)
            candidates = [_above_next_heading(result, changed), changed]
        except (TOMLKitError, TypeError, ValueError):
            candidates = []
        faithful = next((each for each in candidates if _meaning(each) == meaning), None)
        if faithful is None:
            raise EnclaveError(f"Can't set {key} without disturbing this file. Edit it as TOML.")
        result = faithful
    return with_line_endings_of(text, result)


def with_line_endings_of(old: str, new: str) -> str:
    """Gives each line of `new` the ending that it has in `old`, or else the usual one there."""
    new = new.replace("\r\n", "\n")
    crlf, every = old.count("\r\n"), old.count("\n")
    if crlf in (0, every):
        return new.replace("\n", "\r\n") if crlf else new
    kept, fresh = _lines(old), _lines(new)
    lines = [line.replace("\n", "\r\n") for line in fresh] if crlf * 2 > every else fresh.copy()
    matcher = difflib.SequenceMatcher(None, _lines(old.replace("\r\n", "\n")), fresh)
    for source, place, size in matcher.get_matching_blocks():
        lines[place : place + size] = kept[source : source + size]
    return "".join(lines)


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _apply(document: dict[str, Any], key: str, value: Any) -> bool:
    """Makes the change in parsed TOML, and says whether it is one."""
    section, _, name = key.rpartition(".")
    table = document.setdefault(section, {}) if section else document
    if not isinstance(table, dict):
        raise EnclaveError(f"{section} must be a table: write [{section}] on a line of its own.")
    value = list(value) if isinstance(value, tuple) else value
    old = table.get(name)
    if value is None:
        table.pop(name, None)
    else:
        table[name] = value
    return bool(old != value or type(old) is not type(value))


def _without_empty_tables(document: dict[str, Any]) -> dict[str, Any]:
    pruned = {
        name: _without_empty_tables(value) if isinstance(value, dict) else value
        for name, value in document.items()
    }
    return {name: value for name, value in pruned.items() if value != {}}


def _meaning(text: str) -> dict[str, Any] | None:
    try:
        return _without_empty_tables(tomllib.loads(text))
    except ValueError:
        return None


def _with_change(text: str, key: str, value: Any) -> str:
    document = tomlkit.parse(text if text.endswith("\n") or not text else text + "\n")
    section, _, name = key.rpartition(".")
    if section and section not in document and _DOTTED.search(text) and "\n[" not in f"\n{text}":
        # A [table] would make the file's commented-out dotted keys invalid once they are used.
        document.append(tomlkit.key([section, name]), _item(value, one_line=False))
        return document.as_string()
    if section and section not in document:
        document[section] = tomlkit.table()
    table: Any = document[section] if section else document
    if value is None:
        del table[name]
        if section and document.as_string().rstrip().endswith(f"[{section}]") and not table:
            del document[section]
            return re.sub(r"\n\n+\Z", "\n", document.as_string())
    elif isinstance(value, tuple | list) and isinstance(table.get(name), Array):
        _update_list(table[name], value)
    elif isinstance(value, dict) and isinstance(table.get(name), dict):
        _update_table(table[name], value)
    elif key == "credentials":
        table[name] = value
    else:
        table[name] = _item(value, one_line=isinstance(table, InlineTable))
    return document.as_string()


def _item(value: Any, *, one_line: bool) -> Item:
    written = toml_value(value)
    if isinstance(value, str) and "\n" in value and not one_line:
        if "'''" not in value and value.replace("\n", "").replace("\t", "").isprintable():
            written = f"'''\n{value}'''"
    elif isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        written = f"'{value}'"
    elif isinstance(value, tuple | list) and len(written) > _ONE_LINE_LIST and not one_line:
        written = "[\n" + "".join(f"  {toml_value(entry)},\n" for entry in value) + "]"
    return tomlkit.value(written)


def _update_table(table: Any, entries: Mapping[str, Any]) -> None:
    for name in [name for name in table if name not in entries]:
        del table[name]
    for name, value in entries.items():
        if isinstance(value, dict) and name in table:
            _update_table(table[name], value)
        elif isinstance(value, dict) and not isinstance(table, InlineTable):
            table[name] = value
        elif table.get(name) != value:
            table[name] = _item(value, one_line=True)


def _update_list(array: Array, entries: Sequence[Any]) -> None:
    """Changes a list entry by entry, so that the comments among them stay."""
    steps = difflib.SequenceMatcher(None, array.unwrap(), list(entries)).get_opcodes()
    for action, start, end, first, last in reversed(steps):
        if action == "equal":
            continue
        items = [_item(entry, one_line=True) for entry in entries[first:last]]
        for index in reversed(range(start + len(items), end)):
            del array[index]
        for index, item in enumerate(items, start):
            if index < end:
                array[index] = item
            else:
                array.insert(index, item)


def _above_next_heading(old: str, new: str) -> str:
    """Moves a new key above the next [table]'s comment, since tomlkit puts it below."""
    before, after = _lines(old), _lines(new)
    place = next((i for i, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), 0)
    added = after[place : place + len(after) - len(before)]
    if not place or after != [*before[:place], *added, *before[place:]]:
        return new
    top = place
    while top and before[top - 1].startswith("#"):
        top -= 1
    # A comment that opens the file describes the file.
    if top in (0, place) or not before[place].startswith("["):
        return new
    key = "".join(added).strip("\n") + "\n"
    if before[top - 1].strip():
        return "".join([*before[:top], key, *before[top:]])
    return "".join([*before[: top - 1], key, *before[top - 1 :]])
