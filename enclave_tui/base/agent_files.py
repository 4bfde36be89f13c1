"""Reads and checks the user's own agent files, and adds each to the built-in one of its name."""

import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from enclave_tui.base.data import words
from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.files import read_text

# Only these can have entries with spaces.
_PATHS = (
    *("writable", "writable_on_macos", "shown", "secret", "private", "names_scripts"),
    *("protected_folder", "protected_file", "protected_report", "admin_policy"),
)
_WORDS = ("telemetry", "addresses", "passed")
_TEXTS = ("package", "home", "home_variable", "home_below", "editor_port")
_TABLES = ("variables", "defaults_on_macos", "regional_domains", "first_files", "resume")
_KEYS = (*_PATHS, *_WORDS, *_TEXTS, *_TABLES, "domains", "keychain")
_RESUME_KEYS = (
    *("new", "known", "latest", "names", "selects", "first_only", "never", "switches", "values"),
    *("lists", "keeps_operands"),
)
_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
_OWN_FOLDER = r"(~|\$XDG_(CONFIG|DATA|STATE|CACHE)_HOME|)(/+(?!\.\.?(/|$))[^/*]+)+/?"
NAME = r"[A-Za-z0-9][\w.+-]{0,63}"


def read_agent(path: str, name: str, built_in: dict[str, Any]) -> dict[str, Any]:
    """Returns the agent. A broken file gives one with a `problem`, which stops any sandbox."""
    try:
        return parse_agent(read_text(path) or "", path, name, built_in)
    except EnclaveError as error:
        return {**built_in, "problem": error}


def parse_agent(text: str, path: str, name: str, built_in: dict[str, Any]) -> dict[str, Any]:
    try:
        own = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise SettingsError(path, f"this is not valid TOML: {str(error)[:200]}.") from None
    if not re.fullmatch(NAME, name):
        raise SettingsError(path, "name the file after the agent's program, as in goose.toml.")
    agent = {**built_in, "file": path}
    for key, value in own.items():
        for problem in _problems(key, value):
            raise SettingsError(path, problem)
        if key in _TABLES:
            value = agent.get(key, {}) | value
        elif key in (*_PATHS, *_WORDS, "domains"):
            value = [*words(agent.get(key, "")), *words(value)]
        agent[key] = " ".join(value) if key in _WORDS else value
    if "home" not in agent:
        raise SettingsError(path, f"it names no folder for its state. Add: home = '~/.{name}'")
    if "resume" in agent and "latest" not in agent["resume"]:
        raise SettingsError(path, "[resume] needs latest, the words that resume a conversation.")
    return agent


def _problems(key: str, value: Any) -> Iterator[str]:
    if key not in _KEYS:
        yield _unknown(key, _KEYS)
    elif key == "keychain":
        yield from () if type(value) is bool else ["keychain must be true or false."]
    elif key in _TABLES:
        yield from _table_problems(key, value)
    elif key in _TEXTS:
        yield from _entry_problems(key, value)
    elif type(value) in (str, list):
        yield from (problem for entry in words(value) for problem in _entry_problems(key, entry))
    else:
        yield f"{key} must be a list of strings, or one string of words."


def _table_problems(key: str, table: Any) -> Iterator[str]:
    if type(table) is not dict:
        yield f"{key} must be a table: write [{key}] on a line of its own."
        return
    for name, value in table.items():
        if key == "resume" and name not in _RESUME_KEYS:
            yield _unknown(name, _RESUME_KEYS)
        elif key != "resume":
            yield from _entry_problems(key, name)
        if name == "keeps_operands":
            yield from () if type(value) is bool else ["keeps_operands must be true or false."]
        elif type(value) is not str or "\0" in value:
            yield f"{key}.{name[:80]} must be a string in quotes."


def _entry_problems(key: str, entry: Any) -> Iterator[str]:
    shown = f"{key} has {repr(entry)[:80]}"
    if type(entry) is not str or not entry or not entry.isprintable():
        yield f"{shown}, where one line of text belongs."
    elif key in _PATHS and entry.endswith(","):
        yield f"{shown}. Separate the entries with spaces, or write a list."
    elif key in ("home", "writable", "writable_on_macos", "first_files"):
        if not re.fullmatch(_OWN_FOLDER, entry):
            yield f"{shown}. Name a place of the agent's own, as in ~/.name or $XDG_DATA_HOME/name."
    elif key in _PATHS or key == "home_below":
        if ".." in entry.split("/") or (entry[0] == "~" and not entry.startswith("~/")):
            yield f"{shown}. Write a path in its home, or start it with ~/, / or a $VARIABLE."
        elif not re.fullmatch(r"([^*]*/)?\*[^*/]*|[^*]*", entry):
            yield f"{shown}. A * can only start the last name, as in plugins/*.js."
    elif key not in ("package", "domains", "telemetry"):
        name = entry.removesuffix("*") if key == "passed" else entry
        if not re.fullmatch(_VARIABLE, name):
            yield f"{shown}, which is not a variable's name."


def _unknown(key: str, known: tuple[str, ...]) -> str:
    near = get_close_matches(key[:80], known, 1)
    hint = f"Did you mean {near[0]}?" if near else f"The keys are {', '.join(known)}."
    return f"{key[:80]!r} is not a key of an agent's file. {hint}"
