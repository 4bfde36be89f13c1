"""Tells the program that a rule means from another of the same name."""

import os
import sys
from functools import lru_cache
from typing import NamedTuple

from enclave_tui.base.paths import MAX_PATH, is_program, is_within, resolve
from enclave_tui.guard.wrappers import facts
from enclave_tui.policy.installation import launcher_folder
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access

CHANGEABLE = "its program is in a place that the command can write"
_MAX_REMEMBERED = 4096
_TEMPORARY = ("/tmp", "/var/tmp", "/dev", "/proc", "/private/tmp", "/private/var")


class Program(NamedTuple):
    # The absolute path. It is empty for a builtin and for what isn't installed.
    path: str = ""
    real: str = ""
    # Why a rule for its bare name doesn't allow it.
    doubt: str = ""


class Programs:
    """Finds programs under one Policy, and caches only what no command can change."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._search = policy.environment.get("PATH", os.defpath).split(":")
        self._usual = {os.path.normpath(each) for each in (*self._search, *facts()["folders"])}
        self._launchers = launcher_folder()
        self._installed = os.path.join(os.path.dirname(sys.executable), "enclave")
        self._settled: dict[str, Program] = {}
        self.is_changeable = lru_cache(_MAX_REMEMBERED)(self._is_changeable)

    def _is_changeable(self, path: str) -> bool:
        policy = self.policy
        real, links = resolve(path)
        if policy.sandboxed:
            places = (real, *links)
            private = any(policy.access(place) is Access.PRIVATE for place in places)
            return private or is_within(real, "/proc") or policy.can_influence(path)
        # On the host all is writable. These are where a command writes as a matter of course.
        own = [] if is_within(policy.home, policy.workspace) else [policy.workspace]
        temporary = [folder for folder in _TEMPORARY if not is_within(policy.home, folder)]
        return any(is_within(p, folder) for p in (real, *links) for folder in (*own, *temporary))

    def is_ours(self, path: str) -> bool:
        return path == self._installed or (".." not in path and is_within(path, self._launchers))

    def is_launcher(self, path: str) -> bool:
        return path != self._installed and self.is_ours(path)

    def named(self, name: str, folders: set[str], *, in_shell: bool) -> Program:
        """Finds what a first word would run, taking the most doubtful if that depends on a cd."""
        if in_shell and name in facts()["builtins"]:
            return Program()
        found = [self._named(name, folder) for folder in sorted(folders)]
        return max(found, key=lambda program: program.doubt)

    def _named(self, name: str, folder: str) -> Program:
        if len(name) >= MAX_PATH or "\0" in name:
            return Program(doubt="no file has such a name")
        if "/" in name:
            return self.at(os.path.join(folder, name), by_name=False, relative=name[0] != "/")
        for entry in self._search:
            path = os.path.join(folder, entry, name)
            if is_program(path) and not self._is_hidden(path):
                return self.at(path, by_name=True)
        return Program()

    def at(self, path: str, *, by_name: bool, relative: bool = False) -> Program:
        """Describes the program at a path. `by_name` says that a search of PATH found it."""
        if not (program := self._settled.get(path)):
            if self._is_hidden(path):
                return Program(path, "", "its program is out of sight")
            changeable = self.is_changeable(path) and not self.is_ours(path)
            program = Program(path, os.path.realpath(path), CHANGEABLE if changeable else "")
            if not changeable and len(self._settled) < _MAX_REMEMBERED:
                self._settled[path] = program
        usual = os.path.dirname(path) in self._usual or self.is_ours(path)
        if not program.doubt and not by_name and (relative or not usual):
            return program._replace(doubt="its program is not the one on the PATH")
        return program

    def _is_hidden(self, path: str) -> bool:
        if path in self._settled or not self.policy.sandboxed:
            return False
        return self.policy.access(resolve(path)[0]) is Access.HIDDEN
