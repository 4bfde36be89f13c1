"""Puts a bubblewrap sandbox's guards in place, and keeps them there.

A mount falls off when the host replaces its file, and can't be made on a path that isn't there
yet. The mount monitor is a process of its own, so that it works while the run is suspended or busy.
When it can no longer keep them there, it says why and ends the sandbox.

From the run:  ("join", pid), then ("reveal" or "widen", pickled policy, path) or ("finish",)
To the run:    ("ready", count) and that many readers of resets, then ("widened", problem),
               ("notice", text) or ("failed", problem)
"""

import errno
import os
import select
import time
from collections.abc import Iterable, Sequence

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import signal
from enclave_tui.base.paths import is_within, with_ancestors
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.process.channel import receive, send, send_fd
from enclave_tui.process.linux.libc import call
from enclave_tui.quarantine.arrivals import Arrivals
from enclave_tui.sandbox.anchors import Anchors
from enclave_tui.sandbox.linux import landlock
from enclave_tui.sandbox.linux.enforcer import (
    Enforcer,
    refuse_desktop_sockets,
    socket_paths,
    working_folders,
)
from enclave_tui.sandbox.linux.inner_sockets import CLONE_NEWNET, reset_readers
from enclave_tui.sandbox.linux.inotify import Changes, Inotify
from enclave_tui.sandbox.linux.layout import Guard, Mount
from enclave_tui.sandbox.linux.mounts import Mounts
from enclave_tui.sandbox.linux.pattern_search import PatternSearch

# Only for what the kernel can't announce: new sockets without Landlock.
_POLL_SECONDS = 0.1
# How long a run gets to end its sandbox itself. It may be suspended.
_LAST_SECONDS = 0.05


def run_monitor(channel: int, policy: Policy, arrivals: Arrivals, shown: Sequence[Mount]) -> None:
    """Runs the mount monitor. `shown` are the places that bubblewrap has left for it to mount."""
    init = None
    try:
        monitor = _MountMonitor(channel, policy, arrivals)
        if message := receive(channel):
            init = call("pidfd_open", message[1], 0)
            network = os.open(f"/proc/{message[1]}/ns/net", os.O_RDONLY)
            monitor.join(message[1], shown)
            readers = [] if policy.network == "open" else _reset_readers_in(network)
            os.close(network)
            send(channel, "ready", len(readers))
            for reader in readers:
                send_fd(channel, reader)
            monitor.serve()
        return
    except OSError as error:
        problem = f"Can't protect files in the sandbox: {error.strerror}.\nFix: {_fix_for(error)}"
    except EnclaveError as error:
        problem = str(error)
    send(channel, "failed", problem)
    if init is not None and not select.select([channel, init], [], [], _LAST_SECONDS)[0]:
        os.kill(message[1], signal.SIGKILL)


def _reset_readers_in(network: int) -> list[int]:
    """Joins the sandbox's network for good, which spares each launch a helper with our powers."""
    try:
        call("setns", network, CLONE_NEWNET)
        return reset_readers()
    except OSError:
        return []  # Only the Blocked feed does without.


def _fix_for(error: OSError) -> str:
    if error.errno == errno.ENOSPC:
        return "name folders instead of the files in them, or raise the sysctl fs.mount-max"
    return "use Linux 5.12 or later, with a bubblewrap that isn't setuid"


