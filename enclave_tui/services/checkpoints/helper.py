"""The process that takes a run's checkpoints, so that the run itself never waits on the disk."""

import os
import select
import time
from contextlib import suppress

from enclave_tui.base.errors import EnclaveError, reason_of
from enclave_tui.base.fast_imports import TYPE_CHECKING, Any
from enclave_tui.base.parallel import processor_seconds
from enclave_tui.base.spelling import fold
from enclave_tui.base.system import SYSTEM
from enclave_tui.checkpoints import gaps
from enclave_tui.checkpoints.store import Store
from enclave_tui.process.channel import receive, send

if TYPE_CHECKING:
    from enclave_tui.checkpoints.watcher import Watcher

# Changes have settled after this long without another.
QUIET_SECONDS = 0.3
# Changes that never settle are saved after this long, and sooner if something was removed.
MAX_WAIT_SECONDS, REMOVAL_WAIT_SECONDS = 10, 1
POLL_SECONDS = 2
# A large file that keeps changing is copied at about this many bytes a second.
_BYTES_PER_SECOND = 10**6
_NEVER = float("inf")


class Helper:
    """Answers "take" and "finish" with "taken", and sends "state" and "notice" by itself."""

    def __init__(self, channel: int, store: Store, run: str, wake: str) -> None:
        """`wake` is the pipe that asks the run's quarantine for a search, if it has one."""
        self._channel, self._store, self._run, self._wake = channel, store, run, wake
        self._watcher: Watcher | None = None
        self._known_gaps: set[str] = set()
        self._state: dict[str, Any] = {}
        self._has_failed = False
        # When the unsaved changes began and were last seen, and how soon we may save by ourselves.
        self._began = self._seen = _NEVER
        self._rested = self._rested_fully = 0.0
        self._to_read = self._read = 0
        self._reported = time.monotonic()

    def run(self, first_run: str | None, label: str, *, on_terminal: bool) -> None:
        """A restarted run names its `first_run`, and goes on counting from that one's start."""
        store = self._store
        store.on_surveyed, store.scanner.on_read = self._on_surveyed, self._on_read
        try:
            with store.lock:
                listed = store.journal.all() if first_run else []
                base = next((c for c in listed if c.run == first_run and c.kind == "start"), None)
                kind = "restart" if base else "start"
                self._last = store.take(kind, label, run=self._run, base=base)
            self._first = base or self._last
            notes = [gaps.serious_gaps(store, self._last, self._known_gaps)]
            notes += [gaps.new_rebuildable(store, self._last)] if on_terminal else []
        except (OSError, EnclaveError) as error:
            send(self._channel, "failed", reason_of(error))
            return
        self._reported, self._described = _NEVER, self._first.root
        self._state = {"first": self._first.id, "latest": self._last.id, "warnings": []}
        self._state |= {"added": 0, "modified": 0, "deleted": 0}
        send(self._channel, "ready", self._state, [note for note in notes if note])
        # A short run is over before watching would pay.
        if not select.select([self._channel], [], [], QUIET_SECONDS)[0]:
            self._prepare()
        while (message := self._next_message())[:1] == ("take",):
            self._prepare(scan=False)
            self._take(*message[1:])
            send(self._channel, "taken")
            self._describe()
        if not message:
            # The run was killed, and its command is being ended.
            time.sleep(QUIET_SECONDS)
            if not os.path.isdir(store.folder):
                return
        # Everything is looked at, since inotify misses writes through other hard links.
        self._take("exit", "", everything=True)
        self._describe()
        self._tidy()
        send(self._channel, "taken")

    def _on_surveyed(self, size: int) -> None:
        self._to_read = size

    def _on_read(self, size: int) -> None:
        if time.monotonic() > self._reported + 0.2:
            self._reported = time.monotonic()
            send(self._channel, "progress", self._read, self._to_read)
        self._read += size

    def _prepare(self, *, scan: bool = True) -> None:
        """Starts watching, at the first call."""
        if self._rested:
            return
        self._rested = time.monotonic()
        if SYSTEM == "linux":
            from enclave_tui.checkpoints.watcher import Watcher

            try:
                self._watcher = Watcher(self._on_arrival)
                self._store.scanner.on_folder = self._watcher.watch
            except OSError:
                pass  # Scanning everything is slower, but sees as much.
        if scan:
            self._store.objects.load()
            self._take("settled", "")
            self._describe()
            self._tidy()

    def _on_arrival(self, names: set[str], has_folders: bool) -> None:
        from enclave_tui.quarantine.rules import first_names

        if self._wake and (has_folders or not first_names().isdisjoint(map(fold, names))):
            # Polling finds it anyway.
            with suppress(OSError):
                pipe = os.open(self._wake, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW)
                try:
                    os.write(pipe, b".")
                finally:
                    os.close(pipe)

    def _tidy(self) -> None:
        try:
            self._store.save_cache()
            self._store.expire(self._last)
        except (OSError, EnclaveError):
            pass  # The next launch is slower, and tries again.

    def _due(self) -> float:
        """Returns when to take a checkpoint unasked."""
        if not self._watcher:
            return max(self._rested + POLL_SECONDS, self._rested_fully)
        if self._watcher.saw_removal:
            due = min(self._seen + QUIET_SECONDS, self._began + REMOVAL_WAIT_SECONDS)
            return max(due, self._rested)
        due = min(self._seen + QUIET_SECONDS, self._began + MAX_WAIT_SECONDS)
        return max(due, self._rested_fully)

    def _next_message(self) -> tuple[Any, ...]:
        while True:
            now, watcher = time.monotonic(), self._watcher
            # Events are read in batches, however fast they come.
            pause = self._seen + 0.05 - now if self._seen < _NEVER else 0
            sources = [watcher.descriptor] if watcher and pause <= 0 else []
            wait = min(self._due() - now, pause if pause > 0 else 3600)
            ready = select.select([self._channel, *sources], [], [], max(wait, 0))[0]
            if self._channel in ready:
                return receive(self._channel)
            if ready and watcher:
                watcher.read()
                self._seen = time.monotonic()
                self._began = min(self._began, self._seen)
            if time.monotonic() >= self._due():
                self._take("settled", "")
                self._describe()

    def _take(self, kind: str, label: str, *, everything: bool = False) -> None:
        store, watcher, started = self._store, self._watcher, processor_seconds()
        dirty = watcher.take_dirty() if watcher and not everything else None
        if everything:
            store.scanner.on_folder = None
        try:
            same = self._last if kind == "settled" else None
            self._last = store.take(
                kind, label, run=self._run, base=self._first, dirty=dirty, unless_as=same
            )
            self._has_failed = False
            if watcher:
                watcher.keep_only(store.scanner.rows)
        except (OSError, EnclaveError) as error:
            if not self._has_failed:
                kept = f"Undo can still go back to checkpoint {self._last.id}"
                send(self._channel, "notice", f"A checkpoint failed: {reason_of(error)}. {kept}.")
            self._has_failed = True
        if watcher and not watcher.is_complete:
            os.close(watcher.descriptor)
            self._watcher = store.scanner.on_folder = None
        self._began = self._seen = _NEVER
        self._rested = time.monotonic() + 10 * (processor_seconds() - started)
        self._rested_fully = self._rested + min(60, 0.5 + store.bytes_read / _BYTES_PER_SECOND)

    def _describe(self) -> None:
        """Tells the run what differs from its first checkpoint."""
        store, first, last = self._store, self._first, self._last
        state = self._state | {"latest": last.id}
        if last.root != self._described and not self._has_failed:
            from enclave_tui.checkpoints import changes

            self._described = last.root
            try:
                found = changes.changes_between(store.objects, store.trees, first.root, last.root)
                summary = changes.summarise(found, changes.own_files(store.trees, first.root))
                state |= summary._asdict() | {"warnings": list(summary.warnings)}
                if note := gaps.serious_gaps(store, last, self._known_gaps):
                    send(self._channel, "notice", note)
            except (OSError, EnclaveError) as error:
                send(self._channel, "notice", f"The changes can't be listed: {reason_of(error)}.")
        store.trees.forget()
        if state != self._state:
            self._state = state
            send(self._channel, "state", state)
