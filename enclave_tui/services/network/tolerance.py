"""Mends what RFC 9112 tells a proxy to tolerate in a response, and h11 refuses. No I/O."""

import re

_END = re.compile(rb"\n\r?\n")
_INTERIM = re.compile(rb"HTTP/1\.\d 1(?!01)")
_SPACE_BEFORE_COLON = re.compile(rb"(\n[^\s:]++)[ \t]++:")


def head_length(received: bytes) -> int:
    """Returns where the final response's head ends, after any interim ones, or 0 if it hasn't."""
    start = 0
    while end := _END.search(received, start):
        if not _INTERIM.match(received, start):
            return end.end()
        start = end.end()
    return 0


def mended(earlier: bytes, more: bytes) -> bytes:
    """Returns more of a response, without the spaces between a header's name and its colon."""
    if b" :" not in more and b"\t:" not in more:
        return more
    received = earlier + more
    end = head_length(received) or len(received)
    return (_SPACE_BEFORE_COLON.sub(rb"\1:", received[:end]) + received[end:])[len(earlier) :]
