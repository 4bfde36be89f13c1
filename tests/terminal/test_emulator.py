import json
import unicodedata
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from enclave_tui.terminal import display
from enclave_tui.terminal import emulator as emulator_module
from enclave_tui.terminal.cells import CellStyle, Colours, Cursor
from enclave_tui.terminal.emulator import Emulator
from enclave_tui.terminal.ghostty import ffi, lib


class Screen(Emulator):
    def __init__(self, output="", columns=20, rows=4):
        self.replies = bytearray()
        super().__init__(columns, rows, self.replies.extend)
        self.write(output)

    def write(self, output):
        list(self.feed(output.encode()))
        return self.update()

    @property
    def lines(self):
        self.update()
        return [row.text for _, row in sorted(self.display.rows.items())]


def test_the_cell_layout_is_the_librarys():
    bits = json.loads(ffi.string(lib.ghostty_type_json()))["types"]["GhosttyCell"]["bits"]
    layout = {name: (field["lsb"], field["width"]) for name, field in bits.items()}
    assert layout["content_tag"] == (0, 2)
    assert layout["content"] == (display.CONTENT_SHIFT, 24)
    assert layout["style_id"] == (display.STYLE_SHIFT, 16)
    assert layout["wide"] == (display.WIDE_SHIFT, 2)


def test_colours_and_styles():
    screen = Screen("\x1b[1;31ma\x1b[0;3;4;38;5;200mb\x1b[0;7;9;48;2;1;2;3mc\x1b[0;44m\x1b[K")
    assert screen.display.rows[0].runs == [
        ("a", CellStyle(1, bold=True)),
        ("b", CellStyle(200, italic=True, underline=True)),
        ("c", CellStyle(None, (1, 2, 3), inverse=True, strikethrough=True)),
        (" " * 17, CellStyle(None, 4)),
    ]
    screen.write("\r\x1b[48;2;9;8;7m\x1b[K")
    assert screen.display.rows[0].runs == [(" " * 20, CellStyle(None, (9, 8, 7)))]


@pytest.mark.parametrize("text", ["漢", "👩‍👩‍👧", "❤️", "🇩🇪", "👍🏽"])
def test_a_wide_grapheme_takes_two_cells(text):
    screen = Screen(text + "x")
    assert screen.lines[0] == text + "x"
    assert screen.display.cursor.x == 3
    screen.write("\r")
    assert screen.display.cursor == Cursor(0, 0, 2, "block")


TRICKY = "\x7f\x85\x9b\u202e\u2066\u200f\u2028\u200d\ufe0f\u0301\u00ad🏽❤漢क्षa"


@given(st.text(st.sampled_from(TRICKY) | st.characters(codec="utf-8"), max_size=30))
def test_rows_are_harmless_and_as_wide_as_the_grid(text):
    for row in Screen(text, columns=80).display.rows.values():
        assert sum(cell_len(run) for run, _ in row.runs) == 80
        for character in row.text:
            assert unicodedata.category(character) not in ("Cc", "Zl", "Zp")
            assert character not in "\u202e\u2066\u200f"


def test_only_changed_rows_are_reported():
    screen = Screen("one\r\ntwo")
    assert screen.write("!") == {1}
    assert screen.write("") == set()
    assert screen.write("\x1b[4;1H") == {1, 3}


def test_cursor_shape_and_visibility():
    assert Screen("\x1b[6 q").display.cursor.shape == "bar"
    assert Screen("\x1b[4 q").display.cursor.shape == "underline"
    assert Screen("\x1b[?25l").display.cursor is None


def test_erasing_after_a_full_row_keeps_its_last_character():
    screen = Screen("0123456789\x1b[K\r\nlonger\rab\x1b[K\r\n", columns=10)
    assert screen.lines[:2] == ["0123456789", "ab"]


def test_resize_reflows():
    screen = Screen("0123456789abcdefghijKLM")
    screen.resize(30, 3)
    assert screen.lines == ["0123456789abcdefghijKLM", "", ""]
    screen.resize(10, 4)
    assert screen.lines == ["0123456789", "abcdefghij", "KLM", ""]


def test_a_program_cannot_resize_the_grid():
    screen = Screen("\x1b[?40h\x1b[?3h\x1b[8;50;100t")
    assert [len(row.runs[0][0]) for row in screen.display.rows.values()] == [20] * 4


def test_a_pane_of_one_row_survives_a_wrapping_grapheme():
    screen = Screen("\r\n\x1b[?69h\x1b[5;15s홷\u0600ำ奟\u0600\xadक्ष", columns=9, rows=1)
    assert "ष" in screen.lines[-1]


