"""Finds error lines in a command's output. All of a pane's bytes pass through here."""

import ctypes
import os
import re
import time
from collections.abc import Callable, Iterator

from enclave_tui.blocked.error_lines import read_error
from enclave_tui.sandbox.refusal_report import Error, RefusalReport, merged

# Each error's words without their first letter, which Node, Go and zsh write small.
_PHRASES: dict[bytes, Error] = {
    b"ead-only file system": "EROFS",
    b"ermission denied": "EACCES",
    b"esource busy": "EBUSY",
    b"o such file or directory": "ENOENT",
    b"irectory nonexistent": "ENOENT",
}
# A part of each that starts with a rare pair of letters, and so is much quicker to look for.
_CLUES = dict(
    zip(_PHRASES, (b"-only file", b"mission den", b"busy", b"uch file or", b"y nonex"), strict=True)
)
_OVERLAP = max(map(len, _PHRASES)) - 1
_KEPT_BYTES = 8192
_MAX_LINE = 4500
_MAX_REMEMBERED = 2000
# Lines read for each kind of error, so that a flood of one hides no other. The rest are counted.
BURST_LINES = 1000
LINES_PER_SECOND = 250

# A full-screen program ends a line by moving the cursor.
_BREAK = re.compile(rb"\r{0,2}\n|\r|\x1b\[[\d;]*[ABEFHdf]")
_MOVES_BACK = re.compile(rb"\x1b(?:\[[\d;]*[AFHdfu]|[M8])")
_SKIP = re.compile(rb"\x1b\[\d*[CG]")
_STYLE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\)|[ -/]*[0-~])|[\0-\10]")
_FRAME = " \t│┃║⎿"

# On varied text, such as source code, the C library searches eight times as fast as `in`.
_strstr = ctypes.PyDLL(None).strstr
_strstr.restype = ctypes.c_void_p


class Scanner:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._kept = bytearray()
        # The position in the whole stream of what is kept.
        self._start = 0
        # The end of what is kept, which holds an unfinished error line or may hold half a phrase.
        self._open = b""
        self._allowance = dict.fromkeys(_PHRASES, float(BURST_LINES))
        self._refilled = clock()
        # Where each report last stood, and whether that was a redrawing.
        self._last: dict[RefusalReport, tuple[int, bool]] = {}

    def feed(self, data: bytes) -> list[RefusalReport]:
        kept, fresh = self._kept, self._open + data
        if len(kept) > 4 * _KEPT_BYTES:
            self._start += len(kept) - _KEPT_BYTES
            del kept[:-_KEPT_BYTES]
        kept += data
        searched = fresh.replace(b"\0", b"?")
        likely = (phrase for phrase, clue in _CLUES.items() if _strstr(searched, clue))
        if present := [phrase for phrase in likely if _strstr(searched, phrase)]:
            return self._scan(bytes(kept), present, len(kept) - len(fresh))
        self._open = fresh[-_OVERLAP:]
        return []

    def _scan(self, text: bytes, present: list[bytes], start: int) -> list[RefusalReport]:
        self._refill()
        end, done = _finished(text, present, start)
        self._open = text[done:]
        return merged(each for phrase in present for each in self._read(text, phrase, start, end))

    def _refill(self) -> None:
        now = self._clock()
        earned, self._refilled = (now - self._refilled) * LINES_PER_SECOND, now
        for phrase, left in self._allowance.items():
            self._allowance[phrase] = min(left + earned, BURST_LINES)

    def _read(self, text: bytes, phrase: bytes, start: int, end: int) -> Iterator[RefusalReport]:
        error = _PHRASES[phrase]
        while (at := text.find(phrase, start, end)) >= 0:
            if self._allowance[phrase] < 1:
                if error != "ENOENT":
                    yield RefusalReport((), error, "", text.count(phrase, at, end))
                return
            start = at + len(phrase)
            line_end = _BREAK.search(text, start, start + _MAX_LINE)
            before, above = _lines_up_to(text, at)
            after = _plain(text[start : line_end.start()]).rstrip(_FRAME) if line_end else ""
            self._allowance[phrase] -= 1 + (len(before) + len(after)) // 256
            before = before[:-1].removesuffix("Device or ").removesuffix("device or ")
            report = read_error(error, before.lstrip(_FRAME), after, above)
            overwritten = line_end is not None and line_end[0] == b"\r"
            if report and not self._is_redrawn(report, text, at, overwritten):
                yield report

    def _is_redrawn(self, report: RefusalReport, text: bytes, at: int, overwritten: bool) -> bool:
        redrawn = False
        if last := self._last.pop(report, None):
            # A line that stands twice on the screen has no move between the two.
            since = max(0 if last[1] else last[0] - self._start, at - _KEPT_BYTES, 0)
            redrawn = overwritten or _MOVES_BACK.search(text, since, at) is not None
        elif len(self._last) >= _MAX_REMEMBERED:
            del self._last[next(iter(self._last))]
        self._last[report] = (self._start + at, redrawn)
        return redrawn


def _finished(text: bytes, phrases: list[bytes], start: int) -> tuple[int, int]:
    """Returns where the finished lines end, and where the next search must start."""
    at, size = max((text.rfind(phrase, start), len(phrase)) for phrase in phrases)
    line_end = _BREAK.search(text, at)
    # A carriage return at the very end may be half of a line's end.
    is_open = not line_end or (line_end[0] == b"\r" and not text[line_end.end() :].strip(b"\r"))
    if is_open and len(text) - at < _MAX_LINE:
        return at, at
    return len(text), max(at + size, len(text) - _OVERLAP)


def _lines_up_to(text: bytes, end: int) -> tuple[str, list[str]]:
    """Returns the start of the line that `end` is in, and the few lines above it."""
    floor, start = max(end - _MAX_LINE, 0), end
    for _ in range(5):
        start = max(text.rfind(b"\n", floor, start), floor)
    *above, line = _BREAK.split(text[start:end])[-5:]
    return _plain(line), [_plain(each) for each in above]


def _plain(line: bytes) -> str:
    return os.fsdecode(_STYLE.sub(b"", _SKIP.sub(b" ", line)) if b"\x1b" in line else line)
