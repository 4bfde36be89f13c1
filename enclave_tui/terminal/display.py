"""Reads the rows that changed out of Ghostty's render state."""

from itertools import groupby
from typing import Any

from enclave_tui.terminal.cells import (
    MAX_CODEPOINTS_PER_CELL,
    CellStyle,
    Colour,
    Cursor,
    ScreenRow,
    fit,
)
from enclave_tui.terminal.ghostty import Terminal, check, create, ffi, handle, init_sized, lib

# A cell is 64 packed bits, read here directly because a call per cell is too slow.
CONTENT_SHIFT, STYLE_SHIFT, WIDE_SHIFT = 2, 26, 42
_GRAPHEME, _PALETTE_BACKGROUND = 1, 2
_HAS_ONLY_BACKGROUND = 2
_WIDE, _WIDE_TAIL = 1, 2
_STYLE_BITS = 0xFFFF << STYLE_SHIFT
_CONTENT_BITS = (1 << STYLE_SHIFT) - 1
_TEXT_BITS = _CONTENT_BITS | 3 << WIDE_SHIFT

_ASCII = {0: " "} | {code << CONTENT_SHIFT: chr(code) for code in range(0x20, 0x7F)}
_PLAIN = CellStyle()
# A look that is new costs Textual as much as this many runs.
_RUNS_PER_LOOK = 6


def _look_bits(cell: int) -> int:
    return cell & (_CONTENT_BITS if cell & _HAS_ONLY_BACKGROUND else _STYLE_BITS)


def _colour(colour: Any) -> Colour:
    if colour.tag == lib.GHOSTTY_STYLE_COLOR_PALETTE:
        return int(colour.value.palette)
    if colour.tag == lib.GHOSTTY_STYLE_COLOR_RGB:
        rgb = colour.value.rgb
        return (rgb.r, rgb.g, rgb.b)
    return None


