"""The process that holds a pane's PTY, so that its command outlives the panel.

It never parses output. It hands that to one viewer at a time, and keeps a journal from which the
next can rebuild the screen. While no panel is attached, the viewer is a child of its own.
"""

import math
import os
import select
import signal
import sys
import time
from typing import TYPE_CHECKING, Any

from enclave_tui.base import pinning
from enclave_tui.process.channel import receive, send
from enclave_tui.protocol.control_watch import CHANGED, CHECK_SECONDS
from enclave_tui.terminal.journal import Journal
from enclave_tui.terminal.link import ELSEWHERE, MAX_CREDIT, STALLED, Link
from enclave_tui.terminal.process import PtyProcess
from enclave_tui.terminal.read_ahead import ReadAhead

if TYPE_CHECKING:
    from enclave_tui.terminal.listing import Listing

STALL_SECONDS = 5.0
"""How long a viewer may leave output unread, as behind a dead ssh connection."""
# A new viewer has to load its emulator first.
_FIRST_STALL_SECONDS = 15.0
_SNAPSHOT_SECONDS = 1.0
_MAX_CRASHES, _MAX_CALLERS = 4, 16


def main() -> int:
    channel = int(sys.argv[1])
    if not (message := receive(channel)):
        return 1
    argv, cwd, env, size, grace, pane = message
    wakeups, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    if pane:
        env["ENCLAVE_PANE"] = f"{pane['id']}:{os.getpid()}"
    try:
        process = PtyProcess(argv, cwd=cwd, env=env, size=size)
    except OSError as error:
        send(channel, "failed", error.errno, error.strerror, error.filename)
        return 1
    send(channel, "started", process.pid)
    pinning.hold()
    server = PaneServer(process, Journal(size), wakeups, grace)
    if pane:
        from enclave_tui.terminal.listing import Listing

        server.listing = Listing(pane, process.pid)
    server.serve(Link(channel))
    return 0


