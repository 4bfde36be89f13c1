"""Recognises addresses that lead back to this machine, or to what only it should reach."""

import socket
import sys
import time
from collections.abc import Container
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from enclave_tui.base.system import SYSTEM

Address = IPv4Address | IPv6Address

_SPECIAL = [
    (ip_network(network), kind)
    for kind, networks in {
        "a loopback address": "127.0.0.0/8 ::1",
        "an unspecified address": "0.0.0.0/8 ::",
        "a link-local address": "169.254.0.0/16 fe80::/10",
        "a multicast address": "224.0.0.0/4 ff00::/8 255.255.255.255",
        # The ones of Alibaba, Azure, AWS and Google that are not link-local.
        "a cloud's metadata address": "100.100.100.200 168.63.129.16 fd00:ec2::/32 fd20:ce::254",
    }.items()
    for network in networks.split()
]
# Their last 32 bits are an IPv4 address: compatible, mapped, translated, and NAT64 twice.
_CARRIERS = [
    ip_network(network)
    for network in ("::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96", "64:ff9b:1::/48")
]


@lru_cache(maxsize=256)
def forms_of(text: str) -> tuple[Address, ...]:
    """Returns the address, and any IPv4 address that it stands for or is tunnelled to."""
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv4Address) or int(address) <= 1:
        return (address,)
    if any(address in network for network in _CARRIERS):
        return address, IPv4Address(address.packed[12:])
    return address, *filter(None, [address.sixtofour]), *(address.teredo or ())


def special_kind(text: str, own: Container[Address]) -> str:
    """Names the kind of address, such as "a loopback address", or "" for an ordinary one."""
    for address in forms_of(text):
        for network, kind in _SPECIAL:
            if address in network:
                return kind
        if address in own:
            return "an address of this machine"
    return ""


def own_addresses() -> frozenset[Address]:
    """Returns the addresses of every interface, as they were at most a second ago."""
    return _list_addresses(int(time.monotonic()))


@lru_cache(maxsize=1)
def _list_addresses(_second: int) -> frozenset[Address]:
    import ctypes

    libc, first = ctypes.CDLL(None, use_errno=True), ctypes.c_void_p()
    if libc.getifaddrs(ctypes.byref(first)):
        raise OSError(ctypes.get_errno(), "this machine's addresses can't be listed")
    found: set[Address] = set()
    try:
        interface = first.value
        while interface:
            # struct ifaddrs starts with four words: next, name, flags and address.
            interface, _, _, address = (ctypes.c_void_p * 4).from_address(interface)
            if not address:
                continue
            start = ctypes.string_at(address, 2)
            # On macOS a length comes before the family.
            family = int.from_bytes(start, sys.byteorder) if SYSTEM == "linux" else start[1]
            if family == socket.AF_INET:
                found.add(IPv4Address(ctypes.string_at(address + 4, 4)))
            elif family == socket.AF_INET6:
                found.add(IPv6Address(ctypes.string_at(address + 8, 16)))
    finally:
        libc.freeifaddrs(first)
    return frozenset(found)
