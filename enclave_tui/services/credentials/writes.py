"""Tells the requests that only read from those that may change something."""

import re
import zlib
from urllib.parse import unquote

from enclave_tui.credentials import graphql
from enclave_tui.credentials.echoes import Inflater
from enclave_tui.decision.credential import CredentialUse
from enclave_tui.services.credentials.call import Call
from enclave_tui.services.credentials.pushes import REPOSITORY

_READING = ("GET", "HEAD", "OPTIONS")
# Many servers obey these in the place of the method.
_OVERRIDES = (b"x-http-method-override", b"x-http-method", b"x-method-override")
# Only the first query= is tried, so that many of them cost no more.
_CHANGING_QUERY = re.compile(r"(^|[&;])_method=|^(?>.*?(^|[&;])query=).*\bmutation\b", re.DOTALL)
_FETCH_PATH = re.compile(rf"{REPOSITORY}/git-upload-pack", re.ASCII)
_FETCH_START = re.compile(rb"0000\Z|[0-9a-f]{4}(want |command=(ls-refs|fetch|bundle-uri))")


async def write_in(call: Call, name: str, source: str) -> CredentialUse | None:
    """Describes the write that a request may be, or returns None if it only reads."""
    overrides = [call.fields[each].decode("latin-1") for each in _OVERRIDES if each in call.fields]
    method = " as ".join(["WebSocket" if call.is_websocket else call.method, *overrides])
    operation = ""
    if method in _READING and not call.has_body:
        if not (call.query and _CHANGING_QUERY.search(unquote(call.query.replace("+", " ")))):
            return None
    elif method == "POST" and graphql.ENDPOINT.fullmatch(call.target) and _is_plain_json(call):
        body = await call.body_start(graphql.MAX_BODY_BYTES)
        if call.is_read and not (operation := graphql.change_in(body)):
            return None
    elif method == "POST" and await _is_fetch(call):
        return None
    return CredentialUse(name, call.to.authority, call.target, method, operation, source)


async def _is_fetch(call: Call) -> bool:
    """Says whether it is git's request for objects. An API's path can end in the same words."""
    is_typed = call.fields.get(b"content-type") == b"application/x-git-upload-pack-request"
    if not (is_typed and _FETCH_PATH.fullmatch(call.target)):
        return False
    start = await call.body_start(1024)
    if call.fields.get(b"content-encoding") == b"gzip":
        try:
            start = next(Inflater().feed(start))
        except zlib.error:
            return False
    return bool(_FETCH_START.match(start))


def _is_plain_json(call: Call) -> bool:
    kind = call.fields.get(b"content-type", b"").lower().replace(b" ", b"")
    is_json = kind in (b"application/json", b"application/json;charset=utf-8")
    return is_json and b"content-encoding" not in call.fields