@pytest.mark.parametrize("margins", ["\x1b[2;3r", "\x1b[2;3\0r", "\x1b[?69h\x1b[3;9s"])
@pytest.mark.parametrize("read_size", [1, 7, 4096])
def test_a_grapheme_that_widens_outside_the_margins_does_not_crash(margins, read_size):
    screen = Screen(rows=6)
    output = f"{margins}\x1b[99;99Hक्ष\x1b[2;3H👩‍👩‍👧x".encode()
    for start in range(0, len(output), read_size):
        list(screen.feed(output[start : start + read_size]))
    assert "ष" in screen.lines[5]
    assert screen.display.cursor[:2] == (5, 1)


@pytest.mark.parametrize(
    ("query", "reply"),
    [
        ("ab\x1b[6n", b"\x1b[1;3R"),
        ("\x1b[c", b"\x1b[?62;22c"),
        ("\x1b[18t", b"\x1b[8;4;20t"),
        ("\x1b[>q", b"\x1bP>|enclave-tui\x1b\\"),
        ("\x1b[?u", b"\x1b[?0u"),
        ("\x1b[?2026$p", b"\x1b[?2026;2$y"),
        ("\x1b[?996n", b"\x1b[?997;2n"),
        ("\x1b]11;?\x07", b"\x1b]11;rgb:fafa/fbfb/fcfc\x07"),
        ("\x1b]4;0;?\x07", b"\x1b]4;0;rgb:0404/0505/0606\x07"),
        ("\x1b]2;rm -rf\x07\x1b[21t", b""),  # A title must not come back as input.
    ],
)
def test_queries(query, reply):
    screen = Screen()
    screen.set_colours(Colours((1, 2, 3), (250, 251, 252), ((4, 5, 6),), dark=False))
    screen.write(query)
    assert screen.replies == reply


def test_synchronized_output_shows_whole_frames_only(monkeypatch):
    screen = Screen("\x1b[?2026hone\x1b[?2026l\x1b[?2026h\rtw")
    assert screen.lines[0] == "one"
    screen.write("o\x1b[?2026l")
    assert screen.lines[0] == "two"
    screen.write("\x1b[?2026h\rnever finished")
    assert screen.lines[0] == "two"
    monkeypatch.setattr(emulator_module, "HOLD_SECONDS", -1)
    assert screen.lines[0] == "never finished"


@pytest.mark.parametrize("count", ["65535", "0000065535", "65\x00535", "9" * 50, "65535;1"])
def test_a_repeat_fills_one_row_at_most(count):
    assert Screen(f"x\x1b[{count}b").lines == ["x" * 20, "x", "", ""]
    assert Screen("x\x1b[3by\x1b[b").lines[0] == "xxxxyy"


def test_a_picture_is_read_over_several_frames_from_the_cursors_row():
    screen = Screen()
    list(screen.feed(b"".join(b"\x1b[38;5;%dmx" % n for n in range(79))))
    assert [screen.update(effort=50) for _ in range(4)] == [{3, 0}, {0}, {1}, {2}]
    assert not screen.display.is_behind
    assert screen.display.rows[2].runs[0] == ("x", CellStyle(40))


def test_scrollback_is_bounded(monkeypatch):
    monkeypatch.setattr(emulator_module, "SCROLLBACK_BYTES", 2 << 20)
    screen = Screen("line\r\n" * 200_000, columns=80)
    assert 1000 < screen.scroll_position[1] < 4000


def test_an_emulator_is_freed_without_the_collector():
    screen = Screen("text")
    screen.selection.begin(0, 0, "word")
    terminal = weakref.ref(screen._terminal)
    del screen
    assert terminal() is None


def test_the_view_stays_put_while_output_continues():
    screen = Screen("".join(f"{n}\r\n" for n in range(10)))
    screen.scroll(-5)
    screen.write("more\r\n")
    assert (screen.lines, screen.scroll_position) == (["2", "3", "4", "5"], (6, 8))


def test_selection_by_word_and_line_joins_wrapped_rows():
    screen = Screen("see (https://example.test/a/b) now\r\nnext")
    screen.selection.begin(8, 0, "word")
    assert screen.selection.text() == "https://example.test/a/b"
    screen.selection.extend(1, 0)
    assert screen.selection.text() == "see (https://example.test/a/b"
    screen.selection.begin(0, 1, "line")
    assert screen.selection.text() == "see (https://example.test/a/b) now"
    assert screen.update() == {0, 1}
    assert screen.display.rows[1].selected == range(14)
    screen.selection.clear()
    assert (screen.update(), screen.selection.text()) == ({0, 1}, "")


def test_selection_follows_its_text_into_the_scrollback():
    screen = Screen("first\u202e\r\n")
    screen.selection.begin(0, 0, "cell")
    screen.write("a\r\nb\r\nc\r\nd\r\ne")
    screen.selection.extend(0, 3)
    assert screen.selection.text() == "first\na\nb\nc\nd\ne"


def test_a_drag_survives_a_change_of_screen():
    screen = Screen("text")
    screen.selection.begin(0, 0, "cell")
    screen.write("\x1b[?1049hother")
    screen.selection.extend(3, 0)
    assert screen.selection.text() == ""
