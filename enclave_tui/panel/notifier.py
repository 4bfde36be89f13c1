"""Notifies the user of a request, a question or a finished turn that is out of sight."""

import math
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from textual.timer import Timer

from enclave_tui.protocol import control_client as control
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.status import (
    NOTIFY_SECONDS,
    SETTLE_SECONDS,
    Status,
    is_news,
    notification,
)
from enclave_tui.widgets.textual_internals import write_to_terminal

if TYPE_CHECKING:
    from enclave_tui.panel.app import PanelApp

AWAY_SECONDS = 30
"""After this long with no key, the user may be elsewhere. By default, tmux never says so."""
# These terminals set a variable of their own, and drop the notification sequence.
_SILENT_TERMINALS = ("VTE_VERSION", "KONSOLE_VERSION", "ALACRITTY_WINDOW_ID")


def terminal_sequence(line: str, environment: Mapping[str, str]) -> str:
    # A line that began with a number would be another command.
    sequence = f"\x1b]9;enclave: {line}\a"
    return f"\x1bPtmux;\x1b{sequence}\x1b\\" if "TMUX" in environment else sequence


def _is_silent(environment: Mapping[str, str]) -> bool:
    by_name = environment.get("TERM_PROGRAM") in ("Apple_Terminal", "vscode")
    return by_name or any(name in environment for name in _SILENT_TERMINALS)


class Notifier:
    def __init__(self, app: "PanelApp") -> None:
        self._app = app
        self._opened_at = time.monotonic()
        # These are by run.
        self._known: dict[str, Status] = {}
        self._due: dict[str, Timer] = {}
        self._sent_at: dict[str, float] = {}

    def follow(self, event: control.Event) -> None:
        match event:
            case control.Logged(run, entry) if entry.event == "asked":
                # The log's words have secrets blanked, and a notification may be kept.
                if self._is_away or self._app.active_tab != "run":
                    self._send(run, Status("waiting", entry.summary))
            case control.Updated(run, "status", data):
                self._on_status(run, Status(*data))
            case control.RunDetached(run):
                self._known.pop(run.id, None)
                self._sent_at.pop(run.id, None)
                self._cancel(run)

    def _on_status(self, run: RunInfo, status: Status) -> None:
        before, self._known[run.id] = self._known.get(run.id, Status()), status
        if before.state != status.state:
            self._cancel(run)
        if is_news(before.state, status.state):
            pause = self._sent_at.get(run.id, -math.inf) + NOTIFY_SECONDS - time.monotonic()
            wait = max(SETTLE_SECONDS, pause + 0.05)
            self._due[run.id] = self._app.set_timer(wait, lambda: self._on_settled(run))

    def _cancel(self, run: RunInfo) -> None:
        if timer := self._due.pop(run.id, None):
            timer.stop()

    def _on_settled(self, run: RunInfo) -> None:
        app = self._app
        is_shown = app.active_tab == "run" and app.run_tab.pane.terminal.pid == run.pid
        if (status := self._known.get(run.id)) and (self._is_away or not is_shown):
            self._send(run, status)

    @property
    def _is_away(self) -> bool:
        last_input = max(self._opened_at, self._app.run_tab.last_input.time)
        return not self._app.app_focus or time.monotonic() - last_input > AWAY_SECONDS

    def _send(self, run: RunInfo, status: Status) -> None:
        way, now = self._app.session.settings["panel.notify"], time.monotonic()
        if way == "off" or now - self._sent_at.get(run.id, -math.inf) < NOTIFY_SECONDS:
            return
        self._sent_at[run.id] = now
        self._app.ring()
        if way == "desktop" or (way == "auto" and _is_silent(os.environ)):
            # The run knows which programs its sandbox could have replaced.
            call = control.call_run(run.id, {"op": "status.notify", "status": status})
            self._app.run_worker(call, exit_on_error=False)
        else:
            write_to_terminal(self._app, terminal_sequence(notification(run, status), os.environ))
