"""Looks for new matches of denied patterns, a few folders at a time."""

import os
from collections.abc import Callable, Iterable

from enclave_tui.base.folder_search import listing
from enclave_tui.policy.policy import Policy
from enclave_tui.settings.globs import name_filter

# Few enough that the mount monitor's other duties wait a millisecond or so.
_FOLDERS_PER_STEP = 20


class PatternSearch:
    def __init__(self, policy: Policy, watch: Callable[[Iterable[str]], None]) -> None:
        self.rules = [r for r in (*policy.reads, *policy.writes) if r.pattern and not r.allow]
        self.pending: list[str] = []
        self._watch = watch
        self._likely = name_filter(rule.pattern.rpartition("/")[2] for rule in self.rules)
        self._policy = policy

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
            names, subfolders = listing(folder)
            start = folder.rstrip("/")
            paths = [f"{start}/{name}" for name in self._likely(names)]
            matches += self._matches_among(paths, [f"{start}/{name}" for name in subfolders])
        return matches

    def _matches_among(self, paths: list[str], folders: Iterable[str]) -> list[str]:
        matches = [path for path in paths if any(rule.covers(path) for rule in self.rules)]
        self.pending += (
            folder
            for folder in folders
            # A match that an exception shows may hold others.
            if folder not in matches or self._policy.explain(folder)[1].allow
            if any(rule.may_match_in(folder) for rule in self.rules)
        )
        return matches
