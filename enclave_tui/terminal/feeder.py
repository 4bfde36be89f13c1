"""Hands untrusted output to Ghostty in steps that can neither stall nor crash it."""

import re
from collections.abc import Callable, Iterator

from enclave_tui.terminal.escape_filter import STATUS_STARTS, EscapeFilter
from enclave_tui.terminal.ghostty import (
    Terminal,
    check,
    ffi,
    handle,
    init_sized,
    lib,
    read_buf,
    set_mode,
)

GRAPHEME_CLUSTERS = 2027

_ERASE_LINE = b"\x1b[K"
_REPEAT = re.compile(rb"\x1b\[0*(\d{0,5})[ -?]*b")
# Mode 40 lets a program resize the grid, which reflows all the scrollback each time.
_RESIZING_MODE = re.compile(rb"(?<!\d)0*40(?!\d)")
# ASCII, accents, Latin, Greek, Cyrillic, dashes, quotes and lines. None makes a cell grow wide.
_NARROW = (
    rb"[\0-\x7f]+|\xc2[\xa0-\xa8\xaa-\xac\xaf-\xbf]|[\xc3-\xd1][\x80-\xbf]"
    rb"|\xe1[\xb8-\xbf][\x80-\xbf]|\xe2\x80[\x90-\xa7]|\xe2[\x94\x95][\x80-\xbf]"
)
_NARROW_OR_CHARACTER = re.compile(rb"((?:%s)+)|[\x80-\xff][\x80-\xbf]{0,3}" % _NARROW)


class Feeder:
    def __init__(self, terminal: Terminal, unfinished: bytes = b"") -> None:
        self._terminal = terminal
        self._handle = handle(terminal)
        self.escape_filter = EscapeFilter(unfinished)
        # This gets each operating system command that has passed the filter.
        self.on_command: Callable[[bytes], None] = lambda _: None
        self._may_have_margins = True
        self._flag = ffi.new("bool*")

    def feed(self, data: bytes) -> Iterator[None]:
        """Interpret output, yielding after each step: a few bytes can ask for a lot of work."""
        for routine, sequence in self.escape_filter.split(data):
            if self._may_have_margins and not routine.isascii() and self._has_margins():
                self._write_within_margins(routine)
            elif routine:
                self._write(routine)
            if sequence:
                self._write_sequence(sequence)
            yield

    def _write_sequence(self, sequence: bytes) -> None:
        if sequence == _ERASE_LINE:
            # After a full row, as top prints them, Ghostty erases its last character. tmux doesn't.
            if not self._wrap_is_pending():
                self._write(sequence)
        elif sequence.startswith(b"\x1b]"):
            self.on_command(sequence)
            if not sequence.startswith(STATUS_STARTS):
                self._write(sequence)
        elif sequence.endswith(b"b") and (repeat := _REPEAT.fullmatch(sequence)):
            capped = b"\x1b[%db" % min(int(repeat[1] or 1), self._terminal.get("cols"))
            (self._write_unclustered if self._has_margins() else self._write)(capped)
        elif sequence.startswith(b"\x1b[?") and sequence.endswith(b"h"):
            self._write(_RESIZING_MODE.sub(b"0", sequence))
        else:
            self._write(sequence)
            self._may_have_margins |= sequence.endswith((b"r", b"s"))

    def _write(self, data: bytes) -> None:
        lib.ghostty_terminal_vt_write(self._handle, data, len(data))

    def _wrap_is_pending(self) -> bool:
        key = lib.GHOSTTY_TERMINAL_DATA_CURSOR_PENDING_WRAP
        lib.ghostty_terminal_get(self._handle, key, self._flag)
        return bool(self._flag[0])

    def _write_within_margins(self, routine: bytes) -> None:
        """Keep a grapheme at the right edge from growing wide.

        Ghostty would move it to the next row. Outside the margins there is none, and it crashes.
        """
        for piece in _NARROW_OR_CHARACTER.finditer(routine):
            # Narrow text looks the same without clustering, so it needs no care for each character.
            if not piece[0].isascii() and (piece[1] or self._wrap_is_pending()):
                self._write_unclustered(piece[0])
            else:
                self._write(piece[0])

    def _write_unclustered(self, data: bytes) -> None:
        was_on = self._terminal.mode(GRAPHEME_CLUSTERS)
        set_mode(self._terminal, GRAPHEME_CLUSTERS, False)
        self._write(data)
        set_mode(self._terminal, GRAPHEME_CLUSTERS, was_on)

    def _has_margins(self) -> bool:
        if self._may_have_margins:
            # Only the formatter tells: it ends a dump, here of one cell, by restoring them.
            corner = init_sized("GhosttySelection")
            corner.start = corner.end = self._terminal.ref(0, 0)[0]
            options = init_sized("GhosttyFormatterTerminalOptions")
            options.emit, options.selection = lib.GHOSTTY_FORMATTER_FORMAT_VT, corner
            options.extra.scrolling_region = True
            out = ffi.new("GhosttyFormatter*")
            result = lib.ghostty_formatter_terminal_new(ffi.NULL, out, self._handle, options[0])
            check(result, "dump")
            formatter = ffi.gc(out[0], lib.ghostty_formatter_free)
            dump = read_buf(lambda *buffer: lib.ghostty_formatter_format_buf(formatter, *buffer))
            self._may_have_margins = re.search(r"\x1b\[\d+;\d+[rs]", dump) is not None
        return self._may_have_margins
