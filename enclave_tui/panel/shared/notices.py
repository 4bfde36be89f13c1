"""Shows errors, and the warnings of runs, as toasts."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from textual.app import App
from textual.notifications import SeverityLevel

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible, visible_lines
from enclave_tui.protocol import control_client as control

# A sandbox can cause notices at will, and toasts must not bury the screen.
_MAX_TOASTS, TOAST_SECONDS = 3, 10


def report(
    app: App[Any], error: Exception, title: str = "", severity: SeverityLevel = "error"
) -> None:
    app.notify(visible_lines(str(error)), title=title, severity=severity, markup=False)


@contextmanager
def reporting(app: App[Any]) -> Iterator[None]:
    """Show an EnclaveError or OSError from the block as a toast, and go on after the block."""
    try:
        yield
    except (EnclaveError, OSError) as error:
        report(app, error)


class Toasts:
    """Shows runs' warnings, holding them back while they would cover something to allow."""

    def __init__(self, app: App[Any], must_wait: Callable[[], bool]) -> None:
        self._app, self._must_wait = app, must_wait
        self._shown: deque[tuple[float, str]] = deque(maxlen=_MAX_TOASTS)
        self._due: deque[str] = deque(maxlen=_MAX_TOASTS)

    def follow(self, event: control.Event) -> None:
        match event:
            case control.Refused(reason):
                self._due.append(f"Requests can't reach this panel. {reason}")
            case control.Logged(_, entry) if entry.event == "notice":
                self._due.append(f"{entry.summary} {entry.detail}")
        self.update()

    def add(self, texts: list[str]) -> None:
        self._due.extend(texts)
        self.update()

    def drop(self) -> None:
        """Forget the waiting warnings, which the user has seen elsewhere."""
        self._due.clear()

    def update(self) -> None:
        now, must_wait = time.monotonic(), self._must_wait()
        while self._shown and now - self._shown[0][0] >= TOAST_SECONDS:
            self._shown.popleft()
        if must_wait and self._shown:
            self._due.extend(text for _, text in self._shown)
            self._shown.clear()
            # After a toast that is still on its way.
            self._app.call_later(self._app.clear_notifications)
        while self._due and not must_wait and len(self._shown) < _MAX_TOASTS:
            text = self._due.popleft()
            self._shown.append((now, text))
            shown = visible(text[:400])
            self._app.notify(shown, severity="warning", timeout=TOAST_SECONDS, markup=False)
