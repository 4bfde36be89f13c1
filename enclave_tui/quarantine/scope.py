"""What one run's quarantine covers. It is kept on the disk, so that it outlasts a kill."""

import fcntl
import os
import time
from collections.abc import Iterator

from enclave_tui.base import checked
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.base.files import remove_if_present
from enclave_tui.base.paths import PathSet, is_within, programs_named, with_ancestors
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import GIT, GIT_CONFIG, HOST_WOULD_RUN
from enclave_tui.policy.rules import GRANT, Access, Rule
from enclave_tui.quarantine.references import branch_tips, repository_of
from enclave_tui.quarantine.store import Store

_FORMAT = 1
# A file's times come from a clock that may be this far behind.
_TICK_NANOSECONDS = 10**7
_ROOT_SOURCES = ("the workspace", "the workspace's repository", "filesystem.allow_write", GRANT)
_SOURCES = (GIT, GIT_CONFIG, HOST_WOULD_RUN, " would run on the host", "the host runs by itself")


class Places(NamedTuple):
    # The writable folders that are searched.
    roots: list[str]
    # More paths that the host would run, such as an agent's own settings.
    named: list[str]
    # What the sandbox can't change, so that a change to it is the host's.
    guarded: list[str]
    # What the user has opened by name, although the host would run it.
    opened: list[str]
    # The other writable folders, such as caches. A repository there counts if a remote names it.
    unsearched: tuple[str, ...] = ()


class Scope(NamedTuple):
    run: str
    # When the run began, in nanoseconds.
    since: int
    places: Places
    # The workspace's git folder and git itself, if the sandbox can configure neither.
    repository: str
    git: str
    # The commits that its branches named when the run began.
    tips: list[str]
    # Whether its record was damaged, so that all this is a cautious guess.
    is_guessed: bool = False


def is_quarantined(rule: Rule) -> bool:
    """Returns whether what arrives at a rule's path is set aside, and not just reported."""
    return rule.source.endswith(_SOURCES)


def places_of(policy: Policy) -> Places:
    places = Places([], [], [], [])
    if policy.access(policy.workspace) is Access.WRITE:
        places.roots.append(policy.workspace)
    roots = PathSet(places.roots)
    denied = [rule for rule in policy.writes if not rule.allow and not rule.pattern]
    for rule in policy.writes:
        wanted = rule.allow and not rule.pattern and rule.source in _ROOT_SOURCES
        if wanted and policy.access(rule.path) is Access.WRITE:
            if rule.source == GRANT:
                places.opened.append(rule.path)
            if not roots.covers(rule.path) and not is_within(policy.home, rule.path):
                places.roots.append(rule.path)
                roots.add(rule.path)
    # A read-only folder around a writable one, such as a Mac's home in /var/tmp, guards none of it.
    around = PathSet(with_ancestors(places.roots))
    # The search finds git's files by itself, and these are never guarded.
    denied = [rule for rule in denied if (rule.if_missing, rule.source) != ("remove", GIT)]
    for rule in (each for each in denied if each.path not in around):
        if not policy.could_create(rule.path) or policy.access(rule.path) is Access.WRITE:
            continue
        if rule.if_missing != "remove" and (os.path.lexists(rule.path) or policy.is_created(rule)):
            places.guarded.append(rule.path)
        # The search finds these two by itself.
        if rule.if_missing and is_quarantined(rule) and rule.source not in (GIT, HOST_WOULD_RUN):
            places.named.append(rule.path)
    hidden = (rule.path for rule in policy.reads if not rule.allow and not rule.pattern)
    inside = filter(roots.covers, hidden)
    places.guarded.extend(
        path for path in inside if os.path.lexists(path) and policy.access(path) is not Access.WRITE
    )
    allowed = (r.path for r in policy.writes if r.allow and not r.pattern)
    others = (p for p in allowed if not roots.covers(p) and not is_within(policy.home, p))
    return places._replace(unsearched=tuple(p for p in others if policy.access(p) is Access.WRITE))


def scope_of(policy: Policy, run: str) -> Scope:
    since = time.time_ns() - _TICK_NANOSECONDS
    repository = repository_of(policy.workspace)
    if repository and policy.access(f"{repository}/config") is Access.WRITE:
        repository = ""
    found = programs_named("git") if repository else ()
    git = next(filter(policy.may_run_on_host, found), "")
    return Scope(run, since, places_of(policy), repository, git, branch_tips(repository))


class LiveRuns:
    """The records of a workspace's runs that have not had their last check."""

    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, f"{store.folder}/live"

    def add(self, scope: Scope) -> int:
        """Records a run, which counts as alive until the result is closed."""
        return self._write(
            scope.run, tuple((scope._asdict() | {"places": (*scope.places,)}).values())
        )

    def add_command(self, run: str, argv: list[str], folder: str) -> str:
        """Records a host command that is about to start. Returns the name to remove it by."""
        name = f"{run}.{os.urandom(3).hex()}"
        os.close(self._write(name, (argv, folder)))
        return name

    def _write(self, name: str, record: tuple[Any, ...]) -> int:
        fresh = f"{self._store.subfolder('live')}/.{name}"
        descriptor = os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            with open(descriptor, "wb", closefd=False) as file:
                file.write(checked.pack((_FORMAT, record)))
            os.rename(fresh, f"{self._folder}/{name}")
        except OSError:
            os.close(descriptor)
            remove_if_present(fresh)
            raise
        return descriptor

    def _read(self, name: str) -> Any:
        version, record = checked.load(f"{self._folder}/{name}", (None, None))
        return record if version == _FORMAT else None

    def keep_alive(self, run: str) -> None:
        """Makes the run count as alive for as long as this process lives."""
        if os.path.exists(path := f"{self._folder}/{run}"):
            fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_SH)

    def scopes(self) -> Iterator[Scope]:
        for name in self._store.names_in("live"):
            if "." in name:
                continue
            if record := self._read(name):
                scope = Scope(*record)
                yield scope._replace(places=Places(*scope.places))
            elif guess := self._guess(name):
                yield guess

    def _guess(self, run: str) -> Scope | None:
        """Returns a scope of the workspace alone, from the time of a damaged record."""
        try:
            since = os.stat(f"{self._folder}/{run}").st_mtime_ns - _TICK_NANOSECONDS
        except OSError:
            return None  # The run has just ended.
        places = Places([self._store.workspace], [], [], [])
        return Scope(run, since, places, "", "", [], is_guessed=True)

    def commands(self) -> list[tuple[list[str], str]]:
        names = (name for name in self._store.names_in("live") if "." in name)
        return list(filter(None, map(self._read, names)))

    def is_abandoned(self, run: str) -> bool:
        try:
            with open(f"{self._folder}/{run}", "rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
        return True

    def remove(self, name: str) -> None:
        remove_if_present(f"{self._folder}/{name}")

    def remove_commands(self, run: str) -> None:
        for name in self._store.names_in("live"):
            if name.startswith(f"{run}."):
                self.remove(name)
