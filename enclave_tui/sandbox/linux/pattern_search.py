"""Looks for new matches of denied patterns, a few folders at a time."""

import os
from collections.abc import Callable, Iterable

from enclave_tui.policy.policy import Policy
from enclave_tui.settings.globs import listing

# Few enough that the mount monitor's other duties wait a millisecond or so.
_FOLDERS_PER_STEP = 20


class PatternSearch:
    def __init__(self, policy: Policy, watch: Callable[[Iterable[str]], None]) -> None:
        self.rules = [r for r in (*policy.reads, *policy.writes) if r.pattern and not r.allow]
        self.pending: list[str] = []
        self._watch = watch

    def start_over(self) -> None:
        self.pending = list({rule.path for rule in self.rules})

    def examine(self, paths: list[str]) -> list[str]:
        """The matches among paths that have just appeared. Folders are kept for later steps."""
        if not self.rules:
            return []
        return self._sort(paths, (p for p in paths if os.path.isdir(p) and not os.path.islink(p)))

    def step(self) -> list[str]:
        matches = []
        for _ in range(min(len(self.pending), _FOLDERS_PER_STEP)):
            folder = self.pending.pop()
            # Watching comes first: what appears after it raises an event.
            self._watch([folder])
            paths, folders = ([os.path.join(folder, n) for n in names] for names in listing(folder))
            matches += self._sort(paths, folders)
        return matches

    def _sort(self, paths: list[str], folders: Iterable[str]) -> list[str]:
        matches = [path for path in paths if any(rule.covers(path) for rule in self.rules)]
        self.pending += (
            folder
            for folder in folders
            if folder not in matches and any(rule.may_match_in(folder) for rule in self.rules)
        )
        return matches
