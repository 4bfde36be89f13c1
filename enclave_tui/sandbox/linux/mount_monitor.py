"""Puts a bubblewrap sandbox's guards in place, and keeps them there.

A mount falls off when the host replaces its file, and can't be made on a path that isn't there
yet. The mount monitor is a process of its own, so that it works while the run is suspended or busy.

From the run:  ("join", pid), then ("widen", pickled policy, path) or ("finish",)
To the run:    ("ready",), ("widened", problem), ("notice", text) or ("failed", problem)
"""

import os
import select
import time
from collections.abc import Callable, Iterable

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within, lineage
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import HOST_WOULD_RUN
from enclave_tui.policy.rules import Access
from enclave_tui.process.channel import receive, send
from enclave_tui.sandbox.arrivals import Arrivals
from enclave_tui.sandbox.linux import landlock
from enclave_tui.sandbox.linux.enforcer import (
    Enforcer,
    refuse_desktop_sockets,
    socket_paths,
    working_folders,
)
from enclave_tui.sandbox.linux.inotify import Changes, Inotify
from enclave_tui.sandbox.linux.layout import Guard
from enclave_tui.sandbox.linux.mounts import Mounts
from enclave_tui.settings.globs import listing

# Only for what the kernel can't announce: new sockets without Landlock, or when watches run out.
_POLL_SECONDS = 0.1
_SEARCH_PAUSE_SECONDS = 2
# A protected folder that has just appeared is probably being filled by a clone or a checkout.
_GRACE_SECONDS = 3
# Few enough that the mount monitor's other duties wait a millisecond or so.
_FOLDERS_PER_STEP = 20


def run_monitor(channel: int, policy: Policy, arrivals: Arrivals) -> None:
    try:
        monitor = _MountMonitor(channel, policy, arrivals)
        if message := receive(channel):
            monitor.join(message[1])
            send(channel, "ready")
            monitor.serve()
    except OSError as error:
        fix = "Fix: use Linux 5.12 or later, with a bubblewrap that isn't setuid"
        send(channel, "failed", f"Can't protect files in the sandbox: {error.strerror}.\n{fix}")
    except EnclaveError as error:
        send(channel, "failed", str(error))


