"""Says in plain words what a workspace's files would loosen, the gravest first.

The files are untrusted: every value is quoted, made visible and cut to size, and each setting
gets only so many lines, so that none can pass for our words or push another out of sight.
"""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from enclave_tui.base.errors import SettingsError
from enclave_tui.base.text import visible
from enclave_tui.settings import presets, trust
from enclave_tui.settings.patterns import first_match
from enclave_tui.settings.table import TABLE, Setting
from enclave_tui.settings.toml_text import toml_value
from enclave_tui.settings.validate import Values

MAX_ENTRIES_SHOWN = 12
MAX_TEXT_LINES_SHOWN = 30
MAX_CHARACTERS_SHOWN = 160

_GRAVEST_FIRST = (
    *("sandbox.enabled", "sandbox.availability", "unboxexec_allowed_commands"),
    *("sandbox_profile", "sandbox_profile_file", "network.unix_sockets", "filesystem.allow_write"),
    *("env.set", "unboxexec_allowed_env", "filesystem.allow_read", "env.pass", "agents"),
)
_RANKS = {key: rank for rank, key in enumerate(dict.fromkeys((*_GRAVEST_FIRST, *TABLE)))}
_LAST = len(_RANKS)
# With these, whoever sets the variable chooses what code runs or where secrets go.
_STEERING_VARIABLE = re.compile(
    r"(?i)(LD|DYLD|GIT|NODE|PYTHON|PERL|RUBY|BASH)_?.*|.*(PATH|PROXY|_URL)|ENV|HOME|SHELL|ZDOTDIR"
)
_ANY_CODE = [[program, "-c", "x"] for program in ("sh", "bash", "zsh", "python", "python3")]


class FileReview(NamedTuple):
    name: str
    state: Literal["new", "changed"]
    # Each is one line that finishes "This file would: …".
    loosens: list[str]
    other: list[str]


class _Line(NamedTuple):
    # None when it loosens nothing.
    rank: int | None
    text: str


def review(files: list[trust.UntrustedFile]) -> list[FileReview]:
    """Describes each file or, for one that was trusted before, what has changed since."""
    ranked = sorted(map(_review_file, files), key=lambda pair: pair[0])
    return [file_review for _, file_review in ranked]


def _review_file(file: trust.UntrustedFile) -> tuple[int, FileReview]:
    if isinstance(file.content, dict):
        lines = list(_values_lines(file.content, file.trusted or {}))
    else:
        lines = list(_file_lines(file.name, str(file.content), str(file.trusted or "")))
    grave = sorted(((r, text) for r, text in lines if r is not None), key=lambda pair: pair[0])
    return grave[0][0] if grave else _LAST + 1, FileReview(
        _shown(file.name),
        "new" if file.trusted is None else "changed",
        [_sentence(text) for _, text in grave],
        [_sentence(text) for rank, text in lines if rank is None],
    )


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _shown(text: str) -> str:
    # A long gap would wrap, and what follows it would look like a line of ours.
    text = re.sub(" {4,}", lambda gap: f"‹{len(gap[0])} spaces›", text)
    text = visible(text)
    if len(text) <= MAX_CHARACTERS_SHOWN:
        return text
    half = MAX_CHARACTERS_SHOWN // 2
    return f"{text[:half]}‹{len(text) - 2 * half} more characters: read the file›{text[-half:]}"


def _quoted(value: Any) -> str:
    if not isinstance(value, str):
        return toml_value(value)
    return '"' + _shown(value.replace('\\"', '\\\\"').replace('"', '\\"')) + '"'


def _values_lines(new: Values, old: Values) -> Iterator[_Line]:
    for key, setting in TABLE.items():
        value, before = new.get(key), old.get(key)
        if value == before:
            continue
        if key == "preset":
            yield from _preset_lines(value, before)
        elif setting.kind == "list":
            yield from _list_lines(setting, value, before)
        elif setting.kind == "map":
            yield from _variable_lines(setting, value or {}, before or {})
        elif value is None:
            loosest = setting.kind != "text" and before == _strictest_first(setting)[-1]
            harmless = loosest or not setting.loosens or before == ""
            what = f"drop {key}" if key == "sandbox_profile" else f"drop {key} = {_quoted(before)}"
            yield _Line(None if harmless else _RANKS[key], what)
        else:
            yield from _scalar_lines(setting, value, before)


def _strictest_first(setting: Setting) -> Sequence[Any]:
    if setting.kind == "switch":
        return (True, False) if setting.key.endswith(".enabled") else (False, True)
    return setting.choices or (None,)


def _scalar_lines(setting: Setting, value: Any, before: Any) -> Iterator[_Line]:
    key, order = setting.key, _strictest_first(setting)
    if setting.kind in ("text", "number") and setting.loosens:
        what = setting.loosens.format(_quoted(value)) if value else f"clear any {key} of yours"
        yield _Line(_RANKS[key], what)
        if key == "sandbox_profile":
            yield from _text_lines("the profile", value, before or "")
    # Another scope may hold the strictest choice, so every other choice can loosen.
    elif value in order and order.index(value) > (order.index(before) if before in order else 0):
        what = setting.loosens.format(value)
        if value == setting.default and before is None:
            yield _Line(_LAST - 1, f"{what} (the default), even if you chose otherwise elsewhere")
        else:
            yield _Line(_RANKS[key], what)
    else:
        yield _Line(None, f"set {key} to {_quoted(value)}")


