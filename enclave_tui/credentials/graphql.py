"""Tells a GraphQL query from a mutation. What can't be read for certain counts as a mutation."""

import json
import re
from hashlib import sha256
from typing import Any

MAX_BODY_BYTES = 1 << 20
# Elsewhere, "graphql" may be the name of something that a POST creates.
ENDPOINT = re.compile(r"(/api)?(/v\d+)?/graphql(/v\d+)?/?")
_TOKEN = re.compile(
    r'''[\s,]+ | \#[ -~\t]*(?:[\r\n]|\Z)
    | """(?>(?:\\"""|(?!""").)*)""" | "(?!"")(?>(?:[^"\\\r\n]|\\[^\r\n])*)"
    | (\.\.\. | @?\w+ | [{}():]) | [!$&=\[\]|.+-]''',
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def change_in(body: bytes) -> str:
    """Describes what a request's JSON would change, or returns "" if it only reads."""
    try:
        document = json.loads(body.decode(), object_pairs_hook=_without_repeats)
        requests = document if isinstance(document, list) and document else [document]
        fields = sorted({field for each in requests for field in _mutations(each)})
    except (ValueError, RecursionError):
        # With the digest, a grant covers this one request.
        return f"an operation that can't be read ({sha256(body).hexdigest()[:32]})"
    return f"mutation {', '.join(fields)}" if fields else ""


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("servers differ on which of two values counts")
    return dict(pairs)


def _mutations(request: object) -> list[str]:
    """Returns the fields at the top of each mutation. Raises ValueError if unsure."""
    match request:
        case {"query": str(text), **rest} if rest.keys() <= {"variables", "operationName"}:
            tokens = _tokens(text)
        case _:
            raise ValueError("it may name a stored operation")
    fields: list[str] = []
    kind, braces, brackets, before = "", 0, 0, 0
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        if not kind:
            if token not in ("{", "query", "fragment", "mutation"):
                raise ValueError(token)
            kind, before = token, len(fields)
        if token in "()":
            brackets += 1 if token == "(" else -1
        elif not brackets and token in "{}":
            braces += 1 if token == "{" else -1
            if kind == "mutation" and not braces and len(fields) == before:
                raise ValueError("a mutation has no field")
            kind = kind if braces else ""
        elif not brackets and braces == 1 and kind == "mutation":
            if token == "...":
                raise ValueError("a fragment may hold any field")
            if token[0] not in "@:" and following != ":":
                fields.append(token)
        if braces < 0 or brackets < 0:
            raise ValueError(token)
    if kind or brackets:
        raise ValueError("it ends too soon")
    return fields


def _tokens(text: str) -> list[str]:
    tokens, at = [], 0
    while at < len(text):
        if not (found := _TOKEN.match(text, at)):
            raise ValueError(at)
        at = found.end()
        if found[1]:
            tokens.append(found[1])
    if not tokens:
        raise ValueError("it is empty")
    return tokens
