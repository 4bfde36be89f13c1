"""The host's own proxy, which our proxy and the judge use. The sandbox sees none of this."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from enclave_tui.base.errors import EnclaveError
from enclave_tui.settings import domains
from enclave_tui.settings.domains import BadHost, DomainEntry, DomainList, is_address

_URL = re.compile(r"(?:(\w+)://)?(?:(.*)@)?([^/@]*)/?")
_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class Upstream(NamedTuple):
    variable: str
    scheme: str
    host: str
    port: int
    user: bytes
    password: bytes

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        login = basic(self.user + b":" + self.password)
        return [(b"Proxy-Authorization", login)] if self.user or self.password else []


def basic(login: bytes) -> bytes:
    return b"Basic " + base64.b64encode(login)


class Upstreams:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._for_http = _first_set(environment, "http_proxy", "all_proxy")
        self._for_https = _first_set(environment, "https_proxy", "all_proxy")
        self._networks: list[IPv4Network | IPv6Network] = []
        entries: list[DomainEntry] = []
        for word in _first_set(environment, "no_proxy")[1].replace(",", " ").split():
            # Other programs skip what they don't understand here, too.
            with suppress(ValueError, BadHost):
                if "/" in word:
                    self._networks.append(ip_network(word, strict=False))
                else:
                    entry = domains.parse_entry(word.removeprefix("*.").removeprefix("."))
                    entries += (entry, entry._replace(host=f"*.{entry.host}"))
        self._direct = DomainList(entries, every_port=True)

    def choose(self, host: str, port: int, scheme: str = "") -> Upstream | None:
        """Returns the host's proxy to use, if any. An unusable one raises EnclaveError."""
        plain = scheme == "http" or (not scheme and port == 80)
        variable, url = self._for_http if plain else self._for_https
        return _parse(variable, url) if url and not self._is_direct(host, port) else None

    def _is_direct(self, host: str, port: int) -> bool:
        if is_address(host) and any(ip_address(host) in each for each in self._networks):
            return True
        return self._direct.match(host, port) is not None


def _first_set(environment: Mapping[str, str], *names: str) -> tuple[str, str]:
    spellings = (spelling for name in names for spelling in (name, name.upper()))
    values = ((name, environment.get(name, "").strip()) for name in spellings)
    return next((pair for pair in values if pair[1]), ("", ""))


def _parse(variable: str, url: str) -> Upstream:
    if parts := _URL.fullmatch(url):
        scheme = (parts[1] or "http").lower()
        login = (parts[2] or "").encode(errors="surrogateescape")
        user, _, password = map(unquote_to_bytes, login.partition(b":"))
        with suppress(BadHost, KeyError):
            usual_port, (host, port) = _PORTS[scheme], domains.parse_target(parts[3])
            return Upstream(variable, scheme, host, port or usual_port, user, password)
    # Without its value, which may hold a password.
    problem = f"the host's {variable} is not an http://, https:// or socks5:// proxy's URL"
    raise EnclaveError(f"{problem}. Correct it, and start the run again.")