def _preset_lines(name: str | None, before: str | None) -> Iterator[_Line]:
    if not name:
        what = f"stop choosing the preset {_quoted(before)}" if before else "choose no preset"
        yield _Line(_RANKS["preset"] if before else None, what)
        return
    choose = f"choose the preset {_quoted(name)}"
    try:
        values = presets.load_preset(name).values
    except SettingsError:
        yield _Line(_RANKS["preset"], f"{choose}, which can't be read here")
        return
    usual = [key for key, value in values.items() if value == TABLE[key].default]
    for rank, text in _values_lines({k: v for k, v in values.items() if k not in usual}, {}):
        yield _Line(rank, f"{text}, through the preset {_quoted(name)}")
    if reset := [key for key in usual if values[key] != _strictest_first(TABLE[key])[0]]:
        what = f"{choose}, which undoes any stricter {' or '.join(reset)} chosen before"
        yield _Line(_RANKS["preset"] if before else _LAST - 1, what)
    else:
        yield _Line(None, choose)


def _list_lines(
    setting: Setting, value: Sequence[Any] | None, before: Sequence[Any] | None
) -> Iterator[_Line]:
    key, rank = setting.key, _RANKS[setting.key]
    added, removed = _missing(value or (), before or ()), _missing(before or (), value or ())
    for entries in (added, removed):
        entries.sort(key=lambda entry: _mildness(setting, entry))
    adding = setting.loosens or f"add {{}} to {key}"
    lines = [adding.format(_entry(setting, entry)) for entry in added[:MAX_ENTRIES_SHOWN]]
    yield from _counted(rank if setting.loosens else None, lines, len(added), f"add to {key}")
    lines = [f"remove {_quoted(entry)} from {key}" for entry in removed[:MAX_ENTRIES_SHOWN]]
    removal_rank = None if setting.loosens else rank
    yield from _counted(removal_rank, lines, len(removed), f"remove from {key}")
    if key == "toolchains.include" and not value:
        yield _Line(rank, "stop limiting which toolchains are shown")
    elif setting.replaced and value is None:
        yield _Line(rank, f"stop replacing the {key} of your other settings")
    elif setting.replaced and not value:
        yield _Line(None, f"clear {key}")
    elif not added and not removed and value:
        yield _Line(None, f"reorder {key}")


def _missing(entries: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    known = set(others)
    return [entry for entry in dict.fromkeys(entries) if entry not in known]


def _mildness(setting: Setting, entry: Any) -> tuple[bool, int]:
    """Returns a sort key that puts the entries that reach furthest first."""
    if setting.item == "path":
        path = os.path.normpath(entry)
        return not path.startswith(("/", "~", "..")), path.rstrip("/").count("/")
    if setting.item == "pattern":
        return not _admits_any_code(entry), 0
    if setting.item == "variable":
        return not (entry.endswith("*") or _STEERING_VARIABLE.fullmatch(entry)), 0
    return "*" not in str(entry), 0


def _admits_any_code(pattern: str) -> bool:
    return any(first_match([pattern], argv) for argv in _ANY_CODE)


def _entry(setting: Setting, entry: Any) -> str:
    if setting.item == "pattern" and _admits_any_code(entry):
        return f"{_quoted(entry)} (which admits any code at all)"
    if setting.item == "path" and ".." in entry and os.path.normpath(entry) != entry:
        return f"{_quoted(os.path.normpath(entry))} (written as {_quoted(entry)})"
    return _quoted(entry)


def _counted(rank: int | None, lines: list[str], total: int, what: str) -> Iterator[_Line]:
    yield from (_Line(rank, line) for line in lines)
    if total > len(lines):
        yield _Line(rank, f"{what}: {total - len(lines)} more, not shown here. Read the file")


def _variable_lines(setting: Setting, new: Values, old: Values) -> Iterator[_Line]:
    names = [name for name in new if new[name] != old.get(name)]
    names.sort(key=lambda name: not _STEERING_VARIABLE.fullmatch(name))
    lines = []
    for name in names[:MAX_ENTRIES_SHOWN]:
        line = setting.loosens.format(f"{_shown(name)} to {_quoted(new[name])}")
        steers = _STEERING_VARIABLE.fullmatch(name)
        lines.append(f"{line}, which can change what runs or where data goes" if steers else line)
    yield from _counted(_RANKS[setting.key], lines, len(names), f"add to {setting.key}")
    removed = [name for name in old if name not in new]
    lines = [f"stop setting {_shown(name)}" for name in removed[:MAX_ENTRIES_SHOWN]]
    yield from _counted(None, lines, len(removed), f"remove from {setting.key}")


def _file_lines(name: str, text: str, before: str) -> Iterator[_Line]:
    if name == trust.JUDGE_PROMPT:
        yield _Line(_RANKS["guard.mode"], "tell the judge which commands to approve")
        yield from _text_lines("the judge's prompt", text, before)
    else:
        yield _Line(_RANKS["sandbox_profile"], "replace the write rules with this profile")
        yield from _text_lines("the profile", text, before)


def _text_lines(subject: str, text: str, before: str) -> Iterator[_Line]:
    """Describes how a text changed. It compares sets of lines, so as to take linear time."""
    new, old = ([*filter(None, map(str.strip, each.split("\n")))] for each in (text, before))
    added, removed = _missing(new, old), _missing(old, new)
    for verb, entries in (("add to", added), ("remove from", removed)):
        lines = [f"{verb} {subject}: {_shown(line)}" for line in entries[:MAX_TEXT_LINES_SHOWN]]
        yield from _counted(_LAST, lines, len(entries), f"{verb} {subject}")
    common = set(new) & set(old)
    if [line for line in new if line in common] != [line for line in old if line in common]:
        yield _Line(_LAST, f"move or repeat lines of {subject}, which can change their meaning")