class Display:
    """The viewport as of the last `capture`, once `read` has been called."""

    def __init__(self, terminal: Terminal) -> None:
        self.rows: dict[int, ScreenRow] = {}
        self.cursor: Cursor | None = None
        self._terminal = terminal
        self._state = create("GhosttyRenderState", "render_state")
        self._row = create("GhosttyRenderStateRowIterator", "render_state_row_iterator")
        self._row_number = -1
        self._cell = create("GhosttyRenderStateRowCells", "render_state_row_cells")
        self._style = init_sized("GhosttyStyle")
        self._count = ffi.new("uint32_t*")
        self._cursor = init_sized("GhosttyRenderStateCursor")
        self._raw_rows: dict[int, list[int]] = {}
        # Rows that have changed since they were read, the longest ago first.
        self._stale: list[int] = []

    @property
    def is_behind(self) -> bool:
        return bool(self._stale)

    def capture(self) -> None:
        check(lib.ghostty_render_state_update(self._state, handle(self._terminal)), "capture")

    def read(self, effort: float) -> set[int]:
        """Bring `rows` and `cursor` up to date, and tell which rows look different.

        Once `effort`, counted in runs of one look, is spent, rows are left for the next call.
        """
        height = self._get("ROWS", ffi.new("uint16_t*"))[0]
        changed = {y for y in self.rows if y >= height}
        for y in changed:
            del self.rows[y], self._raw_rows[y]
        self._note_dirty_rows(height)
        cursor = self._get("CURSOR", self._cursor)
        if cursor.viewport_has_value:  # What is typed shows first.
            self._stale.sort(key=lambda y: y != cursor.viewport_y)
        looks: set[CellStyle] = set()
        while self._stale and effort > len(looks) * _RUNS_PER_LOOK:
            row = self._read_row(y := self._stale.pop(0))
            effort -= len(row.runs)
            looks.update(look for _, look in row.runs)
            if row != self.rows.get(y):
                self.rows[y] = row
                changed.add(y)
        before, self.cursor = self.cursor, self._read_cursor(cursor)
        if before != self.cursor:
            changed.update(cursor.y for cursor in (before, self.cursor) if cursor)
        return changed

    def _rewind(self) -> None:
        self._get("ROW_ITERATOR", ffi.new("GhosttyRenderStateRowIterator*", self._row))

    def _note_dirty_rows(self, height: int) -> None:
        self._stale = [y for y in self._stale if y < height]
        self._rewind()
        dirty = ffi.new("uint16_t*")
        while lib.ghostty_render_state_row_iterator_next_dirty(self._row, dirty):
            if dirty[0] not in self._stale:
                self._stale.append(dirty[0])
        lib.ghostty_render_state_clean(self._state)
        self._row_number = height

    def _read_row(self, y: int) -> ScreenRow:
        if y < self._row_number:
            self._rewind()
            self._row_number = -1
        for _ in range(y - self._row_number):
            lib.ghostty_render_state_row_iterator_next(self._row)
        self._row_number = y
        view = ffi.new("GhosttyCellsView*")
        self._get_row(lib.GHOSTTY_RENDER_STATE_ROW_DATA_CELLS_RAW, view)
        cells = self._raw_rows[y] = ffi.unpack(view.ptr, view.len)
        return ScreenRow(self._runs(cells), self._selected())

    def _get(self, name: str, out: Any) -> Any:
        key = getattr(lib, f"GHOSTTY_RENDER_STATE_DATA_{name}")
        check(lib.ghostty_render_state_get(self._state, key, out), name)
        return out

    def _get_row(self, key: int, out: Any) -> bool:
        return not lib.ghostty_render_state_row_get(self._row, key, out)

    def _get_cell(self, x: int, key: int, out: Any) -> Any:
        check(lib.ghostty_render_state_row_cells_select(self._cell, x), "cell")
        check(lib.ghostty_render_state_row_cells_get(self._cell, key, out), "cell")
        return out

    def _runs(self, cells: list[int]) -> list[tuple[str, CellStyle]]:
        out = ffi.new("GhosttyRenderStateRowCells*", self._cell)
        self._get_row(lib.GHOSTTY_RENDER_STATE_ROW_DATA_CELLS, out)
        runs = []
        looks = {0: _PLAIN}
        start = 0
        for bits, group in groupby(cells, _look_bits):
            texts = [
                _ASCII.get(cell & _TEXT_BITS) or self._text(x, cell)
                for x, cell in enumerate(group, start)
            ]
            if bits not in looks:
                looks[bits] = self._look(start, bits)
            if text := "".join(texts):
                runs.append((text, looks[bits]))
            start += len(texts)
        return runs

    def _text(self, x: int, cell: int) -> str:
        wide = cell >> WIDE_SHIFT & 3
        if wide == _WIDE_TAIL:
            return ""
        if cell & _HAS_ONLY_BACKGROUND:
            return " "
        if cell & 3 == _GRAPHEME:
            self._get_cell(x, lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_GRAPHEMES_LEN, self._count)
            codes = ffi.new("uint32_t[]", count := self._count[0])
            self._get_cell(x, lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_GRAPHEMES_BUF, codes)
            text = "".join(map(chr, ffi.unpack(codes, min(count, MAX_CODEPOINTS_PER_CELL))))
        else:
            text = chr(cell >> CONTENT_SHIFT & 0x1FFFFF)
        return fit(text, 2 if wide == _WIDE else 1)

    def _look(self, x: int, bits: int) -> CellStyle:
        if bits & _HAS_ONLY_BACKGROUND:
            red, green, blue = (bits >> CONTENT_SHIFT).to_bytes(3, "little")
            return CellStyle(
                background=red if bits & 3 == _PALETTE_BACKGROUND else (red, green, blue)
            )
        style = self._get_cell(x, lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_STYLE, self._style)
        return CellStyle(
            _colour(style.fg_color),
            _colour(style.bg_color),
            style.bold,
            style.faint,
            style.italic,
            bool(style.underline),
            style.inverse,
            style.invisible,
            style.strikethrough,
            style.overline,
        )

    def _selected(self) -> range:
        span = ffi.new("GhosttyRenderStateRowSelection*")
        span.size = ffi.sizeof(span[0])
        if self._get_row(lib.GHOSTTY_RENDER_STATE_ROW_DATA_SELECTION, span):
            return range(span.start_x, span.end_x + 1)
        return range(0)

    def _read_cursor(self, cursor: Any) -> Cursor | None:
        if not (cursor.visible and cursor.viewport_has_value):
            return None
        x, y = cursor.viewport_x, cursor.viewport_y
        wide = self._raw_rows[y][x] >> WIDE_SHIFT & 3
        if wide == _WIDE_TAIL:
            x -= 1
        width = 2 if wide in (_WIDE, _WIDE_TAIL) else 1
        if cursor.visual_style == lib.GHOSTTY_RENDER_STATE_CURSOR_VISUAL_STYLE_BAR:
            return Cursor(x, y, width, "bar")
        if cursor.visual_style == lib.GHOSTTY_RENDER_STATE_CURSOR_VISUAL_STYLE_UNDERLINE:
            return Cursor(x, y, width, "underline")
        return Cursor(x, y, width, "block")
