"""Hides what the host adds during a run to the repository around the workspace, until git has it.

A helper asks git, so that the mount monitor never waits for an index that the sandbox can write.
"""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import write_atomically
from enclave_tui.base.folder_search import listing
from enclave_tui.policy.home.enclosing import enclosing, git_folder, shown_paths
from enclave_tui.policy.projects import GIT
from enclave_tui.policy.rules import Access
from enclave_tui.process.channel import receive, send
from enclave_tui.process.forks import fork_quiet_helper
from enclave_tui.quarantine.references import work_tree_of
from enclave_tui.sandbox.linux.enforcer import Enforcer, protecting
from enclave_tui.sandbox.linux.mounts import bind

_ASK_SECONDS = 0.2
_FOLDERS_PER_STEP = 20


class Untracked:
    def __init__(self, enforcer: Enforcer, watch: Callable[[Iterable[str]], None]) -> None:
        """Call it among the host's mounts."""
        self._enforcer, self._watch, policy = enforcer, watch, enforcer.policy
        self._top = top = work_tree_of(policy.workspace)
        self._rule, self._index = policy.reads.deciding(top), f"{git_folder(top)}/index"
        self._masks = [f"{policy.run_folder}/{name}" for name in ("mask", "mask.d")]
        self._needed = {rule.path for rule in policy.writes if rule.source == GIT}
        self.channel = fork_quiet_helper(self._list_on_request)
        self._shown: set[str] = set()
        self._folders: set[str] = set()
        self._hidden: set[str] = set()
        self._pending: list[str] = []
        self._is_stale, self._is_waiting, self._due, self._stamp = True, False, 0.0, 0

    def pause(self) -> float | None:
        """Returns how long the next step can wait."""
        if self._pending:
            return 0
        is_idle = self._is_waiting or not (self._is_stale or self._hidden)
        return None if is_idle else max(0, self._due - time.monotonic())

    def step(self) -> None:
        for _ in range(min(len(self._pending), _FOLDERS_PER_STEP)):
            # Watching comes first: what appears after it raises an event.
            self._watch([folder := self._pending.pop()])
            self._folders.add(folder)
            names, folders = listing(folder)
            fresh = (name for name in names if f"{folder}/{name}" not in self._shown)
            self.examine(f"{folder}/{name}" for name in {*fresh, *folders})
        if self.pause() == 0 and not self._pending:
            stamp = 0
            with suppress(OSError):
                stamp = os.lstat(self._index).st_ctime_ns
            if self._is_stale or stamp != self._stamp:
                send(self.channel, [r.path for r in self._enforcer.policy.writes if r.allow])
                self._is_stale, self._is_waiting, self._stamp = False, True, stamp
            self._due = time.monotonic() + _ASK_SECONDS

    def take_listing(self) -> None:
        if not (message := receive(self.channel)):
            raise OSError(0, "the process that lists the repository's files was killed")
        self._is_waiting = False
        self._shown |= message[0]
        if not self._folders:
            self.start_over()
        self.reconsider()

    def start_over(self) -> None:
        self._pending = [self._top] if self._shown else []

    def reconsider(self) -> None:
        hidden, self._hidden = self._hidden, set()
        self.examine(hidden)

    def examine(self, paths: Iterable[str]) -> None:
        """Hides or shows each of these paths, which may have just appeared."""
        policy = self._enforcer.policy
        for path in paths:
            if os.path.dirname(path) not in self._folders or path in self._enforcer.guards:
                continue
            if path.endswith("/.git") or path in self._needed:
                continue
            with protecting(path):
                status = os.lstat(path)
                is_masked = any(os.path.samestat(status, os.lstat(m)) for m in self._masks)
                access = policy.access(path)
                is_ours = policy.reads.deciding(path) == self._rule and access is Access.READ
                if is_ours and path not in self._shown and not os.path.islink(path):
                    self._hidden.add(path)
                    if not is_masked:
                        bind(self._masks[1 if os.path.isdir(path) else 0], path)
                        self._is_stale = True
                    continue
                # An editor saves by renaming, and the mask of its new file comes along.
                if is_masked and access is not Access.HIDDEN:
                    self._enforcer.mounts.uncover(path)
                if is_ours and os.path.isdir(path) and not os.path.islink(path):
                    self._pending.append(path)

    def _list_on_request(self, channel: int) -> None:
        """Serves as the helper, whose first answer is what the launch found."""
        policy, top, is_first = self._enforcer.policy, self._top, True
        while message := receive(channel):
            given = top, policy.workspace, policy.run_folder, message[0], self._needed
            if not is_first and (part := enclosing(*given)):
                # What is hidden stays so, whether or not git can be told to pass it by.
                with suppress(EnclaveError):
                    for path, content in part.files.items():
                        write_atomically(path, content, follow_links=False)
            is_first = False
            send(channel, shown_paths(top, policy.workspace))
