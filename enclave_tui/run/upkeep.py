"""Mends what others do to a run: a removed control socket, and helpers that were stopped."""

import os
import sys
import time
from collections.abc import Callable

from enclave_tui.process.forks import continue_helpers
from enclave_tui.protocol import directory
from enclave_tui.protocol.control_watch import CHECK_SECONDS, ControlWatch
from enclave_tui.run.presence import Presence
from enclave_tui.sandbox.backend import Launched

# The command is init's oldest child, but for those that feed it an inherited file.
_OLDEST_CHILDREN = 8


class Upkeep:
    """A check falls due at any signal, as when a helper stops, and when `descriptors` can be read.

    Nothing is watched before the first check, so a short run pays nothing.
    """

    def __init__(self, presence: Presence, launched: Launched, run_id: str) -> None:
        self._presence, self._launched, self._id = presence, launched, run_id
        self._watch = ControlWatch()
        self._children: list[int] = []
        self._due_at: float | None = time.monotonic() + CHECK_SECONDS
        self.on_due: Callable[[], None] = lambda: None

    @property
    def is_due(self) -> bool:
        return self._due_at is not None

    @property
    def seconds_left(self) -> float | None:
        """How long a check that is due may still wait, however busy the run is."""
        return None if self._due_at is None else max(0, self._due_at - time.monotonic())

    @property
    def descriptors(self) -> list[int]:
        return [] if self.is_due else [*self._watch.descriptors, *self._children]

    def fall_due(self) -> None:
        self._due_at = self._due_at or time.monotonic() + CHECK_SECONDS
        self.on_due()

    def check(self) -> bool:
        """Mend what needs it, and watch again. Returns whether the control socket is a new one."""
        sees_the_end = self._watch_command()
        continue_helpers(self._launched.pid, self._launched.init_pid)
        is_new = self._presence.renew()
        is_settled = self._watch.start(directory.run_socket(self._id, os.getpid()))
        self._due_at = None if is_settled and sees_the_end else time.monotonic() + CHECK_SECONDS
        return is_new

    def _watch_command(self) -> bool:
        """Watch for its end, which a stopped init would keep from us. Init is not our child."""
        while self._children:
            os.close(self._children.pop())
        if sys.platform == "linux" and (init := self._launched.init_pid):
            from enclave_tui.process.linux.libc import call

            try:
                with open(f"/proc/{init}/task/{init}/children") as children:
                    for child in children.read(256).split()[:_OLDEST_CHILDREN]:
                        self._children.append(call("pidfd_open", int(child), 0))
            except OSError:
                return False
            return bool(self._children)
        return True