class _MountMonitor:
    def __init__(self, channel: int, policy: Policy, arrivals: Arrivals) -> None:
        self.channel, self.arrivals = channel, arrivals
        self.abi = landlock.abi()
        self.masks_sockets = self.abi < landlock.SOCKET_FILES
        self.folders = working_folders() if self.masks_sockets else set()
        # This goes on listing the host's sockets once we have left its network.
        self.host_sockets = (
            os.open("/proc/self/net/unix", os.O_RDONLY) if self.masks_sockets else -1
        )
        self.inotify = Inotify()
        self.search = PatternSearch(policy, self._watch)
        self.enforcer = Enforcer(policy)
        self.untracked = None
        # Only a run in a part of a hidden repository has this list.
        if f"{policy.run_folder}/git/ignored" in policy.fresh_files:
            from enclave_tui.sandbox.linux.untracked import Untracked

            self.untracked = Untracked(self.enforcer, self._watch)
        # The matches of denied patterns that have appeared since the launch.
        self.matches: set[str] = set()
        masks = (f"{policy.run_folder}/{name}" for name in ("mask", "mask.d", "mask.link"))
        self.anchors = Anchors(policy, masks)
        self._watch_anchors()
        self._choose_what_to_watch()

    def _watch_anchors(self) -> None:
        """Call it among the host's mounts: in a hidden folder the sandbox sees no move."""
        self.above_anchors = with_ancestors(self.anchors.identities)
        self._watch(map(os.path.dirname, self.anchors.identities))
        for folder in self.above_anchors:
            self.inotify.watch(folder, only_moves=True)

    def _check_anchors(self) -> None:
        with self.enforcer.mounts.on_the_host():
            self.anchors.check()

    def _choose_what_to_watch(self) -> None:
        enforcer = self.enforcer
        paths = [*enforcer.guards, *enforcer.openings, *enforcer.lone_files]
        paths += [*enforcer.policy.pinned, *self.arrivals.awaited]
        paths += (rule.path for rule in self.search.rules)
        self.on_the_way = with_ancestors(paths)
        self.watched_folders = sorted({path.rpartition("/")[0] or "/" for path in self.on_the_way})

    def join(self, init_pid: int, shown: Sequence[Mount]) -> None:
        self.enforcer.mounts = Mounts(init_pid, self.enforcer.policy.run_folder)
        self.enforcer.mounts.show({each.path: each.access is Access.WRITE for each in shown})
        if self.masks_sockets:
            self._mask_sockets(opening="/")
        self._enforce()

    def serve(self) -> None:
        sources, table = [self.channel, self.inotify.descriptor], [self.enforcer.mounts.changes]
        next_poll, untracked = 0.0, self.untracked
        sources += [untracked.channel] if untracked else []
        self.search.start_over()
        while True:
            pause = _POLL_SECONDS if self.masks_sockets else None
            pause = 0 if self.search.pending else pause
            if untracked and (due := untracked.pause()) is not None:
                pause = due if pause is None else min(pause, due)
            readable, _, remounted = select.select(sources, [], table, pause)
            if self.inotify.descriptor in readable:
                self._on_changes(self.inotify.read())
            if remounted and (arrived := self.enforcer.survey()):
                self._guard_matches(self.search.examine(arrived))
                self._enforce()
            if self.channel in readable:
                message = receive(self.channel)
                if message[:1] not in (("reveal",), ("widen",)):
                    break
                change = self._reveal if message[0] == "reveal" else self._widen
                send(self.channel, "widened", change(*message[1:]))
            if self._guard_matches(self.search.step()):
                self._enforce()
            if untracked:
                if untracked.channel in readable:
                    untracked.take_listing()
                untracked.step()
            if time.monotonic() >= next_poll:
                next_poll = time.monotonic() + _POLL_SECONDS
                self._poll()
        # After a SIGKILL nobody else is left to look.
        self._report_arrivals()
        # Closed first, because exiting with watches takes the kernel many milliseconds.
        os.close(self.channel)

    def _poll(self) -> None:
        if self.masks_sockets:
            self._mask_sockets()

    def _on_changes(self, changes: Changes | None) -> None:
        if changes is None:
            # Events were lost, so any guard that has fallen off may have been replaced.
            points = self.enforcer.mounts.points()
            self._await({path for path in self.enforcer.guards if path not in points})
            self.search.start_over()
            if self.untracked:
                self.untracked.start_over()
            self._enforce()
            return
        if self.untracked:
            self.untracked.examine(changes.new)
        if self.above_anchors.intersection(changes.gone):
            self._check_anchors()
        for old, new in changes.renamed:
            if old in self.on_the_way:
                self.enforcer.on_renamed(old, new)
        guards = self.enforcer.guards
        for gone in changes.gone:
            if gone in self.on_the_way or gone in guards:
                # The host has removed it, so whatever takes its place must be reported.
                self._await(path for path in guards if is_within(path, gone))
        again = self._forget_departed(changes)
        matched = self._guard_matches(self.search.examine([*changes.new, *again]))
        awaited = any(path in self.on_the_way or path in guards for path in changes.new)
        # A guarded folder may have moved to where we don't watch.
        moved = self.on_the_way.intersection(changes.gone)
        if matched or awaited or moved or self.enforcer.lone_files.intersection(changes.gone):
            self._enforce()
        for path in self.matches.intersection(changes.gone):
            if not os.path.lexists(path):
                self.matches.remove(path)
                guards.pop(path, None)
                self.arrivals.awaited.pop(path, None)

    def _forget_departed(self, changes: Changes) -> list[str]:
        """Stops watching the folders that have moved out of the patterns' reach.

        Returns their names that other folders have by now, since those lose their watches too.
        """
        rules = self.search.rules
        stayed = {old for old, new in changes.renamed if any(r.may_match_in(new) for r in rules)}
        departed = [path for path in changes.moved_folders if rules and path not in stayed]
        if departed:
            self.inotify.forget(departed, self._is_watched_for_guards)
        return list(filter(os.path.isdir, departed))

    def _is_watched_for_guards(self, folder: str) -> bool:
        if self.untracked and not is_within(folder, self.enforcer.policy.workspace):
            return True
        return folder in self.on_the_way or folder in self.above_anchors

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
                self.matches.add(path)
                self._await([path])
        return len(guards) > before

    def _watch(self, folders: Iterable[str]) -> None:
        for folder in folders:
            self.inotify.watch(folder)

    def _enforce(self) -> dict[str, str]:
        self.enforcer.survey()
        if self.enforcer.follow_moves():
            self._choose_what_to_watch()
        # Watching comes first: what appears after it raises an event, the rest is seen below.
        self._watch(self.watched_folders)
        if lone_files := self.enforcer.lone_files:
            with self.enforcer.mounts.on_the_host():
                self._watch(map(os.path.dirname, lone_files))
        self._report_arrivals()
        # What is still awaited can only have appeared since that report, and raises an event.
        self.enforcer.restrict(self.arrivals.awaited)
        # A mask that is missing looks like a path that changed, which `restrict` passes by.
        self._check_anchors()
        return self.enforcer.open_up()

    def _report_arrivals(self) -> None:
        for notice in self.arrivals.check():
            send(self.channel, "notice", notice)

    def _mask_sockets(self, *, opening: str = "") -> None:
        """Masks the host's sockets, where Landlock can't refuse them. At launch `opening` is /."""
        with open(self.host_sockets, "rb", buffering=0, closefd=False) as file:
            file.seek(0)
            policy, table = self.enforcer.policy, file.read()
        if opening == "/" and policy.network == "open" and self.abi < landlock.ABSTRACT_SOCKETS:
            refuse_desktop_sockets(table, policy.settings["network.unix_sockets"])
        self.enforcer.mask_sockets(socket_paths(table, self.folders), opening)

    def _reveal(self, pickled: bytes, path: str) -> str:
        import pickle

        from enclave_tui.sandbox.linux.revealing import reveal

        try:
            reveal(self.enforcer.mounts, pickle.loads(pickled), path)
        except OSError as error:
            return str(error.strerror)
        return ""

    def _widen(self, pickled: bytes, path: str) -> str:
        import pickle

        policy = pickle.loads(pickled)
        self.arrivals.expect(policy)
        self.enforcer.grant(policy, path)
        if self.untracked:
            self.untracked.reconsider()
        with self.enforcer.mounts.on_the_host():
            self.anchors.adopt(policy)
            self._watch_anchors()
        self._choose_what_to_watch()
        # What appeared there since the launch needed no guard while all of it was closed.
        if any(rule.may_match_in(path) for rule in self.search.rules):
            self.search.pending.append(path)
            while self.search.pending:
                self._guard_matches(self.search.step())
        if self.masks_sockets:
            self._mask_sockets(opening=path)
        return self._enforce().get(path, "")
