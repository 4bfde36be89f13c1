"""A terminal emulator for untrusted output, on Ghostty's VT core."""

import marshal
import math
import time
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from enclave_tui.terminal.cells import Colours
from enclave_tui.terminal.display import Display
from enclave_tui.terminal.encoder import Encoder
from enclave_tui.terminal.escape_filter import MAX_SEQUENCE_BYTES
from enclave_tui.terminal.feeder import GRAPHEME_CLUSTERS, Feeder
from enclave_tui.terminal.ghostty import (
    CELL_HEIGHT,
    CELL_WIDTH,
    Terminal,
    decode_snapshot,
    encode_snapshot,
    ffi,
    handle,
    lib,
    scroll_viewport,
    set_mode,
    set_option,
)
from enclave_tui.terminal.selection import TextSelection
from enclave_tui.terminal.status import StatusReader

SCROLLBACK_BYTES = 32 << 20
HOLD_SECONDS = 1.0
"""How long a program may hold back a frame with synchronized output."""

_ALTERNATE_SCROLL, _SYNCHRONIZED_OUTPUT, _SCHEME_REPORTS = 1007, 2026, 2031
_NAME = ffi.new("uint8_t[]", b"enclave-tui")


def _usable(columns: int, rows: int) -> tuple[int, int]:
    # Ghostty can crash when it wraps a wide grapheme on a grid of one row.
    return max(columns, 2), max(rows, 2)


class UnreadableSnapshot(Exception):
    """A snapshot was taken by a release of Ghostty with another format."""


def without_scrollback(snapshot: bytes) -> bytes:
    """Return a snapshot of little more than the screen, which is quick to send and to load."""
    state, *rest = marshal.loads(snapshot)
    terminal = decode_snapshot(state, scrollback=False)
    state = encode_snapshot(terminal) if terminal else b""
    return state and marshal.dumps((state, *rest))


