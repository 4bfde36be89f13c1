"""The process that checks a run's writable folders. It outlives a run that is killed.

From the run:  ("check",), ("adopt", places) or ("finish",)
To the run:    ("set aside", item, notice), ("checked",) or ("failed", problem)
A write to the pipe `wake` asks for a search: by our `git` on macOS, by the checkpoints on Linux.
"""

import fcntl
import os
import select
import stat
import time
from contextlib import suppress
from functools import cache
from itertools import islice

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import TYPE_CHECKING, Any
from enclave_tui.base.parallel import processor_seconds
from enclave_tui.base.system import SYSTEM
from enclave_tui.process.channel import receive, send
from enclave_tui.quarantine.carrying import Carrier
from enclave_tui.quarantine.inspector import Inspector, SetAside
from enclave_tui.quarantine.scope import Places, Scope
from enclave_tui.quarantine.stand_ins import StandIn

if TYPE_CHECKING:
    from enclave_tui.checkpoints.baseline import Baseline
    from enclave_tui.services.quarantine.tree_watch import TreeWatch

_POLL_SECONDS = 0.5
_SETTLE_SECONDS = 0.03
# After a pass, we rest for this many times as long as it took: when woken, and when not.
_BUSY_REST, _IDLE_REST = 8, 50
_MAX_WATCHES = 1000
# After this long with no event we watch everything and stop searching. If that fails, the wait
# doubles, up to the second figure.
_QUIET_SECONDS, _MAX_QUIET_SECONDS = 0.9, 60
# A killed run's processes take a moment to go.
_AFTER_A_KILL_SECONDS = (0.02, 0.2)


def watch(channel: int, workspace: str, scope: Scope, stand_ins: list[StandIn], wake: str) -> None:
    try:
        inspector = Inspector(workspace, scope)
        inspector.at_start = lambda path: _baseline(workspace, scope.run).content(path)
        _Watcher(channel, inspector, Carrier(stand_ins, inspector.store, scope.run), wake).serve()
    except (EnclaveError, OSError) as error:
        send(channel, "failed", str(error))


@cache
def _baseline(workspace: str, run: str) -> "Baseline":
    from enclave_tui.checkpoints.baseline import Baseline

    return Baseline(workspace, run)


