"""Text selected with the mouse. It sticks to its text through scrolling and reflow."""

from typing import Any, Literal

from enclave_tui.terminal.cells import without_controls
from enclave_tui.terminal.ghostty import (
    Terminal,
    ffi,
    handle,
    init_sized,
    lib,
    read_buf,
    set_option,
    track,
)

Unit = Literal["cell", "word", "line"]

# Not the colon, so that a URL or file:line is one word.
_WORD_BOUNDARIES = ffi.new("uint32_t[]", [ord(character) for character in "\0 \t'\"`│|;,()[]{}<>"])


class TextSelection:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._anchor: Any = None
        self._unit: Unit = "cell"

    def begin(self, x: int, y: int, unit: Unit) -> None:
        """Anchor at a visible cell. A word or line is selected at once, a cell once dragged."""
        self.clear()
        self._anchor, self._unit = track(self._terminal, x, y), unit
        if unit != "cell":
            self.extend(x, y)

    def extend(self, x: int, y: int) -> None:
        anchor = init_sized("GhosttyGridRef")
        if self._anchor is None or lib.ghostty_tracked_grid_ref_snapshot(self._anchor, anchor):
            return
        spans = [self._span(anchor), self._span(self._terminal.ref(x, y, "viewport"))]
        ends = [end for span in spans for end in (span.start, span.end)]
        places = [self._place(end) for end in ends]
        if all(places):  # Not so if the program has switched screens since the anchor was set.
            selection = init_sized("GhosttySelection")
            selection.start = ends[places.index(min(places))]
            selection.end = ends[places.index(max(places))]
            set_option(self._terminal, "selection", selection)

    def clear(self) -> bool:
        """Drop the selection, and tell whether one had been begun."""
        begun, self._anchor = self._anchor is not None, None
        set_option(self._terminal, "selection", ffi.NULL)
        return begun

    def text(self) -> str:
        """Return the selected text, with wrapped lines joined."""
        terminal, selection = handle(self._terminal), init_sized("GhosttySelection")
        if lib.ghostty_terminal_get(terminal, lib.GHOSTTY_TERMINAL_DATA_SELECTION, selection):
            return ""
        options = init_sized("GhosttyTerminalSelectionFormatOptions")
        options.unwrap, options.trim, options.selection = True, True, selection
        text = read_buf(
            lambda *out: lib.ghostty_terminal_selection_format_buf(terminal, options[0], *out)
        )
        return "\n".join(without_controls(line) for line in text.split("\n"))

    def _span(self, cell: Any) -> Any:
        """Return the word or line around a cell, or else the cell alone."""
        span = init_sized("GhosttySelection")
        span.start = span.end = cell[0]
        if self._unit == "word":
            options = init_sized("GhosttyTerminalSelectWordOptions")
            options.ref = cell[0]
            options.boundary_codepoints = _WORD_BOUNDARIES
            options.boundary_codepoints_len = len(_WORD_BOUNDARIES)
            lib.ghostty_terminal_select_word(handle(self._terminal), options, span)
        elif self._unit == "line":
            options = init_sized("GhosttyTerminalSelectLineOptions")
            options.ref = cell[0]
            lib.ghostty_terminal_select_line(handle(self._terminal), options, span)
        return span

    def _place(self, cell: Any) -> tuple[int, ...]:
        """Return a cell's row and column on the active screen, or () if it isn't on it."""
        point = ffi.new("GhosttyPointCoordinate*")
        failed = lib.ghostty_terminal_point_from_grid_ref(
            handle(self._terminal), ffi.addressof(cell), lib.GHOSTTY_POINT_TAG_SCREEN, point
        )
        return () if failed else (point.y, point.x)
