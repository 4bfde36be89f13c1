"""Cuts untrusted output into whole sequences, and drops those that the pane has no use for.

Ghostty is native code outside the sandbox. This keeps it from ever parsing a link, an image, a
clipboard request or a malformed sequence, however the output is split into reads.
"""

import re
from collections.abc import Iterator

MAX_SEQUENCE_BYTES = 4096

# Colours and moves are nearly all sequences, and pass in bulk with the text around them.
_NOT_ROUTINE = re.compile(rb"\x1b(?!\[[0-;]*(?:[@-JL-ac-qt-~]|K[^\r])|\(B)")
_SEQUENCE = re.compile(
    rb"""\x1b(?:
        \[ [\0-\x17\x19\x1c-?]* ([@-~])?  # Control characters may stand inside.
      | \] [^\a\x18\x1a\x1b]* (\a)?
      | [PX^_] [^\x18\x1a\x1b]*
      | [ -/]* ([0-~])?
    )""",
    re.VERBOSE,
)
_STRING_STARTS = (b"\x1b]", b"\x1bP", b"\x1bX", b"\x1b^", b"\x1b_")
# These tell what the program is doing: its title, progress bar and own reports. Ghostty gets none.
STATUS_STARTS = (b"\x1b]0;", b"\x1b]2;", b"\x1b]9;4;", b"\x1b]7501;")
# Those, and questions about colours, settings and capabilities.
_WANTED_STRING = re.compile(
    rb"\x1b(?:\](?:[02]|9;4|7501);.*|\](?:4|1[012]);[\d;?]+\a?|P[$+]q[ -~]*)"
)
_CONTROL = re.compile(rb"[\0-\x1a\x1c-\x1f]")


class EscapeFilter:
    def __init__(self, unfinished: bytes = b"") -> None:
        self.unfinished = unfinished

    def split(self, data: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield pairs of routine output and the sequence after it. Either may be empty."""
        data, self.unfinished = self.unfinished + data, b""
        start = 0
        while (escape := data.find(b"\x1b", start)) >= 0:
            other = _NOT_ROUTINE.search(data, escape)
            if not (found := other and _SEQUENCE.match(data, other.start())):
                break
            routine, sequence, start = data[start : found.start()], found[0], found.end()
            is_whole = found.lastindex is not None
            if len(sequence) > MAX_SEQUENCE_BYTES:
                # Still a sequence of its kind, so that the rest of it is skipped too.
                sequence, is_whole = sequence[:2] + b"!!", False
            if found.lastindex is None and start == len(data):
                self.unfinished = sequence
                yield routine, b""
            elif sequence.startswith(_STRING_STARTS):
                yield routine, _wanted_string(sequence)
            elif not is_whole:
                yield routine, b""
            elif controls := _CONTROL.findall(sequence):
                yield routine + b"".join(controls), _CONTROL.sub(b"", sequence)
            else:
                yield routine, sequence
        if start < len(data):
            yield data[start:], b""


def _wanted_string(sequence: bytes) -> bytes:
    if not _WANTED_STRING.fullmatch(sequence):
        return b""
    return sequence if sequence.endswith(b"\a") else sequence + b"\x1b\\"