class _Watcher:
    def __init__(self, channel: int, inspector: Inspector, carrier: Carrier, wake: str) -> None:
        self._channel, self._inspector, self._carrier = channel, inspector, carrier
        inspector.live.keep_alive(inspector.scope.run)
        self._searched_at = self._search_cost = self._quiet_until = 0.0
        if inspector.survey.is_large:
            # Then a short command waits for one search at its end, and not for two.
            self._searched_at = time.monotonic()
        self._changed = False
        self._run_folder = locations.run_folder(inspector.scope.run)
        self._inotify = None
        self._tree: TreeWatch | None = None
        self._quiet_since, self._quiet_seconds = time.monotonic(), _QUIET_SECONDS
        self._wake: list[int] = []
        # `select` reports an exception on this when a mount comes or goes, which no watch tells.
        self._mounts: list[int] = []
        with suppress(OSError):
            if SYSTEM == "linux":
                os.mkfifo(wake, 0o600)
            pipe = os.open(wake, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW)
            self._wake += [pipe] if stat.S_ISFIFO(os.fstat(pipe).st_mode) else []
        if SYSTEM == "linux":
            from enclave_tui.sandbox.linux.inotify import Inotify

            self._mounts.append(os.open("/proc/self/mountinfo", os.O_RDONLY))
            try:
                self._inotify = Inotify()
            except EnclaveError:
                pass  # Then polling finds everything, as it does on macOS.

    def serve(self) -> None:
        inspector = self._inspector
        # The tops come first, before the command can have changed them.
        self._check(search=False)
        while True:
            match self._wait():
                case None if time.monotonic() >= self._next_search():
                    began = time.time_ns()
                    self._check()
                    self._watch_if_quiet(began)
                case None:
                    self._check(search=False)
                case ("check",):
                    self._check(strict=True)
                    send(self._channel, "checked")
                case ("adopt", places):
                    inspector.adopt(Places(*places))
                    self._changed = True
                case ("finish",):
                    break
                case _:
                    self._keep_copies()
                    for seconds in _AFTER_A_KILL_SECONDS:
                        inspector.check(strict=True)
                        time.sleep(seconds)
                    break
        self._read_events()
        self._report(self._carrier.finish())
        self._report(inspector.finish())
        # Closed first, because exiting with watches takes the kernel many milliseconds.
        send(self._channel, "checked")
        os.close(self._channel)

    def _keep_copies(self) -> None:
        """Locks a killed run's folder, or the next launch would remove git's copies unread."""
        with suppress(OSError):
            fcntl.flock(os.open(self._run_folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._report(self._carrier.carry(strict=True))

    def _next_search(self) -> float:
        if self._changed and self._search_cost:
            return self._searched_at + _BUSY_REST * self._search_cost
        return self._searched_at + max(_POLL_SECONDS, _IDLE_REST * self._search_cost)

    def _wait(self) -> "tuple[Any, ...] | None":
        """Returns the run's next message, or None when it is time for a pass."""
        sources = [
            self._channel,
            *self._wake,
            *([self._inotify.descriptor] if self._inotify else []),
        ]
        if self._tree and self._tree.is_on:
            self._sleep(self._tree, sources)
        due = self._next_search()
        if self._inspector.unsettled or self._carrier.is_unsettled:
            due = min(due, time.monotonic() + _SETTLE_SECONDS)
        readable = select.select(sources, [], [], max(0, due - time.monotonic()))[0]
        if readable and self._channel not in readable:
            pause = max(_SETTLE_SECONDS, self._quiet_until - time.monotonic())
            readable = select.select([self._channel], [], [], pause)[0]
        return receive(self._channel) if readable else None

    def _watch_if_quiet(self, searched: int) -> None:
        """Puts watches in the place of the searches, if the one that began then is still right."""
        inspector, now = self._inspector, time.monotonic()
        is_settled = not (inspector.unsettled or self._carrier.is_unsettled)
        if self._inotify and is_settled and now >= self._quiet_since + self._quiet_seconds:
            from enclave_tui.services.quarantine.tree_watch import TreeWatch

            self._tree = TreeWatch(self._inotify)
            inspector.finder.folders |= self._carrier.folders
            if self._tree.start(inspector.finder, inspector.places, searched):
                self._quiet_seconds = _QUIET_SECONDS
            else:
                self._quiet_since = now
                self._quiet_seconds = min(2 * self._quiet_seconds, _MAX_QUIET_SECONDS)

    def _sleep(self, tree: "TreeWatch", sources: list[int]) -> None:
        """Returns at the first change or message."""
        while True:
            readable, _, remounted = select.select(sources, [], self._mounts)
            if remounted:
                self._note_change()
            if self._channel in readable:
                break
            self._read_events()
            if self._changed or tree.has_a_writer():
                break
            # Files were only read, which may go on without a pause.
            time.sleep(_SETTLE_SECONDS)
        self._quiet_since = time.monotonic()
        tree.stop()

    def _read_events(self) -> None:
        for pipe in self._wake:
            with suppress(BlockingIOError):
                os.read(pipe, 1 << 16)
                self._note_change()
        inotify = self._inotify
        # A flood of events must not keep us from the pass that they call for.
        for _ in range(50):
            if not inotify or not select.select([inotify.descriptor], [], [], 0)[0]:
                return
            changes = inotify.read()
            if not (changes and changes.only_opened):
                self._note_change()
            if changes:
                # An editor on the host may save by first renaming the file to a backup's name.
                saved = {old for old, new in changes.renamed if new.startswith(old)}
                self._inspector.release(set(changes.gone) - saved)

    def _note_change(self) -> None:
        self._changed, self._quiet_since = True, time.monotonic()

    def _check(self, *, search: bool = True, strict: bool = False) -> None:
        inspector = self._inspector
        self._read_events()
        started = processor_seconds()
        self._report(self._carrier.carry(strict=strict))
        self._report(inspector.check(search=search, strict=strict))
        cost, now = processor_seconds() - started, time.monotonic()
        if search:
            self._searched_at, self._search_cost, self._changed = now, min(cost, 0.2), False
        else:
            self._quiet_until = now + min(_BUSY_REST * cost, _POLL_SECONDS)
        if self._inotify:
            folders = {*inspector.finder.folders, *map(os.path.dirname, inspector.guarded)}
            folders |= self._carrier.folders
            for folder in islice(sorted(folders, key=len), _MAX_WATCHES):
                try:
                    self._inotify.watch(folder, writes=True)
                except EnclaveError:
                    break  # Polling finds the rest.

    def _report(self, results: list[SetAside]) -> None:
        for each in results:
            send(self._channel, "set aside", *each)
