"""A workspace's checkpoints, for the commands and the panel.

Every call blocks, and one History serves one thread at a time. A tree is named by its root: a
checkpoint's `root`, or what `now` returns. Paths are relative to the workspace, and untrusted.
"""

import os
from collections.abc import Sequence
from itertools import pairwise

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.text import visible
from enclave_tui.checkpoints import changes, file_diff
from enclave_tui.checkpoints.changes import Change, Summary
from enclave_tui.checkpoints.compare import Difference, differences
from enclave_tui.checkpoints.file_diff import FileDiff
from enclave_tui.checkpoints.gaps import new_rebuildable, serious_gaps
from enclave_tui.checkpoints.git_words import packed_refs
from enclave_tui.checkpoints.journal import ELSEWHERE, Checkpoint
from enclave_tui.checkpoints.own_files import OwnFiles, taken_outside_runs
from enclave_tui.checkpoints.preview import Preview
from enclave_tui.checkpoints.store import Limits, Store
from enclave_tui.checkpoints.trees import REASONS, Trees
from enclave_tui.checkpoints.undo.plan import Left, UndoPlan, is_locked, plan_undo
from enclave_tui.checkpoints.undo.restore import Outcome, Restorer
from enclave_tui.checkpoints.undo.screening import Screening

# Each round opens one more level of folders whose permissions were taken away.
_MAX_UNLOCKS = 20


class LeftOut(NamedTuple):
    path: str
    reason: str
    # In bytes, for a file that is too large.
    size: int