class Emulator:
    def __init__(
        self, columns: int, rows: int, reply: Callable[[bytes], None], snapshot: bytes = b""
    ) -> None:
        self._size = _usable(columns, rows)
        state, unfinished, dark = marshal.loads(snapshot) if snapshot else (b"", b"", True)
        terminal = decode_snapshot(state) if state else Terminal(*self._size)
        if terminal is None:
            raise UnreadableSnapshot
        self._terminal = terminal
        self._reply = reply
        self._dark: bool = dark
        self._rang = False
        self._held_since: float | None = None
        self._feeder = Feeder(terminal, unfinished)
        self.feed = self._feeder.feed
        self.status = StatusReader(reply)
        self._feeder.on_command = self.status.read
        self.display = Display(terminal)
        self.encoder = Encoder(terminal)
        self.selection = TextSelection(terminal)

        # A limit in lines slows plain output fivefold.
        set_option(terminal, "scrollback_max_lines", ffi.NULL)
        set_option(terminal, "scrollback_max_bytes", ffi.new("size_t*", SCROLLBACK_BYTES))
        # An image can name a file, so images are off here as well as in the escape filter.
        set_option(terminal, "kitty_image_storage_limit", ffi.new("uint64_t*", 0))
        set_option(terminal, "continuation_max_bytes", ffi.new("size_t*", 2 * MAX_SEQUENCE_BYTES))
        if snapshot:
            self.resize(columns, rows)
        else:
            set_mode(terminal, GRAPHEME_CLUSTERS, True, option="mode_default")
        self._callbacks = []
        for name, ctype, method in (
            ("bell", "Bell", Emulator._on_bell),
            ("color_scheme", "ColorScheme", Emulator._on_scheme_query),
            ("render_hold", "RenderHold", Emulator._on_hold),
            ("size", "Size", Emulator._on_size_query),
            ("write_pty", "WritePty", Emulator._on_reply),
            ("xtversion", "Xtversion", Emulator._on_name_query),
        ):
            # A cycle would keep the scrollback, whose size the collector can't see, for ages.
            bound = partial(method, weakref.proxy(self))
            callback = ffi.callback(f"GhosttyTerminal{ctype}Fn", bound)
            self._callbacks.append(callback)
            set_option(terminal, name, callback)

    def snapshot(self) -> bytes:
        """Return both screens, the scrollback and the modes, for another emulator to start from."""
        state = encode_snapshot(self._terminal)
        return state and marshal.dumps((state, self._feeder.escape_filter.unfinished, self._dark))

    def update(self, effort: float = math.inf) -> set[int]:
        """Bring `display` up to the last whole frame, and tell which rows changed."""
        if self._held_since is not None and time.monotonic() - self._held_since > HOLD_SECONDS:
            self.release()
        if self._held_since is None:
            self.display.capture()
        return self.display.read(effort)

    @property
    def holding(self) -> bool:
        """Whether the program is in the middle of a synchronized frame."""
        return self._held_since is not None

    def release(self) -> None:
        """Stop waiting for the end of a synchronized frame."""
        set_mode(self._terminal, _SYNCHRONIZED_OUTPUT, False)
        self._held_since = None

    def resize(self, columns: int, rows: int) -> None:
        self._size = _usable(columns, rows)
        self.release()
        self._terminal.resize(*self._size, CELL_WIDTH, CELL_HEIGHT)

    def set_colours(self, colours: Colours) -> None:
        palette = ffi.new("GhosttyColorRgb[256]")
        lib.ghostty_color_palette_default(palette)
        palette[0 : len(colours.ansi)] = colours.ansi
        set_option(self._terminal, "color_palette", palette)
        for name, rgb in (("foreground", colours.foreground), ("background", colours.background)):
            set_option(self._terminal, f"color_{name}", ffi.new("GhosttyColorRgb*", rgb))
        if colours.dark != self._dark and self._terminal.mode(_SCHEME_REPORTS):
            self._reply(b"\x1b[?997;1n" if colours.dark else b"\x1b[?997;2n")
        self._dark = colours.dark

    def take_bell(self) -> bool:
        """Return whether the bell has rung since the last call."""
        rang, self._rang = self._rang, False
        return rang

    @property
    def wants_mouse(self) -> bool:
        return bool(self._terminal.get("mouse_tracking", "bool"))

    @property
    def is_full_screen(self) -> bool:
        """Whether the alternate screen, which has no scrollback, is showing."""
        return bool(self._terminal.get("active_screen", "int"))

    @property
    def wants_wheel_as_arrows(self) -> bool:
        return self.is_full_screen and bool(self._terminal.mode(_ALTERNATE_SCROLL))

    @property
    def scroll_position(self) -> tuple[int, int]:
        """How many rows the view is scrolled back, and how many it could be."""
        bar = ffi.new("GhosttyTerminalScrollbar*")
        lib.ghostty_terminal_get(handle(self._terminal), lib.GHOSTTY_TERMINAL_DATA_SCROLLBAR, bar)
        return bar.total - bar.len - bar.offset, bar.total - bar.len

    def scroll(self, rows: int) -> None:
        """Move the view; a negative count goes back."""
        scroll_viewport(self._terminal, "delta", rows)

    def scroll_to_bottom(self) -> None:
        scroll_viewport(self._terminal, "bottom")

    def clamp(self, x: int, y: int) -> tuple[int, int]:
        """Return the nearest cell of the grid."""
        columns, rows = self._terminal.size
        return max(0, min(x, columns - 1)), max(0, min(y, rows - 1))

    def _on_reply(self, _terminal: Any, _userdata: Any, data: Any, length: int) -> None:
        self._reply(bytes(ffi.buffer(data, length)))

    def _on_name_query(self, *_: Any) -> tuple[Any, int]:
        return _NAME, len(_NAME) - 1

    def _on_bell(self, *_: Any) -> None:
        self._rang = True

    def _on_hold(self, _terminal: Any, _userdata: Any, held: bool) -> None:
        if held:
            # The frame before is whole only now: the next may begin in the same read.
            self.display.capture()
        self._held_since = time.monotonic() if held else None

    def _on_scheme_query(self, _terminal: Any, _userdata: Any, out: Any) -> bool:
        out[0] = lib.GHOSTTY_COLOR_SCHEME_DARK if self._dark else lib.GHOSTTY_COLOR_SCHEME_LIGHT
        return True

    def _on_size_query(self, _terminal: Any, _userdata: Any, out: Any) -> bool:
        out.columns, out.rows = self._size
        out.cell_width, out.cell_height = CELL_WIDTH, CELL_HEIGHT
        return True
