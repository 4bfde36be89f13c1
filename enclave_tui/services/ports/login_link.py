"""A link that a sandbox wants opened, and the port that it leads back to."""

from typing import NamedTuple
from urllib.parse import parse_qs, quote, urlsplit

from enclave_tui.base.errors import EnclaveError
from enclave_tui.process.loopback import LOCALHOST
from enclave_tui.settings.domains import normal_host

MAX_URL = 8000

_DEFAULT_PORTS = {"http": 80, "https": 443}
_NOT_A_LINK = (
    "only an http or https link can be opened from a sandbox. For a file, use `enclave unboxexec`."
)


class Link(NamedTuple):
    # Printable ASCII only, so a card shows exactly what the browser gets.
    url: str
    scheme: str
    host: str
    port: int
    # OAuth's: the port of a redirect_uri on localhost, and the value that comes back with it.
    callback: int | None = None
    state: str = ""

    @property
    def is_local(self) -> bool:
        return self.host in LOCALHOST


def parse_link(text: str) -> Link:
    link = _parse(text)
    query = parse_qs(urlsplit(link.url).query)
    try:
        back = _parse(query.get("redirect_uri", [""])[0])
    except EnclaveError:
        return link
    if not back.is_local:
        return link
    return link._replace(callback=back.port, state=query.get("state", [""])[0])


def _parse(text: str) -> Link:
    if len(text) > MAX_URL:
        raise EnclaveError(f"a link holds at most {MAX_URL:,} characters.")
    if not text.isprintable() or not text.lower().startswith(("http://", "https://")):
        raise EnclaveError(_NOT_A_LINK)
    try:
        parts = urlsplit(text)
        name, port = parts.hostname or "", parts.port
    except ValueError:
        raise EnclaveError(_NOT_A_LINK) from None
    # With either, a reader and a browser could disagree about the host.
    if "@" in parts.netloc or "\\" in parts.netloc:
        raise EnclaveError("a link with a user name or a backslash before its path isn't opened.")
    host = normal_host(name)
    authority = (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")
    rest = quote(text[len(f"{parts.scheme}://{parts.netloc}") :], safe="%/:?#[]@!$&'()+*,;=")
    port = _DEFAULT_PORTS[parts.scheme] if port is None else port
    return Link(f"{parts.scheme}://{authority}{rest}", parts.scheme, host, port)
