"""Runs jobs off the event loop when only the newest one's result is wanted."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from textual.widget import Widget

from enclave_tui.sbpl.interruption import Outdated, is_outdated

Result = TypeVar("Result")
_Job = tuple[Callable[[], Any], Callable[[Any], None]]


class LatestJob:
    """Runs one job at a time. A superseded job is stopped, as it would slow typing down."""

    def __init__(self, owner: Widget) -> None:
        self._owner = owner
        self._wanted: _Job | None = None
        self._running = False

    @property
    def busy(self) -> bool:
        return self._wanted is not None

    def submit(self, work: Callable[[], Result], done: Callable[[Result], None]) -> None:
        self._wanted = (work, done)
        self._start()

    def cancel(self) -> None:
        self._wanted = None

    def _start(self) -> None:
        if self._wanted and not self._running:
            self._running = True
            # Not the loop's executor, which quitting would wait for.
            threading.Thread(target=self._run, args=[self._wanted], daemon=True).start()

    def _run(self, job: _Job) -> None:
        is_outdated.set(lambda: self._wanted is not job)
        result = fault = None
        try:
            result = job[0]()
        except (Outdated, Exception) as error:
            fault = error
        self._owner.call_later(self._finish, job, result, fault)

    def _finish(self, job: _Job, result: object, fault: BaseException | None) -> None:
        self._running = False
        if job is not self._wanted:
            self._start()
            return
        self._wanted = None
        if fault:
            # Raising it would end the panel, and with it the command in the pane and the edit.
            self._owner.notify(
                f"Please report this fault: {fault!r}", severity="error", markup=False
            )
        else:
            job[1](result)
