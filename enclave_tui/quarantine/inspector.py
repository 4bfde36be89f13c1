"""Decides about each file that the host might run, and sets aside what nobody vouches for."""

import os
import stat
import time
from collections.abc import Callable, Iterable
from itertools import pairwise

from enclave_tui.base.errors import EnclaveError, reason_of
from enclave_tui.base.fast_imports import TYPE_CHECKING, NamedTuple
from enclave_tui.base.files import write_store
from enclave_tui.base.parallel import processor_seconds
from enclave_tui.base.paths import MAX_PATH, is_within, lineage, real_path
from enclave_tui.base.text import short_path
from enclave_tui.quarantine import rules
from enclave_tui.quarantine.entries import MAX_BYTES, Content, Entry
from enclave_tui.quarantine.expected import is_expected
from enclave_tui.quarantine.finding import Finder
from enclave_tui.quarantine.references import branch_tips
from enclave_tui.quarantine.repository import pointer_target
from enclave_tui.quarantine.rules import Kind
from enclave_tui.quarantine.scope import LiveRuns, Places, Scope
from enclave_tui.quarantine.store import Store, setting_content
from enclave_tui.quarantine.survey import Stamp, Survey, load_survey, save_survey

if TYPE_CHECKING:
    from enclave_tui.quarantine.commits import History
    from enclave_tui.quarantine.git_settings import Setting

# A file this young may still be being written. One that stays young waits only so long.
_SETTLE_NANOSECONDS = 30 * 10**6
_MAX_WAIT_SECONDS = 0.3
_LARGE_SECONDS = 0.02
_DAMAGED = (
    "The record of the killed run {} is damaged, so only its workspace was checked for files that "
    "the host would run. Look at its commits, and at any other folder that it could write."
)


class SetAside(NamedTuple):
    # The item in the store, or "" when it could not be put there.
    item: str
    notice: str


