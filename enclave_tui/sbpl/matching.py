"""Tests whether a filter matches a target: True, False, or None when that can't be known."""

import os
from collections.abc import Iterable, Iterator
from heapq import merge

from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.base.spelling import fold
from enclave_tui.sbpl import patterns
from enclave_tui.sbpl.model import PATH_KINDS, Filter
from enclave_tui.sbpl.vocabulary import NAME_FILTERS

_PATH_OPERATIONS = ("file", "fs-", "process-exec", "network", "default")
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "::ffff:127.0.0.1")
# For each target of a signal, the (target …) filters that surely match and surely don't.
_RELATIVES = {
    "self": (("same-sandbox", "pgrp"), ("others", "children")),
    "children": (("same-sandbox",), ("self",)),
    "others": ((), ("self", "pgrp", "children", "same-sandbox")),
}


class Target(NamedTuple):
    operation: str
    kind: str  # "path", "tcp", "udp", "name", or "" when none was given
    text: str  # the path, the host or the name
    port: str = ""


def parse_target(operation: str, text: str) -> Target:
    """Parses an operation's target. Raises ValueError, which names the form to use."""
    if not text:
        return Target(operation, "", "")
    if operation.startswith(_PATH_OPERATIONS) and text.startswith("/"):
        return Target(operation, "path", "/" + os.path.normpath(text).lstrip("/"))
    if operation.startswith("network"):
        protocol, _, address = text.partition(":")
        host, _, port = address.rpartition(":")
        if protocol in ("tcp", "udp") and host and port.isdecimal() and int(port[:6]) < 65536:
            return Target(operation, protocol, host.strip("[]").lower(), str(int(port)))
        raise ValueError(f"{operation} takes tcp:HOST:PORT, udp:HOST:PORT or a socket's full path")
    is_ioctl_number = operation == "file-ioctl" and text.isdecimal()
    if operation.startswith(_PATH_OPERATIONS) and not is_ioctl_number:
        raise ValueError(f"{operation} takes a full path, starting with /")
    return Target(operation, "name", text)


def stem(condition: Filter) -> str:
    """Returns text that every target that the filter may match starts with."""
    if condition.kind == "regex":
        return patterns.stem(condition.text)
    if condition.kind in PATH_KINDS:
        return condition.text
    if condition.kind == "all":
        return max(map(stem, condition.parts), key=len, default="")
    if condition.kind == "any":
        return os.path.commonprefix(list(map(stem, condition.parts)))  # noqa: RUF071
    return ""


class Index:
    """Finds, in their first order, the few items whose filters may match a target."""

    def __init__(self, items: Iterable[tuple[Filter, Any]]) -> None:
        self.buckets: dict[str, list[tuple[int, Filter, Any]]] = {}
        for order, (condition, item) in enumerate(items):
            self.buckets.setdefault(fold(stem(condition)), []).append((order, condition, item))
        self.lengths = sorted({len(key) for key in self.buckets})

    def find(self, target: Target) -> Iterator[tuple[int, Filter, Any]]:
        if not target.kind:
            return merge(*self.buckets.values())
        key, buckets = fold(target.text), self.buckets
        found = [buckets[key[:n]] for n in self.lengths if n <= len(key) and key[:n] in buckets]
        return iter(found[0]) if len(found) == 1 else merge(*found)


def compare(kind: str, text: str, subject: str) -> bool:
    """Match a literal, subpath or prefix."""
    if kind == "prefix" or (kind == "subpath" and text == "/"):
        return subject.startswith(text)
    return subject == text or (kind == "subpath" and subject.startswith(text + "/"))