class _MountMonitor:
    def __init__(self, channel: int, policy: Policy, arrivals: Arrivals) -> None:
        self.channel, self.arrivals = channel, arrivals
        self.abi = landlock.abi()
        self.masks_sockets = self.abi < landlock.SOCKET_FILES
        self.folders = working_folders() if self.masks_sockets else set()
        try:
            self.inotify: Inotify | None = Inotify()
        except OSError:
            self.inotify = None
        self.must_poll = self.inotify is None
        self.next_search = 0.0
        # A folder → when it becomes read-only.
        self.postponed: dict[str, float] = {}
        self.search = _PatternSearch(policy, self._watch)
        self.enforcer = Enforcer(policy)
        self._choose_what_to_watch()

    def _choose_what_to_watch(self) -> None:
        enforcer = self.enforcer
        paths = [*enforcer.guards, *enforcer.openings, *enforcer.lone_files]
        paths += [*enforcer.policy.pinned, *self.arrivals.awaited]
        paths += (rule.path for rule in self.search.rules)
        self.on_the_way = {step for path in paths for step in lineage(path)}
        self.watched_folders = sorted(set(map(os.path.dirname, self.on_the_way)))

    def join(self, init_pid: int) -> None:
        self.enforcer.mounts = Mounts(init_pid, self.enforcer.policy.run_folder)
        if self.masks_sockets:
            self._mask_sockets(opening="/")
        self._enforce()

    def serve(self) -> None:
        sources = [self.channel, *([self.inotify.descriptor] if self.inotify else [])]
        next_poll = 0.0
        self.search.start_over()
        while True:
            pause = (
                _POLL_SECONDS if self.must_poll or self.masks_sockets or self.postponed else None
            )
            readable, _, _ = select.select(sources, [], [], 0 if self.search.pending else pause)
            if self.inotify and self.inotify.descriptor in readable:
                self._on_changes(self.inotify.read())
            if self.channel in readable:
                message = receive(self.channel)
                if message[:1] != ("widen",):
                    break
                send(self.channel, "widened", self._widen(*message[1:]))
            if self._guard_matches(self.search.step()):
                self._enforce()
            if time.monotonic() >= next_poll:
                next_poll = time.monotonic() + _POLL_SECONDS
                self._poll()
        # After a SIGKILL nobody else is left to look.
        self._report_arrivals()
        # Closed first, because exiting with watches takes the kernel many milliseconds.
        os.close(self.channel)

    def _poll(self) -> None:
        now = time.monotonic()
        if self.masks_sockets:
            self._mask_sockets()
        due = [path for path, deadline in self.postponed.items() if deadline <= now]
        for path in due:
            del self.postponed[path]
        if due or self.must_poll:
            self._enforce()
        if self.must_poll and self.search.pending:
            self.next_search = now + _SEARCH_PAUSE_SECONDS
        elif self.must_poll and now >= self.next_search:
            self.search.start_over()

    def _on_changes(self, changes: Changes | None) -> None:
        if changes is None:
            self.search.start_over()
            self._enforce()
            return
        guards = self.enforcer.guards
        for gone in changes.gone:
            if gone in self.on_the_way or gone in guards:
                # The host has removed it, so whatever takes its place must be reported.
                self._await(path for path in guards if is_within(path, gone))
        matched = self._guard_matches(self.search.examine(changes.new))
        awaited = any(path in self.on_the_way or path in guards for path in changes.new)
        if matched or awaited or self.enforcer.lone_files.intersection(changes.gone):
            self._enforce()

    def _await(self, paths: Iterable[str]) -> None:
        for path in paths:
            access, rule = self.enforcer.guards[path]
            if access is Access.READ:
                self.arrivals.awaited[path] = rule._replace(if_missing="report")

    def _guard_matches(self, paths: list[str]) -> bool:
        """Adds a guard for each match of a denied pattern, and returns whether any is new."""
        policy, guards = self.enforcer.policy, self.enforcer.guards
        before = len(guards)
        for path in paths:
            access, rule = policy.explain(path)
            around = policy.access(os.path.dirname(path))
            if path not in guards and access is not around and not rule.allow:
                guards[path] = Guard(access, rule)
                self._await([path])
        return len(guards) > before

    def _watch(self, folders: Iterable[str]) -> None:
        if self.inotify and not all(map(self.inotify.watch, folders)):
            self.must_poll = True

    def _enforce(self) -> dict[str, str]:
        # Watching comes first: what appears after it raises an event, the rest is seen below.
        self._watch(self.watched_folders)
        if lone_files := self.enforcer.lone_files:
            with self.enforcer.mounts.on_the_host():
                self._watch(map(os.path.dirname, lone_files))
        self._report_arrivals()
        # What is still awaited can only have appeared since that report, and raises an event.
        self.enforcer.restrict({*self.postponed, *self.arrivals.awaited})
        return self.enforcer.open_up()

    def _report_arrivals(self) -> None:
        awaited = dict(self.arrivals.awaited)
        for notice in self.arrivals.check():
            send(self.channel, "notice", notice)
        for path in awaited.keys() - self.arrivals.awaited.keys():
            if awaited[path].source == HOST_WOULD_RUN and os.path.isdir(path):
                self.postponed[path] = time.monotonic() + _GRACE_SECONDS

    def _mask_sockets(self, *, opening: str = "") -> None:
        """Masks the host's sockets, where Landlock can't refuse them. At launch `opening` is /."""
        policy, table = self.enforcer.policy, self.enforcer.mounts.read_proc("self/net/unix")
        if opening == "/" and policy.network == "open" and self.abi < landlock.ABSTRACT_SOCKETS:
            refuse_desktop_sockets(table, policy.settings["network.unix_sockets"])
        self.enforcer.mask_sockets(socket_paths(table, self.folders), opening)

    def _widen(self, pickled: bytes, path: str) -> str:
        import pickle

        policy = pickle.loads(pickled)
        self.arrivals.expect(policy)
        self.enforcer.grant(policy, path)
        self._choose_what_to_watch()
        # What appeared there since the launch needed no guard while all of it was closed.
        if any(rule.may_match_in(path) for rule in self.search.rules):
            self.search.pending.append(path)
            while self.search.pending:
                self._guard_matches(self.search.step())
        if self.masks_sockets:
            self._mask_sockets(opening=path)
        return self._enforce().get(path, "")


class _PatternSearch:
    """Looks for new matches of denied patterns, a few folders at a time."""

    def __init__(self, policy: Policy, watch: Callable[[Iterable[str]], None]) -> None:
        self.rules = [r for r in (*policy.reads, *policy.writes) if r.pattern and not r.allow]
        self.pending: list[str] = []
        self._watch = watch

    def start_over(self) -> None:
        self.pending = list({rule.path for rule in self.rules})

    def examine(self, paths: list[str]) -> list[str]:
        """Returns the matches among new paths, and queues their folders for later steps."""
        if not self.rules:
            return []
        return self._matches_among(
            paths, (p for p in paths if os.path.isdir(p) and not os.path.islink(p))
        )

    def step(self) -> list[str]:
        matches = []
        for _ in range(min(len(self.pending), _FOLDERS_PER_STEP)):
            folder = self.pending.pop()
            # Watching comes first: what appears after it raises an event.
            self._watch([folder])
            paths, folders = ([os.path.join(folder, n) for n in names] for names in listing(folder))
            matches += self._matches_among(paths, folders)
        return matches

    def _matches_among(self, paths: list[str], folders: Iterable[str]) -> list[str]:
        matches = [path for path in paths if any(rule.covers(path) for rule in self.rules)]
        self.pending += (
            folder
            for folder in folders
            if folder not in matches and any(rule.may_match_in(folder) for rule in self.rules)
        )
        return matches