class Inspector:
    def __init__(self, workspace: str, scope: Scope) -> None:
        self.store, self.scope, self.places = Store(workspace), scope, scope.places
        self.live = LiveRuns(self.store)
        self.guarded = set(self.places.guarded)
        self.finder = Finder(self._examine, self._is_skipped)
        # The files that were still being written, and since when.
        self.unsettled: dict[str, float] = {}
        # Each file that may stay → its stamp, and its content to put back after a change.
        self._cleared: dict[str, tuple[Stamp, Content]] = {}
        self._known: set[str] = set()
        self.survey = load_survey(self.store)
        # How deep each file lay that was there before the run.
        self._depths = {stamp: path.count("/") for path, stamp in self.survey.stamps.items()}
        self._existing: set[str] = set()
        self._history: History | None = None
        # What the user had at a path before the run. A search may come too late to see that.
        self.at_start: Callable[[str], Content | None] = lambda path: None
        self._met: set[str] = set()

    def adopt(self, places: Places) -> None:
        """Takes the places of a widened run. What has arrived in the old ones is not guarded."""
        old = [*self.places.roots, *self.places.named]
        fresh = (p for p in places.guarded if not any(is_within(p, each) for each in old))
        self.guarded = self.guarded.intersection(places.guarded).union(fresh)
        self.places = places

    def release(self, gone: Iterable[str]) -> None:
        """Hears that the host has removed paths, so that a sandbox could supply the next ones."""
        self.guarded.difference_update(gone)

    def check(self, *, search: bool = True, strict: bool = False) -> list[SetAside]:
        """Makes one pass. A strict one waits for no writer, and reads every file again."""
        self._strict, self._results = strict, list[SetAside]()
        self._waiting, self.unsettled = self.unsettled, {}
        present = {path for path in self.guarded if os.path.lexists(path)}
        self.release(self._existing - present)
        self._existing = present
        try:
            if search:
                self.finder.search(self.places.roots)
            self.finder.examine_all(self.places)
        finally:
            if self._history:
                self._history.close()
                self._history = None
        self._cleared = {p: each for p, each in self._cleared.items() if os.path.lexists(p)}
        return self._results

    def finish(self) -> list[SetAside]:
        """Makes the last pass, and notes which commits arrived during the run."""
        self.live.remove_commands(self.scope.run)
        started = processor_seconds()
        # Whoever opened it later would find old-looking files. While the run goes on it stays
        # shut, since programs test their handling of errors that way.
        self.finder.may_unlock = self._has_changed
        try:
            results = self.check(strict=True)
        finally:
            self.finder.lock_again()
        stamps = {
            path: stamp for path, (stamp, _) in self._cleared.items() if stamp in self._depths
        }
        if (
            survey := Survey(stamps, processor_seconds() - started > _LARGE_SECONDS)
        ) != self.survey:
            save_survey(self.store, survey)
        before = self.scope.tips
        if after := sorted(set(branch_tips(self.scope.repository)) - set(before)):
            path = f"{self.store.subfolder('commits')}/{self.scope.run}-{self.scope.since}.json"
            write_store(path, {"before": before, "after": after})
            if self.scope.git:
                from enclave_tui.quarantine.committed import notices_of_commits

                results += [SetAside("", n) for n in notices_of_commits(self.store, self.scope)]
        if self.scope.is_guessed:
            results.append(SetAside("", _DAMAGED.format(self.scope.run)))
        self.live.remove(self.scope.run)
        return results

    def _is_skipped(self, path: str) -> bool:
        if not self.guarded.isdisjoint(lineage(path)):
            return True
        # A grant for a project's folder doesn't open its hooks, but one that names them does.
        opened = (each for each in self.places.opened if is_within(path, each))
        return any(each == path or "/.git/" in f"{each}/" or rules.kind_of(each) for each in opened)

    def _examine(self, path: str, kind: Kind, bare: str) -> None:
        try:
            status = os.lstat(path)
        except OSError:
            return
        if self._is_skipped(path) or stat.S_ISDIR(status.st_mode):
            return
        stamp = Stamp(status.st_ino, status.st_ctime_ns, status.st_size, kind)
        # Where a link or pointer leads can change while it stays the same.
        if self._cleared.get(path, [None])[0] == stamp and not self._strict and kind != "pointer":
            return
        if not self._strict and 0 <= time.time_ns() - status.st_ctime_ns < _SETTLE_NANOSECONDS:
            first = self._waiting.get(path, time.monotonic())
            if time.monotonic() - first < _MAX_WAIT_SECONDS:
                self.unsettled[path] = first
                return
        try:
            with Entry(path) as entry:
                self._decide(entry, path, kind, bare, stamp)
        except (FileNotFoundError, NotADirectoryError):
            self.unsettled[path] = time.monotonic()
        except OSError as error:
            problem = f"can't be set aside ({error.strerror}). Check it before you use this folder"
            self._results.append(SetAside("", f"{self._name(path)} {problem}."))

    def _decide(self, entry: Entry, path: str, kind: Kind, bare: str, stamp: Stamp) -> None:
        try:
            content = entry.read()
        except PermissionError:
            if not self._is_old(path, bare):
                self._disarm(entry, path, "It can't be read.")
            return
        if content is None:
            return
        is_config = kind == "config" and not content.is_link and len(content.data) <= MAX_BYTES
        is_first_sight = path not in self._met
        self._met.add(path)
        # A project may be renamed with its settings, but they may not move up into another.
        moved = kind != "pointer" and self._depths.get(stamp, MAX_PATH) <= path.count("/")
        is_old = moved or self._is_old(path, bare)
        if is_first_sight and not is_old:
            self._recall(path, kind, bare)
        if is_old:
            self._depths.setdefault(stamp, path.count("/"))
            self._known.add(content.key(path))
            if is_config:
                self._remember_settings(path, content)
        elif not self._is_active(path, kind, content):
            pass
        elif is_config:
            self._filter(entry, path, content, stamp)
            return
        elif content.key(path) not in self._known and not self._is_vouched_for(path, content):
            self._set_aside(entry, path, kind, content, content, self._earlier(path, content))
            return
        self._cleared[path] = stamp, content

    def _recall(self, path: str, kind: Kind, bare: str) -> None:
        """Learns what was at a path before the run, as if a search had come in time."""
        # The same text means something else once a pointer's target, or a bare repository, is new.
        if kind == "pointer" or (bare and self._has_changed(bare)):
            return
        if content := self.at_start(path):
            self._known.add(content.key(path))
            self._cleared[path] = Stamp(0, 0, 0, kind), content
            if kind == "config" and not content.is_link:
                self._remember_settings(path, content)

    def _earlier(self, path: str, planted: Content) -> Content | None:
        """Returns the content that a change has replaced, which takes its place again."""
        stamp, earlier = self._cleared.get(path, (None, None))
        if self.store.names_in("restored"):
            since = max(self.scope.since, stamp.changed if stamp else 0)
            earlier = self.store.restored_since(path, since) or earlier
        return earlier if earlier and earlier.data and earlier != planted else None

    def _is_active(self, path: str, kind: Kind, content: Content) -> bool:
        if kind == "always" and not content.is_link and rules.is_empty_fetch(path, content.data):
            # It may not take the place of settings that the user has accepted.
            return self._earlier(path, content) is not None
        if kind != "pointer":
            return (
                content.is_link
                or len(content.data) > MAX_BYTES
                or rules.is_active(kind, content.data)
            )
        folder, name = os.path.split(path)
        target = pointer_target(path)
        if name == "commondir":
            return content.is_link or os.path.dirname(folder) != f"{target}/worktrees"
        inside = filter(None, (*self.places.roots, self.scope.repository))
        return name.lower() != ".git" or not any(is_within(target, each) for each in inside)

    def _is_old(self, path: str, bare: str) -> bool:
        """Returns whether the file was in this place, as it is, before the run began."""
        # Git never puts one there itself.
        if path.endswith("/.git/commondir"):
            return False
        if self._has_changed(path) or (bare and self._has_changed(bare)):
            return False
        # A rename changes the folder that is renamed, and the one that it arrives in.
        tops = (*self.places.roots, *map(os.path.dirname, self.places.named))
        below = [each for each in lineage(path) if any(is_within(each, top) for top in tops)]
        # Elsewhere an earlier run may have left it, unseen.
        if not below and any(is_within(path, each) for each in self.places.unsearched):
            return False
        changed = [self._has_changed(each) for each in below]
        return not any(map(all, pairwise(changed)))

    def _has_changed(self, path: str) -> bool:
        changed = os.lstat(path).st_ctime_ns
        # Some file systems count in steps of two seconds.
        return changed + (0 if changed % 10**9 else 2 * 10**9) >= self.scope.since

    def _is_vouched_for(self, path: str, content: Content) -> bool:
        if self.store.is_accepted(path, content):
            return True
        if self._is_expected(path):
            self.store.accept(path, content)
            return True
        if not self.scope.git or "/.git/" in path:
            return False
        from enclave_tui.quarantine.commits import History

        self._history = self._history or History(self.store, self.scope)
        if vouched := self._history.vouches_for(path, content):
            self._known.add(content.key(path))
        return vouched

    def _is_expected(self, path: str) -> bool:
        was_guarded = not set(self.places.guarded).isdisjoint(lineage(path))
        commands = self.live.commands()
        return any(is_expected(*each, path, was_guarded=was_guarded) for each in commands)

    def _remember_settings(self, path: str, content: Content) -> None:
        from enclave_tui.quarantine.git_settings import settings_in

        for setting in settings_in(os.fsdecode(content.data)):
            self._known.add(setting_content(setting.key, setting.value).key(path))

    def _filter(self, entry: Entry, path: str, content: Content, stamp: Stamp) -> None:
        from enclave_tui.quarantine.git_settings import split

        def is_accepted(setting: "Setting") -> bool:
            if setting.key == "core.worktree" and "/modules/" in path:
                tree = real_path(os.path.join(os.path.dirname(path), setting.value))
                if pointer_target(f"{tree}/.git") == os.path.dirname(path):
                    return True
            stand_in = setting_content(setting.key, setting.value)
            if stand_in.key(path) in self._known or self.store.is_accepted(path, stand_in):
                return True
            if expected := self._is_expected(path):
                self.store.accept(path, stand_in)
            return expected

        kept, removed = map(os.fsencode, split(os.fsdecode(content.data), is_accepted))
        if removed and not self._is_vouched_for(path, content):
            held, rest = Content(removed, content.mode), Content(kept, content.mode)
            self._set_aside(entry, path, "config", content, held, rest)
        else:
            self._cleared[path] = stamp, content

    def _set_aside(
        self,
        entry: Entry,
        path: str,
        kind: Kind,
        seen: Content,
        held: Content,
        rest: Content | None,
    ) -> None:
        """Stores `held`, and leaves `rest` in the place of what was `seen` there."""
        reason, partial = rules.REASONS[kind], held is not seen
        try:
            lock = self.store.lock()
            try:
                # Another run, or a restore, may have been here first.
                if entry.read() != seen:
                    self.unsettled[path] = 0
                    return
                item = self.store.hold(
                    path, held, reason, self.scope.run, partial=partial, left=rest
                )
                if rest:
                    entry.write(rest)
                else:
                    entry.remove()
            finally:
                os.close(lock)
        except (EnclaveError, OSError) as error:
            problem = f"{reason_of(error)}."
            self._disarm(entry, path, problem)
            return
        what = f"Part of {self._name(path)}" if partial else self._name(path)
        self._results.append(SetAside(item.id, f"{what} was set aside: {reason}."))

    def _disarm(self, entry: Entry, path: str, problem: str) -> None:
        notice = f"{self._name(path)} was renamed to {short_path(entry.disarm())}"
        self._results.append(SetAside("", f"{notice}, or the host would run it. {problem}"))

    def _name(self, path: str) -> str:
        return short_path(path.removeprefix(f"{self.store.workspace}/"))


def recover(workspace: str) -> list[SetAside]:
    """Makes the last pass for each run that was killed together with its watcher."""
    live = LiveRuns(Store(workspace))
    abandoned = [scope for scope in live.scopes() if live.is_abandoned(scope.run)]
    return [each for scope in abandoned for each in Inspector(workspace, scope).finish()]
