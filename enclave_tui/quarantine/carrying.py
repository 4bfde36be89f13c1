"""Carries changes between git's config and hooks on the host and a run's copies of them."""

import os
import time

from enclave_tui.base.errors import EnclaveError, reason_of
from enclave_tui.base.text import short_path
from enclave_tui.quarantine import rules
from enclave_tui.quarantine.entries import Content, Entry
from enclave_tui.quarantine.inspector import SetAside
from enclave_tui.quarantine.stand_ins import StandIn, hook_files, read_config, read_hooks
from enclave_tui.quarantine.store import Store

# A file this young may still be being written.
_SETTLE_NANOSECONDS = 30 * 10**6
# How long the last pass waits for git on the host to let go of a config.
_LAST_WAIT_SECONDS = 1


class Pair:
    """A config or a hooks folder and its copy, with what each held when they were last compared."""

    def __init__(self, stand_in: StandIn, store: Store, run: str) -> None:
        self.real, self.copy, self.is_config = stand_in.real, stand_in.copy, stand_in.is_config
        self.inside, self.outside = dict(stand_in.files), dict(stand_in.files)
        self.store, self._run = store, run
        self.stamps: list[tuple[str, int, int]] = []
        self.results: list[SetAside] = []

    def read(self, place: str) -> dict[str, Content]:
        return {"": read_config(place)} if self.is_config else read_hooks(place)

    def hold(self, path: str, content: Content) -> str:
        """Keeps something for a card, and returns its item."""
        reason = rules.REASONS["config" if self.is_config else "hook"]
        if path.endswith("/pre-push") and b"git lfs pre-push" in content.data:
            reason += ". Until it is put back, a push from the host carries no large files"
        try:
            with Entry(path) as entry:
                left = entry.read()
        except OSError:
            left = None
        item = self.store.hold(path, content, reason, self._run, partial=self.is_config, left=left)
        what = f"Part of {self.name(path)}" if self.is_config else self.name(path)
        self.results.append(SetAside(item.id, f"{what} is kept from the host: {reason}."))
        return item.id

    def withdraw(self, item_id: str) -> None:
        if item_id and (item := self.store.item(item_id)):
            self.store.discard(item)

    def tell(self, notice: str) -> None:
        self.results.append(SetAside("", notice))

    def name(self, path: str) -> str:
        return short_path(path.removeprefix(f"{self.store.workspace}/"))


class Carrier:
    def __init__(self, stand_ins: list[StandIn], store: Store, run: str) -> None:
        self._pairs = [Pair(each, store, run) for each in stand_ins]
        # For each copy: what waits for a card → its item.
        self._held: dict[str, dict[str, str]] = {each.copy: {} for each in stand_ins}
        self._problems: set[str] = set()
        # Whether something was still being written, so that another pass is due soon.
        self.is_unsettled = False
        self.folders = {
            os.path.dirname(place) if each.is_config else place
            for each in stand_ins
            for place in (each.real, each.copy)
        }

    def carry(self, *, strict: bool = False) -> list[SetAside]:
        """Makes one pass. A strict one waits for no writer in the sandbox."""
        self.is_unsettled, results = False, []
        for pair in self._pairs:
            try:
                self._carry(pair, strict)
            except (BlockingIOError, FileNotFoundError):
                self.is_unsettled = os.path.exists(pair.real) and os.path.exists(pair.copy)
            except (EnclaveError, OSError) as error:
                cause = f"{reason_of(error)}."
                notice = f"Changes to {pair.name(pair.real)} can't reach the host: {cause}"
                if notice not in self._problems:
                    self._problems.add(notice)
                    pair.tell(notice)
            results += pair.results
            pair.results = []
        return results

    def finish(self) -> list[SetAside]:
        """Makes the last pass. What it can't write to the host is kept for a card."""
        results, deadline = self.carry(strict=True), time.monotonic() + _LAST_WAIT_SECONDS
        while self.is_unsettled and time.monotonic() < deadline:
            time.sleep(0.02)
            results += self.carry(strict=True)
        for pair in self._pairs if self.is_unsettled or self._problems else ():
            if pair.is_config:
                from enclave_tui.quarantine.carried_config import hold_the_rest

                hold_the_rest(pair)
                results += pair.results
        return results

    def _carry(self, pair: Pair, strict: bool) -> None:
        stamps = [*_stamps(pair, pair.copy), *_stamps(pair, pair.real)]
        if stamps == pair.stamps and not strict:
            return
        inside, outside = pair.read(pair.copy), pair.read(pair.real)
        if (inside, outside) != (pair.inside, pair.outside):
            if not strict and any(0 <= time.time_ns() - s[2] < _SETTLE_NANOSECONDS for s in stamps):
                raise BlockingIOError
            if pair.is_config:
                from enclave_tui.quarantine.carried_config import carry_config

                carry_config(pair, self._held[pair.copy], strict=strict)
            else:
                _carry_hooks(pair, inside, outside, self._held[pair.copy])
        # A file's time may not tell two writes apart that follow each other closely.
        is_young = any(time.time_ns() - each[2] < _SETTLE_NANOSECONDS for each in stamps)
        pair.stamps = [] if is_young else stamps


def _stamps(pair: Pair, place: str) -> list[tuple[str, int, int]]:
    files = [("", os.lstat(place)), *(() if pair.is_config else hook_files(place))]
    return [(name, status.st_ino, status.st_ctime_ns) for name, status in files]


def _carry_hooks(
    pair: Pair, inside: dict[str, Content], outside: dict[str, Content], held: dict[str, str]
) -> None:
    for name in sorted({*inside, *outside, *pair.inside, *pair.outside}):
        ours, theirs = inside.get(name), outside.get(name)
        if ours != pair.inside.get(name):
            pair.withdraw(held.pop(name, ""))
            if ours and _effect(ours) != _effect(theirs):
                held[name] = pair.hold(f"{pair.real}/{name}", ours)
            elif theirs and not ours:
                pair.tell(f"{pair.name(f'{pair.real}/{name}')} was removed only for this run.")
        elif theirs != pair.outside.get(name) and theirs != ours:
            with Entry(f"{pair.copy}/{name}", create_folders=True) as entry:
                if theirs:
                    entry.write(theirs)
                else:
                    entry.remove()
            ours = theirs
        for known, content in ((pair.inside, ours), (pair.outside, theirs)):
            known.pop(name, None)
            known |= {name: content} if content else {}


def _effect(hook: Content | None) -> tuple[bytes, bool, bool] | None:
    """Returns all that matters of a hook, since tools differ in the permissions that they give."""
    return (hook.data, hook.is_link, bool(hook.mode & 0o100)) if hook else None
