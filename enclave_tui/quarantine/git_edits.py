"""Compares git configs setting by setting, and repeats one's changes in another."""

from collections import Counter
from collections.abc import Iterable

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.quarantine.git_settings import Setting, settings_in

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"})


class Edits(NamedTuple):
    removed: list[Setting]
    added: list[Setting]


def edits_between(old: str, new: str) -> Edits:
    before, after = settings_in(old), settings_in(new)
    return Edits(without(before, after), without(after, before))


def without(settings: Iterable[Setting], others: Iterable[Setting]) -> list[Setting]:
    """Returns the settings whose key and value are not among the others."""
    known = {each[:2] for each in others}
    return [each for each in settings if each[:2] not in known]


def as_config(settings: Iterable[Setting]) -> str:
    return "".join(f"{each.header}\n{_line(each)}".removeprefix("\n") for each in settings)


def _line(setting: Setting) -> str:
    """Spells a setting anew, so that it means the same wherever it is put."""
    if not setting.key:
        return setting.text.removesuffix("\n") + "\n"
    value = setting.value.translate(_ESCAPES)
    if value != value.strip() or "#" in value or ";" in value:
        value = f'"{value}"'
    name = setting.text.partition("=")[0].strip()
    return f"\t{name} = {value}\n"


def edited(text: str, edits: Edits, source: str = "") -> str:
    """Applies edits to a config, and keeps its comments and its order.

    A key's values keep the order that they have in `source`, since git fetches from the first URL.
    """
    present = settings_in(text)
    gone = {each[:2] for each in edits.removed}
    sections: dict[str, list[Setting]] = {}
    ahead: dict[tuple[str, str], list[Setting]] = {}
    followers = _followers(settings_in(source), {each[:2] for each in present} - gone)
    for each in without(edits.added, present):
        if follower := followers.get(each[:2]):
            ahead.setdefault(follower, []).append(each)
        else:
            sections.setdefault(each.header, []).append(each)
    left = Counter(each.header for each in present)
    kept = {each.header for each in present if each[:2] not in gone}
    pieces, position = [], 0
    for each in present:
        before, position = text[position : each.start], each.start + len(each.text)
        left[each.header] -= 1
        if each[:2] in ahead:
            lines = "".join(map(_line, ahead.pop(each[:2])))
            pieces.append(_ended(before.rstrip(" \t")) + lines + "\t" + each.text)
        elif each[:2] not in gone:
            pieces.append(before + each.text)
        elif each.header in kept or each.header in sections:
            pieces.append(_ended(before.rstrip(" \t")))
        else:
            pieces.append(_ended(before.rstrip().removesuffix(each.header)))
        if each.key and not left[each.header] and each.header in sections:
            pieces[-1] = _ended(pieces[-1])
            pieces += map(_line, sections.pop(each.header))
    result = "".join(pieces) + text[position:]
    rest = (f"{header}\n{''.join(map(_line, added))}" for header, added in sections.items())
    return _ended(result) + "".join(rest) if sections else result


def _followers(
    settings: list[Setting], staying: set[tuple[str, str]]
) -> dict[tuple[str, str], tuple[str, str]]:
    """Returns for each setting the next value of its key that is among the staying ones."""
    found, nearest = {}, dict[str, tuple[str, str]]()
    for each in reversed(settings):
        if each[:2] in staying:
            nearest[each.key] = each[:2]
        elif each.key in nearest:
            found[each[:2]] = nearest[each.key]
    return found


def _ended(text: str) -> str:
    """Ends the last line, also if a backslash continues it."""
    text = text if text[-1:] in ("", "\n") else f"{text}\n"
    return f"{text}\n" if text.endswith(("\\\n", "\\\r\n")) else text
