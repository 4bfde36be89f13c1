"""Reads where a request is going, and rewrites heads for the next hop. No I/O."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import h11

from enclave_tui.base.text import visible
from enclave_tui.settings.domains import BadHost, DomainEntry, parse_target

Headers = list[tuple[bytes, bytes]]
Fields = dict[bytes, bytes]
Head = h11.Request | h11.Response | h11.InformationalResponse

_URL = re.compile(r"(https?)://([^/?#]*)([^#]*)(?:#.*)?", re.IGNORECASE)
_ONE_HOP = {
    *(b"connection", b"keep-alive", b"te", b"upgrade"),
    *(b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
}
# Dropping one of these, because Connection names it, would change where a body ends.
_FRAMING = {b"content-length", b"transfer-encoding"}
_MAX_REASON = 600


class Failure(Exception):
    """What the proxy answers in place of the server."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def response(self, *, with_body: bool = True) -> bytes:
        text = f"enclave: {visible(str(self))}"
        # Clients hide the body of a refused CONNECT, but many show this.
        reason = text.encode("ascii", "backslashreplace")[:_MAX_REASON]
        body = f"{text}\n".encode()
        headers = [
            ("Content-Type", "text/plain; charset=utf-8"),
            ("Content-Length", str(len(body))),
            ("Connection", "close"),
            *([("Proxy-Authenticate", 'Basic realm="enclave"')] if self.status == 407 else []),
        ]
        head = h11.Response(status_code=self.status, reason=reason, headers=headers)
        return (h11.Connection(h11.SERVER).send(head) or b"") + (body if with_body else b"")


class Destination(NamedTuple):
    host: str
    port: int
    # "http", "https", or nothing for a tunnel.
    scheme: str = ""

    @property
    def entry(self) -> DomainEntry:
        return DomainEntry(self.host, self.port)

    @property
    def authority(self) -> str:
        return str(self.entry).removesuffix({"http": ":80", "https": ":443"}.get(self.scheme, ""))


def destination_of(request: h11.Request) -> tuple[Destination, str]:
    """Returns the request's destination and path. Raises Failure."""
    target = request.target.decode("ascii")
    if len(_FRAMING.intersection(name for name, _ in request.headers)) > 1:
        raise Failure(400, "the request has both Content-Length and Transfer-Encoding.")
    try:
        if request.method == b"CONNECT":
            host, port = parse_target(target)
            if port is None or header(request, b"transfer-encoding") or body_length(request):
                raise Failure(400, "CONNECT takes host:port, and no body.")
            return Destination(host, port), ""
        if not (url := _URL.fullmatch(target)):
            raise Failure(400, "this is a proxy: ask for a whole http:// URL, or use CONNECT.")
        if "@" in url[2]:
            raise Failure(400, "the URL holds a user name. Send it in an Authorization header.")
        host, port = parse_target(url[2])
    except BadHost as error:
        raise Failure(400, str(error)) from None
    scheme, path = url[1].lower(), url[3] if url[3].startswith("/") else f"/{url[3]}"
    return Destination(host, port or (443 if scheme == "https" else 80), scheme), path


def onward_request(request: h11.Request, target: str, host: str, more: Headers) -> h11.Request:
    """Rewrites a request for the server, with the checked URL's Host so that it can't stray."""
    headers = without(end_to_end(request), b"host")
    headers = [(b"Host", host.encode()), *headers, *more]
    if b"upgrade" in _tokens(request):
        headers += _upgrade(request)
    return h11.Request(method=request.method, target=target, headers=headers)


def onward_response(response: h11.Response | h11.InformationalResponse, *, last: bool) -> Head:
    headers = end_to_end(response)
    if response.status_code == 101:
        headers += _upgrade(response)
    elif last:
        headers.append((b"Connection", b"close"))
    return type(response)(status_code=response.status_code, reason=response.reason, headers=headers)


def header(head: Head, wanted: bytes) -> bytes:
    return b",".join(value for name, value in head.headers if name == wanted)


def body_length(head: Head) -> int:
    """Returns the body's length, or 0 unless Content-Length alone says where it ends."""
    return 0 if header(head, b"transfer-encoding") else int(header(head, b"content-length") or 0)


def fields(head: Head) -> Fields:
    """Returns each header by its name in lower case, for a head that is asked many questions."""
    found: Fields = {}
    for name, value in head.headers.raw_items():
        key = name.lower()
        found[key] = found[key] + b"," + value if key in found else value
    return found


def without(headers: Headers, *names: bytes) -> Headers:
    return [pair for pair in headers if pair[0].lower() not in names]


def keeps_alive(head: Head, known: Fields | None = None) -> bool:
    return head.http_version >= b"1.1" and b"close" not in _tokens(head, known)


def _tokens(head: Head, known: Fields | None = None) -> Sequence[bytes]:
    listed = (known or fields(head)).get(b"connection", b"")
    return [token.strip() for token in listed.lower().split(b",")]


def end_to_end(head: Head, known: Fields | None = None) -> Headers:
    dropped = _ONE_HOP.union(_tokens(head, known)) - _FRAMING
    return [pair for pair in head.headers.raw_items() if pair[0].lower() not in dropped]


def _upgrade(head: Head) -> Headers:
    protocols = header(head, b"upgrade")
    return [(b"Connection", b"Upgrade"), (b"Upgrade", protocols)] if protocols else []
