"""Works out whether a pane's program is working, idle or waiting, and notifies with no panel."""

import asyncio
import math
import time
from typing import Any

from enclave_tui.protocol.status import (
    MAX_SOURCES,
    NOTIFY_SECONDS,
    SETTLE_SECONDS,
    State,
    Status,
    is_news,
    notification,
)
from enclave_tui.run.services import Service, Services
from enclave_tui.services.desktop import notify_desktop

_MOST_URGENT_FIRST = ("waiting", "working", "idle")
# A sandbox can change its state without end.
_PUBLISH_SECONDS = 0.1


class Signs:
    """Merges what the hooks, the title, the progress bar and the program's own reports say."""

    def __init__(self) -> None:
        self._reports: dict[str, Status] = {}
        self._inferred = Status()
        self._source = ""
        self._title: State = ""

    @property
    def status(self) -> Status:
        """Returns the program's own report of its status, or else the latest of the other signs."""
        reports = sorted(self._reports.values(), key=lambda s: _MOST_URGENT_FIRST.index(s.state))
        return reports[0] if reports else self._inferred

    def note(self, source: str, status: Status) -> None:
        if source.startswith("report"):
            self._note_report(source, status)
            return
        if source == "title":
            before, self._title = self._title, status.state
            if before == status.state:
                return
            if not status.state:
                # Codex's idle title has no sign. After another's idle sign, the agent has left.
                status = Status("" if before == "idle" else "idle")
        # A spinner stops at a question too, and only the hook can tell that from a turn's end.
        is_asking = (self._source, self._inferred.state) == ("hook", "waiting")
        if source == "answer":
            if is_asking:
                self._inferred, self._source = status, source
        elif not (is_asking and source != "hook" and status.state == "idle"):
            self._inferred, self._source = status, source

    def _note_report(self, source: str, status: Status) -> None:
        if not status.state:
            kept = (s for s in self._reports if not f"{s}/".startswith(f"{source}/"))
            self._reports = {s: self._reports[s] for s in kept}
            self._inferred = Status()
        elif source in self._reports or len(self._reports) < MAX_SOURCES:
            self._reports[source] = status


class PaneStatus(Service):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._signs = Signs()
        self._status = Status()
        self._is_due = False
        self._published_at = self._notified_at = -math.inf
        self._notice: asyncio.TimerHandle | None = None

    async def control(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"op": "status.seen", "signs": [*signs]}:
                for source, status in signs:
                    self._note(source, Status(*status))
                return {}
            case {"op": "status.notify", "status": [state, str(text)]}:
                notify_desktop(self.run.policy, notification(self.run.info, Status(state, text)))
                return {}
        return await super().control(message)

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"query": "status.is", "state": "working" | "idle" | "waiting" as state}:
                self._note("hook", Status(state))
                return {}
        return await super().query(message)

    def snapshot(self) -> Status | None:
        return self._status if self._status.state else None

    def _note(self, source: str, status: Status) -> None:
        # Outside a pane, nobody reads the sequences that correct what hooks miss.
        if self.run.pane:
            self._signs.note(source, status)
            if not self._is_due:
                self._is_due = True
                wait = self._published_at + _PUBLISH_SECONDS - time.monotonic()
                asyncio.get_running_loop().call_later(wait, self._publish)

    def _publish(self) -> None:
        before, self._status, self._is_due = self._status, self._signs.status, False
        if before == self._status:
            return
        self._published_at = time.monotonic()
        self.update(self._status)
        if self._notice and before.state != self._status.state:
            self._notice.cancel()
        if is_news(before.state, self._status.state):
            self._notice = self._notify_soon(None)

    def on_asked(self, summary: str) -> None:
        self._notify_soon(Status("waiting", summary))

    def _notify_soon(self, request: Status | None) -> asyncio.TimerHandle:
        wait = max(SETTLE_SECONDS, self._notified_at + NOTIFY_SECONDS - time.monotonic())
        return asyncio.get_running_loop().call_later(wait, self._notify, request)

    def _notify(self, request: Status | None) -> None:
        """Notify the desktop, unless a panel is there, which knows what is in sight."""
        is_wanted = self.run.policy.settings["panel.notify"] in ("auto", "desktop")
        is_current = not request or self.queue.requests
        has_paused = time.monotonic() - self._notified_at >= NOTIFY_SECONDS - 0.1
        if is_wanted and is_current and has_paused and not self.queue.watchers:
            self._notified_at = time.monotonic()
            notify_desktop(self.run.policy, notification(self.run.info, request or self._status))
