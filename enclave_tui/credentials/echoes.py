"""Replaces secrets in what a server sends back. No I/O."""

import base64
import zlib
from collections.abc import Iterator, Mapping
from urllib.parse import quote_from_bytes

# Anything shorter turns up in downloads by chance, and replacing it would damage them.
MIN_ECHO_BYTES = 8
_PIECE = 1 << 18


class Echoes(dict[bytes, bytes]):
    """Maps each spelling of a secret to the text of the same length that takes its place."""

    def add(self, secret: bytes, placeholder: bytes) -> None:
        in_json = secret.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
        in_url = quote_from_bytes(secret, safe="").encode()
        for form in (secret, in_json, in_json.replace(b"/", b"\\/"), in_url):
            self._keep(form, _fitted(placeholder, form))

    def add_encoded(self, secret: bytes, placeholder: bytes, offset: int) -> None:
        """Adds the Base64 that a secret has when it starts at this offset in a Basic login."""
        before = offset % 3
        # Only these characters depend on nothing but the secret.
        own = slice((before * 4 + 2) // 3, (before + len(secret)) * 4 // 3)
        texts = (secret, _fitted(placeholder, secret))
        form, replacement = (base64.b64encode(bytes(before) + each)[own] for each in texts)
        self._keep(form, replacement)

    def _keep(self, form: bytes, replacement: bytes) -> None:
        if len(form) >= MIN_ECHO_BYTES:
            self[form] = replacement


def _fitted(placeholder: bytes, form: bytes) -> bytes:
    return placeholder[: len(form)].ljust(len(form), b"x")


def scrubbed(data: bytes, echoes: Mapping[bytes, bytes]) -> bytes:
    for form, replacement in echoes.items():
        if form in data:
            data = data.replace(form, replacement)
    return data


class Scrubber:
    """Scrubs a stream. It holds back only an ending that could be the start of a secret."""

    def __init__(self, echoes: Mapping[bytes, bytes]) -> None:
        self._echoes, self._held = echoes, b""

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        data = scrubbed(self._held + data, self._echoes)
        cut = len(data)
        for form in () if last else self._echoes:
            start = data.find(form[0], max(len(data) - len(form) + 1, 0), cut)
            while start >= 0 and not form.startswith(data[start:]):
                start = data.find(form[0], start + 1, cut)
            if start >= 0:
                cut = start
        self._held = data[cut:]
        return data[:cut]


class Inflater:
    """Undoes gzip or deflate, in pieces of a bounded size. Raises zlib.error."""

    def __init__(self) -> None:
        # This window size accepts either header.
        self._stream = zlib.decompressobj(47)

    def feed(self, data: bytes) -> Iterator[bytes]:
        while True:
            if self._stream.eof:
                if not data:
                    return
                self._stream = zlib.decompressobj(47)
            piece = self._stream.decompress(data, _PIECE)
            data = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            yield piece
            if not data and len(piece) < _PIECE:
                return


class FrameScrubber:
    """Scrubs a server's WebSocket frames. A message leaves in as many pieces as it came in."""

    def __init__(self, echoes: Mapping[bytes, bytes]) -> None:
        self._echoes, self._message = echoes, Scrubber(echoes)
        self._unread = b""
        # The current frame's first byte, and how much of its payload is still to come.
        self._first = self._left = 0

    def feed(self, data: bytes) -> bytes:
        """Returns the frames to pass on. Raises ValueError for one that can't be read."""
        data, at, frames = self._unread + data, 0, []
        while at < len(data):
            if not self._left:
                if len(data) < at + 2:
                    break
                first, size = data[at : at + 2]
                is_control = first & 8
                if first & 0x70 or size > (125 if is_control else 127):
                    raise ValueError("a frame is masked or compressed")
                start = at + 2 + {126: 2, 127: 8}.get(size, 0)
                if len(data) < start + (size if is_control else 0):
                    break
                if is_control:
                    at = start + size
                    frames.append(_frame(first, scrubbed(data[start:at], self._echoes)))
                    continue
                self._left = size if size < 126 else int.from_bytes(data[at + 2 : start])
                self._first, at = first, start
            piece = data[at : at + self._left]
            at += len(piece)
            self._left -= len(piece)
            first = self._first & 0x0F if self._left else self._first
            frames.append(_frame(first, self._message.feed(piece, last=first >= 0x80)))
            # What follows continues the message.
            self._first &= 0x80
        self._unread = data[at:]
        return b"".join(frames)


def _frame(first: int, payload: bytes) -> bytes:
    size = len(payload)
    if size < 126:
        return bytes([first, size]) + payload
    code, width = (126, 2) if size < 1 << 16 else (127, 8)
    return bytes([first, code]) + size.to_bytes(width) + payload
