"""Turns TOML text into checked values, keyed as in the table of settings."""

from collections.abc import Collection

from enclave_tui.base import data
from enclave_tui.base.errors import SettingsError
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.text import did_you_mean, shortened, visible
from enclave_tui.settings.braces import MAX_ALTERNATIVES, expand_braces, has_space_in_braces
from enclave_tui.settings.table import SECTIONS, TABLE, Setting

Values = dict[str, Any]

MAX_LIST_ENTRIES = 5000
MAX_SECONDS = 7 * 24 * 3600
MAX_NUMBER = 10**9
MAX_KEY_PARTS = 20
# In RE2 instructions, for a whole list. A usual pattern takes a few dozen.
MAX_PATTERNS_SIZE = 1_000_000
# Stands for the values of env.set in what `enclave config` prints.
HIDDEN_VALUE = "<hidden>"
OWNED_VARIABLES = ("HOME", "PATH", "TEMP", "TMP", "TMPDIR")
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?>(?:[^"\\\n]|\\.)*)"|'[^'\n]*+')[ \t]*+"""
_INVISIBLE = "\u200b\ufeff"
_TOO_DEEP = "it nests too deeply; settings go two levels deep."


def parse_toml(text: str, source: str) -> dict[str, Any]:
    if not text:
        return {}
    import re
    import tomllib

    # tomllib's time and memory grow with the square of the number of dots in a key.
    if text.count(".") > 500 and (deep := re.search(f"(?:{_KEY_PART}){{{MAX_KEY_PARTS}}}", text)):
        raise SettingsError(source, _TOO_DEEP, text.count("\n", 0, deep.start()) + 1)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise SettingsError(source, _TOO_DEEP) from None
    except ValueError as error:
        place = re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", str(error), re.DOTALL)
        problem, line = (place[1], int(place[2])) if place else (str(error), text.count("\n") + 1)
        hint = syntax_hint(text, line, int(place[3])) if place else ""
        problem = f"this is not valid TOML: {_short(problem)}.{hint}"
        raise SettingsError(source, problem, line) from None


def syntax_hint(text: str, line: int, column: int) -> str:
    """Names a cause that is hard to see in an editor, or that a parser's words miss."""
    rest = text.split("\n")[line - 1].removesuffix("\r")[column - 1 :]
    if rest.startswith("```"):
        return " Remove the ``` lines around it."
    if rest.startswith("\r"):
        return " Its lines end in CR alone: save it with LF or CRLF."
    if not (rest[:1].isascii() and rest[:1].isprintable()):
        return f" Retype the character {visible(rest[0])} in column {column}."
    return ""


def parse_settings(text: str, source: str, *, in_workspace: bool = False) -> Values:
    """Parses and checks settings, with lists as tuples. Raises SettingsError at the first fault."""
    return checked_values(parse_toml(text, source), text, source, in_workspace=in_workspace)


def checked_values(
    document: dict[str, Any], text: str, source: str, *, in_workspace: bool, again: bool = False
) -> Values:
    """Checks what a text parsed to. `again` says that it passed before, to spare imports."""
    values: Values = {}
    for key, value in flatten(document):
        is_slow = key in TABLE and TABLE[key].item in ("pattern", "command", "domain")
        problem = "" if again and is_slow else problem_with(key, value)
        if not problem and in_workspace and not TABLE[key].in_workspace:
            problem = f"a workspace file may not set {key}. Move it to your user config."
        if problem:
            raise SettingsError(source, problem, _line_of(key, text))
        if key == "credentials":
            from enclave_tui.settings.credential_tables import CredentialTable

            value = {name: CredentialTable(table) for name, table in value.items()}
        values[key] = tuple(value) if isinstance(value, list) else value
    if values.get("sandbox_profile") and values.get("sandbox_profile_file"):
        problem = "sandbox_profile and sandbox_profile_file are both set. Keep one."
        raise SettingsError(source, problem, _line_of("sandbox_profile_file", text))
    return values


def problem_with(key: str, value: Any) -> str:
    """Says what is wrong with giving `key` this value, or returns ""."""
    if key in SECTIONS:
        return f"{key} must be a table: write [{key}] on a line of its own."
    if key not in TABLE:
        return f"{_short(key)} is not a setting. {_nearest_setting(key)}"
    if key == "credentials":
        from enclave_tui.settings.credential_tables import tables_problem

        return tables_problem(value)
    problem = value_problem(TABLE[key], value)
    return problem and f"{key} {problem}"


def _nearest_setting(key: str) -> str:
    name = key.rpartition(".")[2]
    if name in TABLE:
        return f"Did you mean {name}? It goes above the first [section]."
    if key.replace(".", "_") in TABLE:
        return f"Did you mean {key.replace('.', '_')}? `enclave import` converts older files."
    misplaced = [known for known in TABLE if known.rpartition(".")[2] == name]
    nearest = did_you_mean(key, misplaced or TABLE, likeness=0 if misplaced else 0.3)
    return nearest or "`enclave config` lists them all."


def _short(text: str) -> str:
    return visible(shortened(text, 200))


def flatten(document: dict[str, Any]) -> list[tuple[str, Any]]:
    pairs: list[tuple[str, Any]] = []
    for name, value in document.items():
        if isinstance(value, dict) and name not in TABLE and (value or name in SECTIONS):
            pairs += ((f"{name}.{key}", inner) for key, inner in value.items())
        else:
            # In quotes, "sandbox.enabled" is one name, and must not pass for the setting.
            pairs.append((f'"{name}"' if "." in name else name, value))
    return pairs


def _line_of(key: str, text: str) -> int | None:
    import re

    section, _, name = key[:200].strip('"').rpartition(".")
    header = re.search(rf"(?m)^[ \t]*\[[ \t]*{re.escape(section)}[ \t]*\]", text)
    assignment = re.compile(rf"(?m)^[^#\n=]{{0,80}}?\b{re.escape(name)}[\"' \t]*[=\].]")
    found = assignment.search(text, header.end() if header else 0)
    return text.count("\n", 0, found.start()) + 1 if found else None


def value_problem(setting: Setting, value: Any) -> str:
    match setting.kind:
        case "switch":
            return "" if isinstance(value, bool) else "must be true or false, without quotes."
        case "choice":
            listed = ", ".join(f'"{choice}"' for choice in setting.choices)
            return "" if value in setting.choices else f"must be one of {listed}."
        case "seconds":
            valid = type(value) in (int, float) and 0 < value <= MAX_SECONDS
            return "" if valid else f"must be a number of seconds above 0, up to {MAX_SECONDS}."
        case "number":
            valid = type(value) in (int, float) and 0 < value <= MAX_NUMBER
            return "" if valid else f"must be a number above 0, up to {MAX_NUMBER}, without quotes."
        case "text":
            return "" if value == "" else entry_problem(setting, value)
        case "list":
            if not isinstance(value, list | tuple):
                return "must be a list: put [ and ] around it."
            if len(value) > MAX_LIST_ENTRIES:
                return f"has more than the limit of {MAX_LIST_ENTRIES} entries."
            return _entries_problem(setting, value)
        case "map":
            if not isinstance(value, dict):
                return 'must be a table, such as { NAME = "value" }.'
            return next(filter(None, (_assignment_problem(*pair) for pair in value.items())), "")


def _entries_problem(setting: Setting, entries: Collection[Any]) -> str:
    size = 0
    for entry in entries:
        if problem := entry_problem(setting, entry):
            return problem
        if setting.item == "pattern":
            from enclave_tui.settings.patterns import pattern_size

            size += pattern_size(entry)
            if size > MAX_PATTERNS_SIZE:
                return "passes the limit of a million RE2 instructions. Use + for a large {count}."
    return ""


def entry_problem(setting: Setting, entry: Any) -> str:
    """Says what is wrong with a text or a list's entry, in words that follow the key's name."""
    if setting.item == "port":
        valid = type(entry) is int and 0 < entry < 65536
        return "" if valid else "takes port numbers from 1 to 65535, without quotes."
    if not isinstance(entry, str):
        return "takes text in quotes."
    if not entry.strip() or "\0" in entry:
        return "can't hold blank text or a NUL character."
    shown = f'has "{_short(entry)}"'
    if not _is_utf8(entry):
        return f"{shown}, which is not UTF-8 text."
    match setting.item:
        case "pattern":
            from enclave_tui.settings.patterns import pattern_problem

            problem = pattern_problem(entry)
            return problem and f"{shown}, which is not an RE2 pattern: {_short(problem)}."
        case "command":
            from enclave_tui.settings.guard_entries import guard_entry_mistake

            mistake = guard_entry_mistake(entry)
            return mistake and f"{shown}, which would match nothing. {mistake}"
        case "path" if len(entry) > 1000:
            return "has a path longer than the limit of 1000 characters."
        case "path":
            problem = _path_problem(entry)
            return problem and f"{shown}, {problem}"
        case "variable" if setting.key == "env.pass":
            name = entry.removesuffix("*")
            if name in OWNED_VARIABLES or name.startswith("ENCLAVE_"):
                return f"{shown}, which the sandbox sets itself. Remove it."
            return "" if _is_name(name) else f"{shown}, which is not a variable's name."
        case "variable" if not _is_name(entry):
            return f"{shown}, which is not a variable's name."
        case "domain":
            return _domain_problem(entry)
        case "agent":
            return _unknown(shown, entry, data.agents())
        case "toolchain":
            return _unknown(shown, entry, data.load("builtin/toolchains")["toolchains"])
    return ""


def _path_problem(entry: str) -> str:
    if entry[0].isspace() or entry[0] in _INVISIBLE:
        return "which starts with a space. Remove the space, or put ./ before a name that has one."
    if entry[-1].isspace() or entry[-1] in _INVISIBLE:
        return "which ends with a space. Remove the space, or put / after a name that has one."
    if has_space_in_braces(entry):
        return "which has a space beside a comma or a brace. Remove the space."
    alternatives = expand_braces(entry)
    if len(alternatives) > MAX_ALTERNATIVES:
        return f"whose braces give more than the limit of {MAX_ALTERNATIVES} paths."
    if "" in alternatives:
        return "whose braces give an empty path. Remove the extra comma."
    if any(map(_starts_with_variable, alternatives)):
        return "but variables are not expanded. Use ~ or the full path."
    return ""


def _domain_problem(entry: str) -> str:
    from enclave_tui.settings.domains import BadHost, parse_entry

    try:
        parse_entry(entry)
    except BadHost as error:
        return f'has "{error.shown}", which {error.problem}'
    return ""


def _unknown(shown: str, entry: str, known: Collection[str]) -> str:
    return "" if entry in known else f"{shown}, which we don't know. {did_you_mean(entry, known)}"


def _starts_with_variable(path: str) -> bool:
    first = path[1:].removeprefix("{")[:1]
    return path[0] == "$" and ("A" <= first <= "Z" or first == "_")


def _is_utf8(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def _is_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def _assignment_problem(name: str, value: Any) -> str:
    if not _is_name(name):
        return f'has "{_short(name)}", which is not a variable\'s name.'
    if name.startswith("ENCLAVE_"):
        return f"has {name}, which the sandbox sets itself. Remove it."
    if not isinstance(value, str) or "\0" in value or not _is_utf8(value):
        return f"needs UTF-8 text in quotes, without NUL characters, for {_short(name)}."
    if value == HIDDEN_VALUE:
        return f"has {HIDDEN_VALUE} for {name}, as `enclave config` prints it. Write the value."
    return ""
