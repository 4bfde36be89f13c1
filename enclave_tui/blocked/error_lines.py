"""Reads the path, and what was tried on it, from the ways in which programs word an error.

A wrong guess costs little: the run keeps only what its Policy would refuse with that very error.
"""

import re
from collections.abc import Sequence

from enclave_tui.base.escapes import unescaped
from enclave_tui.sandbox.refusal_report import Error, Operation, RefusalReport, is_path

# Each opening quote starts a search of the rest of the line.
_MAX_QUOTES = 40
_SHELL_PART = r"'[^']*'|\$'(?:\\.|[^'\\])*'|\\'"
_QUOTED = re.compile(
    r"(?<![^\s(\[=])(?:"
    rf"(?P<shell>(?:{_SHELL_PART})+)|‘(?P<curly>.+?)’|\"(?P<double>.+?)\""
    r"|'(?P<single>.+?)'|`(?P<raw>.+?)[`']"
    r")(?=[\s:;,.)\]]|$)"
)
_PYTHON = re.compile(r"""(?:\w*Path\()?(b?)(?:'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)")""")
_PYTHON_CALL = re.compile(r"\b(mkdir|open|remove|unlink|rmdir|write_\w+)\(")
_NODE = re.compile(r"(?: or locked)?, (\w+) '(.+?)'(?: -> '(.+?)')?(?=[\s\]\",]*(?:\{.*)?$)")
_RUBY = re.compile(r" @ (\w+) - (.+?)(?: \(Errno::\w+\))?$")
_RUST = re.compile(r' \(os error \d+\) at path "(.+)"')
_GO_CALLS = "open|openat|mkdir|mkdirat|remove|unlinkat|l?stat|chmod|chown|chtimes|chdir|truncate"
_GO_LOG_TIME = re.compile(r"^\d{4}/\d\d/\d\d [\d:.]+ ")
_TWO_PATHS = re.compile(r"(rename|link|symlink) (\S+|/.+?) (\S+|/.+)")
_LEAD_IN = re.compile(
    rf"(?:{_GO_CALLS}) |(?i:cannot|can't|could not|couldn't|unable to|failed to) \w+ "
    r"(?:(?:config|temporary|output|regular|file|directory) )*"
)
_ROOTED = re.compile(r"(?<![^ ])(?:~|\.\.?)?/")
# What tar, rsync and others put between the path and the error.
_TRAILER = re.compile(r"(?:: Can(?:not|'t) [\w ,]+| for (?:reading|writing)| failed|: connect)$")
_LINE_NUMBER = re.compile(r"(?:line )?\d+")
# cargo and fish name the path a few lines above.
_CONTINUES = re.compile(r"[\s\d:]*|open|.*The error was '|\s*[Cc]aused by|\s*[├╰]─▶")
_OPERATIONS: dict[Operation, re.Pattern[str]] = {
    "entry": re.compile(r"remov|\bmove|renam|unlink|rmdir|\block\b|temporary|template|\brm\b"),
    "folder": re.compile(r"mkdir|(?:creat|mak|locat)[\w ]{0,20} dir(?:ectory)?\b|create_dir"),
    "write": re.compile(r"writ|creat|touch|chmod|chown|changing|truncat|\btee\b|output"),
    # A shell names no verb for a redirection.
    "open": re.compile(r"open|sh\b"),
}


def read_error(error: Error, before: str, after: str, above: Sequence[str]) -> RefusalReport | None:
    """Reads a refusal from the text `before` and `after` an error, and the lines `above` it."""
    if _has_too_many_quotes(before + after):
        return None
    paths, words = _following(before, after, above) or _preceding(before, above)
    paths = [path for path in paths if is_path(path)][-2:]
    if not paths:
        return None
    words = words.lower()
    operations = (name for name, sign in _OPERATIONS.items() if sign.search(words))
    operation: Operation = next(operations, "")
    return RefusalReport(tuple(paths), error, operation)


def _has_too_many_quotes(line: str) -> bool:
    return sum(map(line.count, "'\"‘`")) > _MAX_QUOTES


def _following(before: str, after: str, above: Sequence[str]) -> tuple[list[str], str] | None:
    if node := _NODE.match(after):
        return [path for path in node.groups()[1:] if path], node[1]
    if ruby := _RUBY.match(after):
        return [ruby[2]], ruby[1]
    if rust := _RUST.match(after):
        return [unescaped(rust[1])], "temporary"
    if not after.startswith(": "):
        return None
    if _PYTHON.match(after, 2):
        found = _PYTHON.findall(after)
        paths = [unescaped(one or two, python=not is_bytes) for is_bytes, one, two in found]
        # A traceback shows the failed call, perhaps underlined.
        calls = _PYTHON_CALL.findall(" ".join(above[-2:])) if "Error" in before else []
        return paths, "rename" if len(paths) > 1 else " ".join(calls)
    return [after[2:].rstrip()], before.rpartition("/")[2]


def _preceding(before: str, above: Sequence[str]) -> tuple[list[str], str]:
    text = _GO_LOG_TIME.sub("", before).rstrip(" :(-")
    if _CONTINUES.fullmatch(text):
        lines = (line for line in reversed(above) if not _has_too_many_quotes(line))
        return next((found for found in map(_quoted, lines) if found[0]), ([], ""))
    trailer = _TRAILER.search(text[-80:])
    ending = trailer[0] if trailer else ""
    parts = text.removesuffix(ending).split(": ")
    if not parts[-1].startswith("/"):
        paths, words = _quoted(text.partition("Os { code")[0])
        if paths:
            return paths, words
    if two := _TWO_PATHS.fullmatch(parts[-1]):
        return [two[2], two[3]], two[1]
    path, words = _bare(parts)
    return [path], words + ending


def _bare(parts: list[str]) -> tuple[str, str]:
    """Returns an unquoted path, which may hold spaces or a colon, and the words before it."""
    program = parts[0].rpartition("/")[2] if len(parts) > 1 else ""
    if len(parts) > 2 and _LINE_NUMBER.fullmatch(parts[1]):
        program = "sh"
    lead_in = _LEAD_IN.match(parts[-1])
    if lead_in and not _ROOTED.search(parts[-1]):
        return parts[-1][lead_in.end() :], lead_in[0]
    for index in reversed(range(1 if len(parts) > 1 else 0, len(parts))):
        if _LINE_NUMBER.fullmatch(parts[index]):
            break
        if rooted := _ROOTED.search(parts[index]):
            start = rooted.start()
            return ": ".join(parts[index:])[start:], f"{program} {parts[index][:start]}"
    return parts[-1], program


def _quoted(text: str) -> tuple[list[str], str]:
    return [_unquoted(found) for found in _QUOTED.finditer(text)], _QUOTED.sub("", text)


def _unquoted(found: re.Match[str]) -> str:
    text = found[found.lastgroup or 0]
    if found.lastgroup == "raw":
        return text
    if found.lastgroup != "shell":
        return unescaped(text)
    parts: list[str] = re.findall(_SHELL_PART, text)
    if len(parts) == 1 and re.search(r"\\[23][0-7][0-7]", text):
        return unescaped(text.lstrip("$")[1:-1])  # mkdir, where the locale isn't UTF-8
    return "".join(
        "'" if part == "\\'" else unescaped(part[2:-1]) if part[0] == "$" else part[1:-1]
        for part in parts
    )
