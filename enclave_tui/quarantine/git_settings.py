"""Splits a git config into its settings, and tells the harmless ones from the rest."""

import re
from collections.abc import Callable
from functools import cache

from enclave_tui.base import data
from enclave_tui.base.fast_imports import NamedTuple

# Stricter than git's grammar, so that git can't read a setting where we read none.
_TOKEN = re.compile(
    r"""(?P<blank>[ \t\n]+|\r\n|[#;][^\n]*|\A\ufeff)
    |\[(?P<section>[A-Za-z0-9-]+)(?:[ ]+"(?P<subsection>(?:[^"\\\n\0]|\\["\\])*)")?\]
    |(?P<name>[A-Za-z][A-Za-z0-9-]*)[ \t]*
     (?:=(?P<value>(?:[^"\\\#;\r\n\0]|\\["\\nt\n]|"(?:[^"\\\r\n\0]|\\["\\nt\n])*")*)(?:[#;][^\n]*)?)?
     (?:\r?\n|\Z)""",
    re.VERBOSE,
)
_ESCAPES = {"n": "\n", "t": "\t", "\n": "", None: ""}


class Setting(NamedTuple):
    # As `git config --list` spells it. It is empty for the rest of a file that can't be parsed.
    key: str
    value: str
    # Its section's header and its own lines, as they are written.
    header: str
    text: str
    start: int


def settings_in(text: str) -> list[Setting]:
    found, header, prefix, position = [], "", "", 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token or (token["name"] and not header):
            found.append(Setting("", text[position:], header, text[position:], position))
            break
        if token["section"]:
            header, prefix = token[0], token["section"].lower()
            if token["subsection"] is not None:
                prefix += "." + re.sub(r"\\(.)", r"\1", token["subsection"])
        elif token["name"]:
            written = "true" if token["value"] is None else token["value"].strip(" \t")
            value = re.sub(r'(?s)\\(.)|"', lambda match: _ESCAPES.get(match[1], match[1]), written)
            key = f"{prefix}.{token['name'].lower()}"
            found.append(Setting(key, value, header, token[0], position))
        position = token.end()
    return found


def is_harmless(key: str, value: str) -> bool:
    """Returns whether the allow-list has this key, as `Setting.key` spells it, with this value."""
    section, _, rest = key.partition(".")
    middle = "*." if "." in rest else ""
    spellings = (key, f"{section}.{middle}{rest.rpartition('.')[2]}", f"{section}.{middle}*")
    pattern = next(filter(None, map(_allow_list().get, spellings)), None)
    return bool(pattern and re.fullmatch(pattern, value))


@cache
def _allow_list() -> dict[str, str]:
    groups = data.load("builtin/quarantine")["git"]["harmless"].values()
    return {key: group["value"] for group in groups for key in group["keys"].split()}


def split(text: str, is_accepted: Callable[[Setting], bool]) -> tuple[str, str]:
    """Returns the config without what is neither harmless nor accepted, and that as a config."""
    kept, removed, position = [], [], 0
    for setting in settings_in(text):
        if not is_harmless(setting.key, setting.value) and not is_accepted(setting):
            before = text[position : setting.start].rstrip(" \t")
            kept.append(before if before[-1:] in ("", "\n") else f"{before}\n")
            lines = setting.text.removesuffix("\n")
            removed.append(f"{setting.header}\n\t{lines}\n".removeprefix("\n\t"))
            position = setting.start + len(setting.text)
    return "".join(kept) + text[position:], "".join(removed)