class Matcher:
    def __init__(self, exact_case: bool) -> None:
        self.exact_case = exact_case
        self.work = 0
        self._indexes: dict[int, Index] = {}

    def matches(self, condition: Filter, target: Target) -> bool | None:
        self.work += 1
        kind = condition.kind
        if kind == "not":
            inner = self.matches(condition.parts[0], target)
            return None if inner is None else not inner
        if kind in ("all", "any"):
            decisive = kind == "any"
            result: bool | None = not decisive
            for part in self._relevant(condition, target):
                inner = self.matches(part, target)
                if inner is decisive:
                    return decisive
                if inner is None:
                    result = None
            return result
        if kind == "opaque" or not target.kind:
            return None
        if kind == "address":
            return _address(condition, target)
        if kind == "word":
            return _word(condition.subject, condition.text, target)
        if condition.subject == "path":
            return target.kind == "path" and self._text(condition, target.text, self.exact_case)
        operations = NAME_FILTERS[condition.subject]
        if target.kind != "name" or not target.operation.startswith(operations):
            return False
        matched = self._text(condition, target.text, True)
        # A Mach name is taken to be global, unless a rule gives it another kind.
        is_other_kind = condition.subject in ("local-name", "xpc-service-name")
        return None if matched and is_other_kind else matched

    def _relevant(self, condition: Filter, target: Target) -> Iterable[Filter]:
        if condition.kind == "all" or len(condition.parts) < 16:
            return condition.parts
        if id(condition) not in self._indexes:
            # Each entry holds the filter, so that its id stays its own.
            self._indexes[id(condition)] = Index((part, condition) for part in condition.parts)
        return (part for _, part, _ in self._indexes[id(condition)].find(target))

    def _text(self, condition: Filter, text: str, exact_case: bool) -> bool | None:
        if condition.kind == "regex":
            return patterns.search(condition.text, text, exact_case)
        if exact_case:
            return compare(condition.kind, condition.text, text)
        return compare(condition.kind, fold(condition.text), fold(text))


def _ip_version(host: str) -> str | None:
    return "6" if ":" in host else "4" if host.replace(".", "").isdecimal() else None


def _address(condition: Filter, target: Target) -> bool | None:
    protocol, _, address = condition.text.partition(" ")
    is_same_kind = (protocol == "unix") == (target.kind == "path")
    if not (target.operation.startswith("network") and is_same_kind):
        return False
    family, version = protocol.rstrip("46"), protocol.lstrip("iptcud")
    if protocol != "unix" and family not in ("ip", target.kind):
        return False
    # The target is one end of the connection. We don't know the other.
    if (condition.subject == "remote") != (target.operation == "network-outbound"):
        return None
    if protocol == "unix":
        return True
    host, _, port = address.partition(":")
    is_other_version = version and _ip_version(target.text) not in (version, None)
    if port not in ("*", target.port) or is_other_version:
        return False
    if host == "localhost" and target.text not in _LOOPBACK:
        return None if target.text in ("0.0.0.0", "::", "*") or target.text[:4] == "127." else False
    return None if version and not _ip_version(target.text) else True


def _word(subject: str, word: str, target: Target) -> bool | None:
    if subject == "vnode-type":
        return None if target.kind == "path" else False
    if target.kind == "name":
        if subject == "target" and word != target.text:
            matching, other = _RELATIVES.get(target.text, ((), ()))
            return True if word in matching else False if word in other else None
        comparable = word.isdecimal() == target.text.isdecimal() and subject != "socket-type"
        return word == target.text if comparable else None
    if not target.operation.startswith("network") or word.isdecimal():
        return None
    if subject == "socket-type" and target.kind != "path":
        return word == ("SOCK_STREAM" if target.kind == "tcp" else "SOCK_DGRAM")
    if subject != "socket-domain":
        return None
    domain = word.replace("PF_", "AF_").replace("AF_LOCAL", "AF_UNIX")
    if target.kind == "path":
        return domain == "AF_UNIX"
    version = _ip_version(target.text)
    if version is None:
        return None if domain in ("AF_INET", "AF_INET6") else False
    return domain == ("AF_INET" if version == "4" else "AF_INET6")