class History:
    def __init__(self, workspace: str, limits: Limits) -> None:
        """`limits` comes from `store.limits_of(settings)`."""
        self.workspace, self._limits = workspace, limits
        self._objects = Preview(Store(workspace, limits).folder, workspace)
        self._trees = Trees(self._objects.read)
        self._view = self._new_view()

    def _new_view(self) -> Store:
        view = Store(self.workspace, self._limits)
        view.objects, view.trees = self._objects, self._trees
        return view

    def checkpoints(self) -> list[Checkpoint]:
        """Lists them, newest last.

        It omits those that only say that the next one's tree settled, and other worktrees' work.
        """
        listed = [
            c for c in self._view.journal.all() if (c.kind, c.label) != ("settled", ELSEWHERE)
        ]
        shown = [a for a, b in pairwise(listed) if a.kind != "settled" or a.root != b.root]
        return shown + listed[-1:]

    def find(self, name: str = "") -> Checkpoint:
        """Returns a checkpoint by its ID, a run's first by the run's, or the latest run's first."""
        listed = self._view.journal.all()
        if name:
            found = [c for c in listed if c.id == name] or [c for c in listed if c.run == name][:1]
        else:
            found = [c for c in listed if c.kind == "start"] or [c for c in listed if not c.run]
        if found:
            return found[-1]
        if name:
            hint = "`enclave checkpoint --list` shows them"
            raise EnclaveError(f"This workspace has no checkpoint or run {visible(name)}. {hint}.")
        raise EnclaveError(
            "This folder has no checkpoints. Go to the folder in which the run started, or take "
            "one with `enclave checkpoint`."
        )

    def take(self, label: str = "") -> tuple[Checkpoint, list[str]]:
        """Takes a checkpoint. Returns it, with lines that say what it leaves out."""
        store = Store(self.workspace, self._limits)
        with store.lock:
            checkpoint = store.take("manual", label)
            notes = [serious_gaps(store, checkpoint, set()), new_rebuildable(store, checkpoint)]
            store.save_cache()
            store.expire(checkpoint)
        return checkpoint, [note for note in notes if note]

    def left_out(self, checkpoint: Checkpoint) -> list[LeftOut]:
        """Lists what a checkpoint doesn't cover, the most serious first."""
        order = list(REASONS)
        gaps = self._trees.gaps(checkpoint.root)
        ranked = sorted(gaps, key=lambda gap: (order.index(gap[1].ref), -gap[1].size))
        return [LeftOut(path, REASONS[entry.ref], entry.size) for path, entry in ranked]

    def now(self, base: Checkpoint | None = None) -> str:
        """Returns the workspace's present root, covering what `base` does. It writes nothing."""
        return self._view.look(base)

    def changes(self, old: str, new: str, paths: Sequence[str] = ()) -> list[Change]:
        found = changes.changes_between(self._objects, self._trees, old, new)
        return [
            each
            for each in found
            if changes.is_selected(each.path, paths)
            or (each.git and any(changes.is_selected(path, [each.path]) for path in paths))
        ]

    def summary(self, old: str, found: Sequence[Change]) -> Summary:
        return changes.summarise(found, changes.own_files(self._trees, old))

    def before_loss(self, start: Checkpoint) -> Checkpoint:
        """Returns the checkpoint before a run's latest mass deletion or loss of history.

        Losses in a row count as one. If no single step is to blame, it is the run's `start`.
        """
        later = (each for each in self.checkpoints() if int(each.id) > int(start.id))
        *earlier, after = start, *later
        has_hooks, found = any(each.kind == "command" for each in earlier), None
        for previous, before in reversed(list(pairwise([start, *earlier]))):
            # One that is taken as changes settle may fall within a command or a deletion.
            if before.kind == "settled" and (has_hooks or self._has_removal(previous, before)):
                continue
            if self._has_loss(before, after) or (found and self._has_loss(start, found)):
                found = before
            elif found:
                break
            after = before
        return found or start

    def _has_removal(self, old: Checkpoint, new: Checkpoint) -> bool:
        return any(not each.new for each in differences(self._trees, old.root, new.root))

    def _has_loss(self, old: Checkpoint, new: Checkpoint) -> bool:
        return bool(self.summary(old.root, self.changes(old.root, new.root)).warnings)

    def diff(self, change: Change, max_lines: int = file_diff.MAX_LINES) -> FileDiff:
        """Returns a change's diff and line counts. With `max_lines` 0 it has only the counts."""
        return file_diff.file_diff(self._trees, change, max_lines)

    def plan_undo(self, target: Checkpoint, paths: Sequence[str] = ()) -> UndoPlan:
        """Plans an undo of everything or of some paths. One that is named exactly is never left."""
        # A view of its own, since the other remembers contents that the store doesn't hold.
        root, listed = self._new_view().look(target, within_cap=True), self._listed_with(target)
        for path in paths:
            if not any(self._holds(each, path) for each in (target.root, root)):
                raise EnclaveError(
                    f"{visible(path)} is neither in checkpoint {target.id} nor covered now. "
                    "`enclave changes` lists what differs."
                )
        return plan_undo(self._trees, self.workspace, listed, target, root, paths)

    def _holds(self, root: str, path: str) -> bool:
        git, _, name = path.partition("/refs/")
        return bool(self._trees.find(root, path)) or (
            f"refs/{name}" in packed_refs(self._trees, self._trees.find(root, git))
        )

    def _listed_with(self, target: Checkpoint) -> list[Checkpoint]:
        listed = self._view.journal.all()
        if target not in listed:
            raise EnclaveError(f"Checkpoint {target.id} has been removed. Choose another.")
        return listed

    def planned_changes(self, plan: UndoPlan) -> list[Change]:
        """Returns the changes that a plan reverses, wholly or in part."""
        roots, steps = (plan.target.root, plan.root), {step.path for step in plan.steps}
        only = steps | plan.packed
        found = changes.changes_between(self._objects, self._trees, *roots, only=only)
        listed = {each.path for each in found}
        # What differs in a git folder may be too slight for words.
        silent = sorted({step.git for step in plan.steps if step.git} - listed)
        return found + [
            changes.change_of(path, *(self._trees.find(root, path) for root in roots))
            for path in silent
        ]

    def undo(self, plan: UndoPlan) -> Outcome:
        """Takes a checkpoint, then does those steps of the plan that still apply as shown."""
        store, target, run = Store(self.workspace, self._limits), plan.target, os.urandom(3).hex()
        shown, unlocked = set(map(_as_shown, plan.steps)), list[str]()
        with store.lock:
            self._listed_with(target)
            before = store.take("undo", f"undo to {target.id}", run=run, base=target)
            outcome = Outcome(before.id, [], [], [])
            restorer = Restorer(self.workspace, store.objects, outcome)
            for _ in range(_MAX_UNLOCKS):
                listed = store.journal.all()
                fresh = plan_undo(
                    store.trees, self.workspace, listed, target, before.root, plan.paths
                )
                steps = [
                    step
                    for step in fresh.steps
                    if _as_shown(step) in shown
                    or (unlocked and changes.is_selected(step.path, unlocked))
                ]
                locked = [step for step in steps if is_locked(step) and step.path not in unlocked]
                if not locked:
                    break
                for step in locked:
                    restorer.unlock(step)
                    unlocked.append(step.path)
                before = store.take("undo", f"undo to {target.id}", run=run, base=target)
            store.save_cache()
            for data in fresh.made:
                store.objects.put(data)
            store.objects.commit()
            safe = taken_outside_runs(listed, target)
            own = OwnFiles(
                self.workspace, store.trees, safe.root if safe else "", before.root, steps
            )
            screening = Screening(self.workspace, target.run, own, is_live=bool(fresh.live_runs))
            restorer.apply([s for s in steps if not is_locked(s)], screening, fresh.kept_edits)
            taken = {step.path for step in steps if not is_locked(step)} | set(unlocked)
            known = {each.path for each in plan.left}
            outcome.failed.extend(
                Left(s.path, "it is unreadable", s.git) for s in steps if is_locked(s)
            )
            outcome.failed.extend(each for each in fresh.left if each.path not in known)
            known |= taken | {each.path for each in fresh.left}
            late = (step for step in fresh.steps if step.path not in known)
            outcome.failed.extend(Left(s.path, "it changed again meanwhile", s.git) for s in late)
            store.take("undone", "", run=run, base=target)
            store.save_cache()
        # Only the last of them holds what was in the unlocked folders.
        return outcome._replace(before=before.id)


def _as_shown(step: Difference) -> tuple[object, ...]:
    """Identifies a step. One on a folder concerns its mode, whatever comes to light inside it."""
    return step.path, *(e.mode if e and e.is_tree else e for e in (step.old, step.new))
