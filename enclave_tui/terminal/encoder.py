"""Encodes keys, mouse events and pastes in the way that the program has asked for."""

from typing import Any, Literal

from enclave_tui.terminal.ghostty import (
    CELL_HEIGHT,
    CELL_WIDTH,
    Terminal,
    constant,
    create,
    ffi,
    handle,
    init_sized,
    lib,
)
from enclave_tui.terminal.keys import ALT, CTRL, SHIFT, SUPER, Keystroke, classic_bytes

MouseAction = Literal["press", "release", "motion"]

_FOCUS_EVENTS, _BRACKETED_PASTE = 1004, 2004
_GHOSTTY_MODIFIERS = {SHIFT: 1, CTRL: 2, ALT: 4, SUPER: 8}
_GHOSTTY_KEYS = {
    " ": "space", "`": "backquote", "\\": "backslash", "[": "bracket_left", "]": "bracket_right",
    ",": "comma", "=": "equal", "-": "minus", ".": "period", "'": "quote", ";": "semicolon",
    "/": "slash", "up": "arrow_up", "down": "arrow_down", "left": "arrow_left",
    "right": "arrow_right", "pageup": "page_up", "pagedown": "page_down",
} | {digit: f"digit_{digit}" for digit in "0123456789"}  # fmt: skip
# No control character may act as a key or close the bracket. C1 is handled apart, as UTF-8.
_NOT_PASTED = bytes([*(code for code in range(0x20) if code not in b"\t\n\r"), 0x7F])


def _modifiers(held: int) -> int:
    return sum(theirs for ours, theirs in _GHOSTTY_MODIFIERS.items() if held & ours)


def _encode(function: Any, encoder: Any, event: Any) -> bytes:
    out, length = ffi.new("char[]", 1024), ffi.new("size_t*")
    failed = function(encoder, event, out, len(out), length)
    return b"" if failed else bytes(ffi.buffer(out, length[0]))


class Encoder:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._keys = create("GhosttyKeyEncoder", "key_encoder")
        self._key = create("GhosttyKeyEvent", "key_event")
        self._mice = create("GhosttyMouseEncoder", "mouse_encoder")
        self._mouse = create("GhosttyMouseEvent", "mouse_event")

    def key(self, stroke: Keystroke) -> bytes:
        lib.ghostty_key_encoder_setopt_from_terminal(self._keys, handle(self._terminal))
        for option, value in (
            (lib.GHOSTTY_KEY_ENCODER_OPT_ALT_ESC_PREFIX, ffi.new("bool*", True)),
            (lib.GHOSTTY_KEY_ENCODER_OPT_MACOS_OPTION_AS_ALT, ffi.new("int*", 1)),
        ):
            lib.ghostty_key_encoder_setopt(self._keys, option, value)
        # Unasked, Ghostty sends Ctrl+[ or Shift+Enter in forms that a shell prints as junk.
        # Both keyboard protocols respell Alt+A, which tells whether either is on.
        is_classic = self._encode_key(Keystroke("a", ALT, "a")) == b"\x1ba"
        if is_classic and (classic := classic_bytes(stroke)) is not None:
            return classic
        # Not every program that turns on modifyOtherKeys can read capital letters in it.
        is_text = stroke.text and stroke.modifiers in (0, SHIFT)
        if is_text and not self._terminal.get("kitty_keyboard_flags", "uint8_t"):
            return stroke.text.encode(errors="replace")
        return self._encode_key(stroke)

    def _encode_key(self, stroke: Keystroke) -> bytes:
        key, modifiers, text = stroke
        name = _GHOSTTY_KEYS.get(key, key if key.isascii() and key.isalnum() else "unidentified")
        code = getattr(lib, f"GHOSTTY_KEY_{name.upper()}", lib.GHOSTTY_KEY_UNIDENTIFIED)
        utf8 = ffi.from_buffer(text.encode(errors="replace"))  # Borrowed until it is encoded.
        spent = modifiers & SHIFT if text and text != key else 0
        lib.ghostty_key_event_set_action(self._key, lib.GHOSTTY_KEY_ACTION_PRESS)
        lib.ghostty_key_event_set_key(self._key, code)
        lib.ghostty_key_event_set_mods(self._key, _modifiers(modifiers))
        lib.ghostty_key_event_set_consumed_mods(self._key, _modifiers(spent))
        lib.ghostty_key_event_set_utf8(self._key, utf8, len(utf8))
        lib.ghostty_key_event_set_unshifted_codepoint(self._key, ord(key) if len(key) == 1 else 0)
        return _encode(lib.ghostty_key_encoder_encode, self._keys, self._key)

    def mouse(self, action: MouseAction, button: int, x: int, y: int, modifiers: int) -> bytes:
        """Encode a mouse event. Buttons are X11's: 0 none, 1 left, 2 middle, 3 right, 4-7 wheel."""
        columns, rows = self._terminal.size
        size = init_sized("GhosttyMouseEncoderSize")
        size.cell_width, size.cell_height = CELL_WIDTH, CELL_HEIGHT
        size.screen_width, size.screen_height = columns * CELL_WIDTH, rows * CELL_HEIGHT
        lib.ghostty_mouse_encoder_setopt_from_terminal(self._mice, handle(self._terminal))
        lib.ghostty_mouse_encoder_setopt(self._mice, lib.GHOSTTY_MOUSE_ENCODER_OPT_SIZE, size)
        lib.ghostty_mouse_event_set_action(self._mouse, constant(f"mouse_action_{action}"))
        if button:
            lib.ghostty_mouse_event_set_button(self._mouse, {2: 3, 3: 2}.get(button, button))
        else:
            lib.ghostty_mouse_event_clear_button(self._mouse)
        lib.ghostty_mouse_event_set_mods(self._mouse, _modifiers(modifiers))
        lib.ghostty_mouse_event_set_position(self._mouse, (x * CELL_WIDTH, y * CELL_HEIGHT))
        return _encode(lib.ghostty_mouse_encoder_encode, self._mice, self._mouse)

    def paste(self, text: str) -> bytes:
        text = text.replace("\x9b", "").replace("\r\n", "\r").replace("\n", "\r")
        data = text.encode(errors="replace").translate(None, _NOT_PASTED)
        return b"\x1b[200~%b\x1b[201~" % data if self._terminal.mode(_BRACKETED_PASTE) else data

    def focus(self, gained: bool) -> bytes:
        if not self._terminal.mode(_FOCUS_EVENTS):
            return b""
        return b"\x1b[I" if gained else b"\x1b[O"
