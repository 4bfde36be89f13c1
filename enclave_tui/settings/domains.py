"""Normalises host names and matches them against lists of domains, without resolving any."""

import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import socket
from enclave_tui.base.text import shortened, visible

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

DEFAULT_PORTS = (80, 443)
MAX_NAME = 253
_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_MAPPED = bytes(10) + b"\xff\xff"
_EXAMPLE = "Write a host alone, such as example.com, *.example.com or example.com:8443."


class BadHost(EnclaveError):
    def __init__(self, text: str, problem: str) -> None:
        # A pasted URL may hold a password.
        text = re.sub(r"(?<=//)[^/]*@", "", text[:2000], count=1)
        self.shown = visible(shortened(text, 100))
        super().__init__(f'"{self.shown}" {problem}')
        # The rest of a sentence that starts with the quoted text.
        self.problem = problem


class DomainEntry(NamedTuple):
    # A name, an address without brackets, `*.name` or `*`, as `normal_host` spells them.
    host: str
    # None stands for the default ports, and in a list of denials for every port.
    port: int | None = None

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def entry_for(host: str, port: int) -> DomainEntry:
    """Returns the entry that a user would write to allow a connection."""
    return DomainEntry(host, None if port in DEFAULT_PORTS else port)


def parse_entry(text: str) -> DomainEntry:
    """Parses one entry of a list of domains. Raises BadHost."""
    if "/" in text or "@" in text:
        raise BadHost(text, _not_a_host(text[:2000]))
    host, port = _split_port(text)
    if host == "*":
        return DomainEntry(host, port)
    name = host.removeprefix("*.")
    if "*" in name:
        raise BadHost(text, f"has a * that is not its whole first label. {_EXAMPLE}")
    if name.startswith(".") and name.strip("."):
        raise BadHost(text, "starts with a dot. For every host below a domain, start with *.")
    normal = normal_host(name)
    if name == host:
        return DomainEntry(normal, port)
    if is_address(normal):
        raise BadHost(text, "has *. before an address. List each address alone.")
    return DomainEntry(f"*.{normal}", port)


def parse_target(text: str) -> DomainEntry:
    """Parses the `host` or `host:port` that a client wants to reach. Raises BadHost."""
    host, port = _split_port(text)
    return DomainEntry(normal_host(host), port)


def normal_host(text: str) -> str:
    """Returns the one spelling of a name or an address that is matched, shown and connected to."""
    if len(text) > 4 * MAX_NAME:
        raise BadHost(text, f"is longer than a host's {MAX_NAME} characters.")
    if ":" in text:
        return _normal_ipv6(text)
    name = (text.lower() if text.isascii() else _punycode(text)).removesuffix(".")
    labels = name.split(".")
    if len(name) > MAX_NAME or not all(map(_LABEL.fullmatch, labels)):
        raise BadHost(text, f"is not a host's name or address. {_EXAMPLE}")
    if not _NUMBER.fullmatch(labels[-1]):
        return name
    # Resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, so rules must too.
    try:
        return socket.inet_ntoa(socket.inet_aton(name))
    except OSError:
        raise BadHost(text, "ends in a number, but is not an IPv4 address.") from None


def is_address(host: str) -> bool:
    """Returns whether a normalised host is an IP address rather than a name."""
    return ":" in host or host.rpartition(".")[2].isdigit()


def _normal_ipv6(text: str) -> str:
    bare = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    try:
        packed = socket.inet_pton(socket.AF_INET6, bare.partition("%")[0])
    except (OSError, ValueError):
        raise BadHost(text, "is not an IPv6 address. With a port, write [::1]:8080.") from None
    if packed.startswith(_MAPPED):
        return socket.inet_ntoa(packed[12:])
    return socket.inet_ntop(socket.AF_INET6, packed)


def _punycode(text: str) -> str:
    import idna

    try:
        labels = idna.uts46_remap(text, std3_rules=False).split(".")
        return ".".join(each if each.isascii() else idna.alabel(each).decode() for each in labels)
    except UnicodeError:
        raise BadHost(text, "is not a valid international name. Write its xn-- form.") from None


def _split_port(text: str) -> tuple[str, int | None]:
    host, colon, port = text.rpartition(":")
    if not colon or (":" in host and not host.endswith("]")):
        return text, None
    if not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536):
        raise BadHost(text, "has a port that is not a number from 1 to 65535.")
    return host, int(port)


def _not_a_host(text: str) -> str:
    if re.fullmatch(r"[0-9a-fA-F.:]+/[0-9]{1,3}", text):
        return "is a range of addresses. List each address alone."
    scheme, _, rest = text.partition("://") if "://" in text else ("", "", text)
    authority = re.split(r"[/?#]", rest, maxsplit=1)[0].rpartition("@")[2]
    # As in git@example.com:owner/project.
    if not scheme and "@" in text:
        authority = re.sub(r":(?![0-9]+$)[^:\]]*$", "", authority)
    try:
        return f'is a URL. Write the host alone: "{parse_entry(authority)}".'
    except BadHost:
        return f"is a URL or a path. {_EXAMPLE}"


class DomainList:
    """A list of domains whose look-ups take the same time however long it is."""

    def __init__(self, entries: Iterable[DomainEntry], *, every_port: bool = False) -> None:
        self._entries = frozenset(entries)
        self._every_port = every_port

    def match(self, host: str, port: int) -> DomainEntry | None:
        """Returns the most specific entry that covers a normalised host."""
        ports = (port, None) if self._every_port or port in DEFAULT_PORTS else (port,)
        labels = [] if is_address(host) else host.split(".")
        wildcards = (".".join(["*", *labels[start:]]) for start in range(1, len(labels)))
        for pattern in (host, *wildcards, "*"):
            for each in ports:
                if (pattern, each) in self._entries:
                    return DomainEntry(pattern, each)
        return None


def wildcard_for(host: str) -> str:
    """Returns the `*.domain` to offer for a host, or "" if strangers may own hosts under it."""
    suffixes, rented = _public_suffixes()
    domain = None if is_address(host) else suffixes.privatesuffix(host)
    # The list spells international suffixes in Unicode, so such a domain may be one of them.
    if not domain or domain == host or domain in rented or "xn--" in domain:
        return ""
    return f"*.{domain}"


@cache
def _public_suffixes() -> tuple["PublicSuffixList", frozenset[str]]:
    from publicsuffixlist import PSLFILE, PublicSuffixList

    with open(PSLFILE, encoding="utf-8") as file:
        rules = [line.strip() for line in file if not line.startswith("//")]
    # amazonaws.com is no public suffix itself, but has many below it.
    above = {rule.split(".", dots)[-1] for rule in rules for dots in range(1, rule.count("."))}
    rented = frozenset({*above, *data.load("builtin/domains")["rented"]})
    return PublicSuffixList(rules, accept_encoded_idn=False), rented
