"""Turns a profile's text into Scheme forms that know their line and column."""

import re
from functools import lru_cache

from enclave_tui.sbpl.interruption import stop_if_outdated
from enclave_tui.sbpl.model import Finding, Place, ProfileError, finding
from enclave_tui.sbpl.values import DOT, Char, Form, Symbol, Value

MAX_SOURCE = 2_000_000
MAX_TOKENS = 300_000
MAX_NESTING = 200
# Seatbelt's reader has a fixed buffer.
MAX_LITERAL_BYTES = 1023

_TOKEN = re.compile(
    r"""(?>(?:\s++|;[^\n]*+|\#\|.*?\|\#)*)
    (?: (?P<open>\() | (?P<close>\)) | (?P<string>"(?>(?:[^"\\]++|\\.)*)") | (?P<raw>\#"[^"]*+")
      | (?P<unclosed>\#?"|\#\|) | (?P<quote>,@|['`,])
      | (?P<atom>\#\\.[^\s()";]*+|[^\s()";]++) | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_FORM_START = re.compile(r"(?<=\n)(?=\()")
_MAX_REMEMBERED = 10_000
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|.)", re.DOTALL)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_QUOTES = {"'": "quote", "`": "quasiquote", ",": "unquote", ",@": "unquote-splicing"}
_CHARACTERS = {"space": " ", "newline": "\n", "tab": "\t", "return": "\r"}
_BASES = {"#x": 16, "#o": 8, "#b": 2, "#d": 10}


def read_again(text: str, findings: list[Finding]) -> list[Value]:
    """Works as `read`, but reuses the forms that are unchanged since an earlier call."""
    if len(text) > MAX_TOKENS:
        return read(text, findings)
    forms: list[Value] = []
    noted: list[Finding] = []
    line = 1
    try:
        for part in _FORM_START.split(text):
            reader = _read_part if len(part) < _MAX_REMEMBERED else _read_part.__wrapped__
            its_forms, its_findings = reader(part, line)
            forms += its_forms
            noted += its_findings
            line += part.count("\n")
    except ProfileError:
        # A mistake, or a cut in the middle of a form, a string or a comment.
        return read(text, findings)
    findings += noted
    return forms


@lru_cache(maxsize=4096)
def _read_part(text: str, line: int) -> tuple[list[Value], list[Finding]]:
    findings: list[Finding] = []
    return read(text, findings, line=line), findings


def read(
    text: str, findings: list[Finding], name: str = "", at: Place | None = None, line: int = 1
) -> list[Value]:
    """Returns the top-level forms. For an import, pass its `name` and where it is imported `at`."""
    place = at or Place(1, 1)
    if len(text) > MAX_SOURCE:
        raise ProfileError(f"a profile holds at most {MAX_SOURCE:,} characters", place, "limit")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    forms: list[Value] = []
    # Each open list, and whether it is a quote mark, which one datum closes.
    pending: list[tuple[Form, bool]] = []
    line_start = counted = 0
    for count, match in enumerate(_TOKEN.finditer(text)):
        kind = match.lastgroup
        if kind is None:
            break
        if kind == "close" and pending and not pending[-1][1]:
            # The commonest token needs no place.
            _complete(pending.pop()[0], pending, forms)
            continue
        token, start = match[kind], match.start(kind)
        if breaks := text.count("\n", counted, start):
            stop_if_outdated()
            line, line_start = line + breaks, text.rindex("\n", counted, start) + 1
        counted = start
        if at:
            place = Place(at.line, at.column, f"{name} line {line}")
        else:
            place = Place(line, start - line_start + 1)
        if count > MAX_TOKENS:
            raise ProfileError(f"a profile holds at most {MAX_TOKENS:,} tokens", place, "limit")

        value: Value
        if kind in ("open", "quote"):
            if len(pending) >= MAX_NESTING:
                raise ProfileError(f"lists nest at most {MAX_NESTING} deep", place, "limit")
            form = Form([Symbol(_QUOTES[token])] if kind == "quote" else [])
            form.place = place
            pending.append((form, kind == "quote"))
            continue
        if kind == "close":
            raise ProfileError("this ) closes nothing; remove it", place, "syntax")
        if kind == "atom":
            value = _atom(token, place)
        elif kind == "unclosed":
            what, end = ("comment", "|#") if token == "#|" else ("string", '"')
            raise ProfileError(f"this {what} never ends; close it with {end}", place, "syntax")
        else:
            value = token[2:-1] if kind == "raw" else _ESCAPE.sub(_unescape, token[1:-1])
            if len(value.encode(errors="replace")) > MAX_LITERAL_BYTES:
                message = (
                    f"Seatbelt reads strings of up to {MAX_LITERAL_BYTES} bytes; "
                    "join shorter ones with string-append"
                )
                findings.append(finding(place, "warning", "long-string", message))
        _complete(value, pending, forms)
    if pending:
        form, is_quote = pending[-1]
        message = (
            "nothing follows this quote mark" if is_quote else "this ( is never closed; add a )"
        )
        raise ProfileError(message, form.place, "syntax")
    return forms


def _complete(value: Value, pending: list[tuple[Form, bool]], forms: list[Value]) -> None:
    while pending and pending[-1][1]:
        quoted = pending.pop()[0]
        quoted.append(value)
        value = quoted
    (pending[-1][0] if pending else forms).append(value)


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) == 3:
        return chr(int(code[1:], 16) if code[0] == "x" else int(code, 8))
    # As in Seatbelt, "\." is a plain dot.
    return _ESCAPES.get(code, code)


def _atom(token: str, place: Place) -> Value:
    if token == ".":
        return DOT
    if token in ("#t", "#f"):
        return token == "#t"
    if token.startswith("#\\") and len(character := _CHARACTERS.get(token[2:], token[2:])) == 1:
        return Char(character)
    if token[0] == "#" or token.lstrip("+-").isdecimal():
        try:
            if len(token) <= 24:
                return int(token[2:], _BASES[token[:2]]) if token[0] == "#" else int(token)
        except (KeyError, ValueError):
            pass
        message = f'can\'t read {token[:40]}; write a number, #t, #f, #\\c or #"raw text"'
        raise ProfileError(message, place, "syntax")
    symbol = Symbol(token)
    symbol.place = place
    return symbol
