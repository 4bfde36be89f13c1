"""Turns keys, pastes, the mouse and the focus into a command's input."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual import events

from enclave_tui.base.errors import EnclaveError
from enclave_tui.widgets.keys import PANEL_KEY
from enclave_tui.widgets.terminal_keys import FaithfulParser, keystroke
from enclave_tui.widgets.terminal_mouse import Mouse
from enclave_tui.widgets.terminal_view import TerminalView

if TYPE_CHECKING:
    from enclave_tui.terminal.emulator import Emulator

    # Input is encoded only as it is sent, since the program's modes decide how.
    Encode = Callable[[Emulator], bytes]

MAX_PASTE_CHARACTERS = 8_000_000
_PAGE_KEYS = {"shift+pageup": -1, "shift+pagedown": 1}

FaithfulParser.install()


class TerminalInput(TerminalView, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        # Gives the function that saves the clipboard's image, if the command is to get images.
        self.image_saver: Callable[[], Callable[[], str] | None] = lambda: None
        self._takes_input = False
        self._mouse: Mouse | None = None
        self._typed_ahead: list[Encode] = []
        self._after_paste: list[Encode] | None = None

    def _send(self, data: bytes) -> None:
        raise NotImplementedError

    def _start_input(self, emulator: Emulator) -> None:
        """Send what was typed while the screen was on its way, and from now on all at once."""
        self._takes_input = True
        self._mouse = Mouse(self, emulator, self._send, self._request_frame)
        self._send(emulator.encoder.focus(self.has_focus))
        for encode in self._typed_ahead:
            self._send(encode(emulator))
        self._typed_ahead.clear()

    def _forget_input(self) -> None:
        if self._mouse:
            self._mouse.end_drag()
        self._takes_input, self._mouse, self._after_paste = False, None, None
        self._typed_ahead.clear()

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return self.running and key != PANEL_KEY

    def on_key(self, event: events.Key) -> None:
        emulator = self._emulator
        if event.key in _PAGE_KEYS and emulator and not emulator.is_full_screen:
            emulator.scroll(_PAGE_KEYS[event.key] * max(1, self._grid.height - 1))
            self._request_frame()
        elif not self.check_consume_key(event.key, event.character):
            return
        elif stroke := keystroke(event):
            send = self._paste_image_or if event.key == "ctrl+v" else self._type
            send(lambda emulator: emulator.encoder.key(stroke))
        event.stop().prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        if not self.running:
            return
        event.stop()
        if len(event.text) > MAX_PASTE_CHARACTERS:
            self.notify(
                f"Nothing was pasted: the limit is {MAX_PASTE_CHARACTERS:,} characters. "
                "Save the text to a file instead.",
                severity="error",
            )
        else:
            # With only an image on the clipboard, some terminals paste nothing.
            send = self._type if event.text else self._paste_image_or
            send(lambda emulator: emulator.encoder.paste(event.text))

    def _paste_image_or(self, encode: Encode) -> None:
        """Paste the path of the clipboard's image, or else type as usual. Later keys wait."""
        save = self.image_saver()
        if not save or self._after_paste is not None:
            self._type(encode)
            return
        waiting = self._after_paste = [encode]

        async def paste() -> None:
            try:
                if path := await asyncio.to_thread(save):
                    waiting[0] = lambda emulator: emulator.encoder.paste(path)
            except (EnclaveError, OSError) as error:
                self.notify(f"No image was pasted. {error}", severity="error", markup=False)
            if waiting is self._after_paste:
                self._after_paste = None
                for each in waiting:
                    self._type(each)

        self.run_worker(paste(), group="paste")

    def _type(self, encode: Encode) -> None:
        if self._after_paste is not None:
            self._after_paste.append(encode)
        elif not ((emulator := self._emulator) and self._takes_input):
            self._typed_ahead.append(encode)
        elif data := encode(emulator):
            self._send(data)
            if emulator.selection.clear() | bool(self._position_label):
                self._request_frame()
            emulator.scroll_to_bottom()

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        if self._emulator and self._takes_input:
            self._send(self._emulator.encoder.focus(has_focus))
            self._place_input_method()

    def _use_mouse(self, event: events.MouseEvent) -> None:
        if self._mouse:
            event.stop()
            self._mouse.handle(event, self.running)

    on_mouse_down = on_mouse_up = on_mouse_move = _use_mouse
    on_mouse_scroll_up = on_mouse_scroll_down = _use_mouse
    on_mouse_scroll_left = on_mouse_scroll_right = _use_mouse