class PaneServer:
    def __init__(self, process: PtyProcess, journal: Journal, wakeups: int, grace: float) -> None:
        self._process, self._journal, self._wakeups, self._grace = process, journal, wakeups, grace
        # Without this, nobody could find the pane again, so it ends with its first viewer.
        self.listing: Listing | None = None
        self._viewer: Link | None = None
        self._next_viewer: Link | None = None
        self._callers: list[Link] = []
        # The process of the viewer, if that is our own.
        self._headless = self._crashes = 0
        # How much output the viewer is ready for.
        self._credit = 0
        self._ahead = ReadAhead()
        self._stalls_at = self._hands_over_at = self._kills_at = self._checks_at = math.inf
        self._endings = [signal.SIGTERM, signal.SIGKILL]
        self._stopped_by_user = self._shutting_down = False

    def serve(self, first: Link) -> None:
        self._show_to(first)
        self._checks_at = 0 if self.listing else math.inf
        process = self._process
        while process.status is None or (self._is_attached and self._has_output):
            self._keep_time()
            self._take_turn()
        if self.listing:
            # At a shutdown, the run may be told before we are.
            interrupted = self._shutting_down or process.status == 128 + signal.SIGTERM
            # The first viewer of such a pane is `enclave run --detach`, which shows no screen.
            is_starting = self._viewer is first and self.listing.began_detached
            is_seen = self._next_viewer or (self._is_attached and not is_starting)
            if interrupted or is_seen or self._stopped_by_user:
                self.listing.close(keep_record=interrupted and not self._stopped_by_user)
            else:
                self.listing.close_unseen(process.status)
        if self._next_viewer:
            self._hand_over()
        if self._is_attached and (viewer := self._viewer):
            viewer.send("ended", process.status)
            while viewer.unsent and select.select([], [viewer.descriptor], [], STALL_SECONDS)[1]:
                viewer.flush()
        self._drop_viewer()

    @property
    def _is_attached(self) -> bool:
        return self._viewer is not None and not self._headless

    @property
    def _has_output(self) -> bool:
        return self._process.has_output or bool(self._ahead.data)

    @property
    def _wanted_bytes(self) -> int:
        """With no viewer, the journal takes all."""
        return self._credit if self._viewer else MAX_CREDIT

    def _take_turn(self) -> None:
        process, viewer, listing = self._process, self._viewer, self.listing
        links = [*self._callers, *filter(None, [viewer])]
        reading = [self._wakeups, *(link.descriptor for link in links)]
        reading += [listing.listener.fileno()] if listing and listing.listener else []
        watches = listing.watch.descriptors if listing and self._checks_at == math.inf else []
        room = self._ahead.room(self._wanted_bytes)
        wanted = process.has_output and room > 0
        reading += [process.master] if wanted else []
        writing = [link.descriptor for link in links if link.unsent]
        writing += [process.master] if process.unread else []
        due = min(self._stalls_at, self._hands_over_at, self._kills_at, self._checks_at)
        due = min(due, self._ahead.due(self._wanted_bytes))
        draining = wanted and process.status is not None
        seconds = 0 if draining else min(max(due - time.monotonic(), 0), 3600)
        readable, writable, _ = select.select(reading + watches, writing, [], seconds)
        if process.master in writable:
            process.flush()
        if draining or process.master in readable:
            self._ahead.data += process.read(room)
        if viewer and viewer.descriptor in writable:
            viewer.flush()
        for link in links:
            if link.descriptor in readable and (link is self._viewer or link in self._callers):
                for message in link.receive():
                    if link is self._viewer:
                        self._on_viewer(message)
                    elif link in self._callers:
                        self._on_caller(link, message)
        if listing and listing.listener and listing.listener.fileno() in readable:
            self._accept(listing)
        signals = set(os.read(self._wakeups, 256) if self._wakeups in readable else b"")
        if CHANGED in signals or any(each in readable for each in watches):
            self._checks_at = min(self._checks_at, time.monotonic() + CHECK_SECONDS)
        if signals:
            if signals - {signal.SIGCHLD, CHANGED}:
                self._shutting_down = True
                self._stop()
            process.check()
        if time.monotonic() >= self._ahead.due(self._wanted_bytes):
            self._pass_output()

    def _keep_time(self) -> None:
        now = time.monotonic()
        if now >= self._kills_at:
            number = self._endings.pop(0)
            self._kills_at = now + self._grace / 2 if self._endings else math.inf
            self._process.signal(number)
        if now >= self._hands_over_at:
            self._hand_over()
        if now >= self._stalls_at:
            self._lose_viewer(STALLED)
        if now >= self._checks_at and self.listing:
            self._checks_at = math.inf if self.listing.renew() else now + CHECK_SECONDS

    def _pass_output(self) -> None:
        data = self._ahead.take(self._wanted_bytes)
        self._journal.add(data)
        if self._viewer:
            self._viewer.send("output", self._journal.position, data)
            self._await_viewer(_FIRST_STALL_SECONDS if self._headless else STALL_SECONDS)

    def _await_viewer(self, seconds: float) -> None:
        self._credit = 0
        if self.listing:
            self._stalls_at = time.monotonic() + seconds

    def _stop(self) -> None:
        """Hang up, send SIGTERM after the grace period, and kill after half as long again."""
        self._process.hang_up()
        if self._endings:
            self._kills_at = min(self._kills_at, time.monotonic() + self._grace)

    # Viewers

    def _on_viewer(self, message: tuple[Any, ...]) -> None:
        journal = self._journal
        match message:
            case ("more", position, credit):
                journal.answered = max(journal.answered, position)
                journal.lost = False
                self._credit, self._stalls_at, self._crashes = credit, math.inf, 0
                self._ahead.is_flooding = credit >= MAX_CREDIT
            case ("input", data):
                self._process.write(data)
            case ("reply", data):
                self._process.reply(data)
            case ("resize", size):
                journal.add(size)
                self._process.resize(*size)
            case ("preview", data) if self._next_viewer:
                self._next_viewer.send("preview", data, journal.size)
            case ("snapshot", position, data):
                journal.compact(position, data)
                if self._next_viewer:
                    self._hand_over()
            case ("stop",):
                self._stopped_by_user = True
                self._stop()
            case ():
                self._lose_viewer(STALLED)

    def _accept(self, listing: "Listing") -> None:
        if (descriptor := listing.accept()) is not None:
            self._callers.append(Link(descriptor))
        if len(self._callers) > _MAX_CALLERS:
            self._callers.pop(0).close()

    def _on_caller(self, caller: Link, message: tuple[Any, ...]) -> None:
        self._callers.remove(caller)
        match message:
            case ("attach", take) if take or not (self._is_attached or self._next_viewer):
                if self._next_viewer:
                    _dismiss(self._next_viewer, ELSEWHERE)
                self._next_viewer = caller
                if self._viewer and not self._journal.is_short:
                    self._viewer.send("snapshot")
                    self._hands_over_at = time.monotonic() + _SNAPSHOT_SECONDS
                else:
                    self._hand_over()
            case ("stop",):
                self._on_viewer(message)
                caller.close()
            case _:
                _dismiss(caller, ELSEWHERE)

    def _hand_over(self) -> None:
        viewer, self._next_viewer, self._hands_over_at = self._next_viewer, None, math.inf
        if viewer:
            self._drop_viewer()
            self._show_to(viewer)

    def _show_to(self, viewer: Link) -> None:
        self._viewer = viewer
        for message in self._journal.messages():
            viewer.send(*message)
        self._await_viewer(_FIRST_STALL_SECONDS)

    def _lose_viewer(self, reason: str) -> None:
        if self._headless:
            self._crashes += 1
            self._journal.forget(self._crashes)
        self._drop_viewer(reason)
        if self._next_viewer:
            self._hand_over()
        elif not self.listing:
            self._stop()
        elif self._has_output and self._crashes < _MAX_CRASHES:
            self._start_headless()

    def _start_headless(self) -> None:
        from enclave_tui.process.forks import fork_helper

        def view(channel: int) -> None:
            from enclave_tui.terminal.headless import follow

            follow(channel, self._process.pid)

        try:
            self._headless, channel = fork_helper(view, (0, 1, 2))
        except OSError:
            return  # The journal alone keeps the latest output.
        self._show_to(Link(channel))

    def _drop_viewer(self, reason: str = ELSEWHERE) -> None:
        if self._viewer:
            _dismiss(self._viewer, reason)
        if self._headless:
            os.kill(self._headless, signal.SIGKILL)
            os.waitpid(self._headless, 0)
        self._viewer, self._headless, self._credit, self._stalls_at = None, 0, 0, math.inf


def _dismiss(link: Link, reason: str) -> None:
    link.send("ended", reason)
    link.close()
