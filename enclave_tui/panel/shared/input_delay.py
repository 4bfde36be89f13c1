"""Keeps a key that was meant for something else from answering a request."""

from time import monotonic

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from enclave_tui.widgets.textual_internals import UnskippedTimers

# Longer than the pause before a held key starts to repeat, which is 0.66 s on X11.
INPUT_DELAY_SECONDS = 0.7
REPEAT_SECONDS = 0.25
# These lead up to an answer. After any other character, a quick `a` is part of a word.
_LEADING_KEYS = frozenset("1jkw!")
TOO_SOON = "Key ignored: too soon. Press it again"


class KeyDropped(Message):
    """A guard has dropped a key, and the user must hear of it."""

    def __init__(self, reason: str = TOO_SOON) -> None:
        super().__init__()
        self.reason = reason


class Answered(Message):
    """A key has answered a request or allowed a row."""


class LastInput:
    """Records when the current key or click was made, as a busy app handles it later."""

    def __init__(self) -> None:
        self.time = 0.0
        # Whether it is a held key, a double click or the middle of a word.
        self.is_run_on = False
        self._name = ""
        self._in_word = False

    def note(self, event: events.Key | events.MouseDown) -> None:
        name = event.key if isinstance(event, events.Key) else "click"
        soon = 0 <= event.time - self.time < REPEAT_SECONDS
        self.is_run_on = soon and (name == self._name or self._in_word)
        printable = isinstance(event, events.Key) and event.is_printable
        self._in_word = printable and name not in _LEADING_KEYS
        self._name, self.time = name, event.time


class InputDelay:
    """Accepts input only once a request has been on the screen for a moment."""

    def __init__(self, last_input: LastInput) -> None:
        self._input = last_input
        self._painted_at: float | None = None

    def reset(self) -> None:
        self._painted_at = None

    def note_painted(self) -> bool:
        """Record a paint, and return whether it is the one that starts the delay."""
        if self._painted_at is not None:
            return False
        self._painted_at = monotonic()
        return True

    @property
    def has_passed(self) -> bool:
        return self._has_passed_at(monotonic())

    def accepts_input(self) -> bool:
        return self._has_passed_at(self._input.time) and not self._input.is_run_on

    def _has_passed_at(self, time: float) -> bool:
        return self._painted_at is not None and time - self._painted_at >= INPUT_DELAY_SECONDS


class DelayedInput(UnskippedTimers, Widget, can_focus=True):
    """Shows something that a key allows. The wait starts again whenever it was out of sight."""

    ALLOW_SELECT = False

    def __init__(self, last_input: LastInput) -> None:
        super().__init__()
        self.auto_links = False
        self.last_input = last_input
        self.input_delay = InputDelay(last_input)

    def takes_input(self) -> bool:
        raise NotImplementedError

    def fit(self, width: int, height: int) -> None:
        """Set the room that the widget's text may take."""

    def redraw(self) -> None:
        self.refresh()

    def restart_delay(self) -> None:
        self.input_delay.reset()
        self.redraw()

    def accepts_input(self) -> bool:
        """Tell whether the key that is being handled may act, and report one that is too soon."""
        if not (self.takes_input() and self.screen.is_active):
            return False
        is_accepted = self.input_delay.accepts_input()
        if is_accepted:
            self.app.post_message(Answered())
        else:
            self.post_message(KeyDropped())
        return is_accepted

    def on_mount(self) -> None:
        self.app.screen_change_signal.subscribe(
            self, lambda _: self.restart_delay(), immediate=True
        )

    def on_hide(self) -> None:
        self.input_delay.reset()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self.takes_input() and self.screen.is_active and self.input_delay.note_painted():
            self.set_timer(INPUT_DELAY_SECONDS + 0.01, self.redraw)
        return super().render_lines(crop)
