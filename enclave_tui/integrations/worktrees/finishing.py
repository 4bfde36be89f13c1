"""Merges a worktree into its base, or removes it. Each is planned, shown, and then done."""

import os
import stat
import tempfile
from typing import NamedTuple

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within
from enclave_tui.base.text import short_path, visible
from enclave_tui.base.workspaces import overlapping_workspaces
from enclave_tui.checkpoints.history import History
from enclave_tui.checkpoints.store import Limits
from enclave_tui.checkpoints.trees import REASONS, REBUILDABLE
from enclave_tui.integrations.worktrees.comparing import (
    STATUS,
    UNTRACKED,
    Comparison,
    differing,
    entries_in,
)
from enclave_tui.integrations.worktrees.git import Git
from enclave_tui.integrations.worktrees.worktree import Worktree
from enclave_tui.protocol import folder as folders
from enclave_tui.protocol.folder import is_live
from enclave_tui.protocol.log import logged_runs
from enclave_tui.quarantine import rules
from enclave_tui.quarantine.entries import MAX_BYTES

_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_LOG": "bisect",
}


class Merge(NamedTuple):
    comparison: Comparison
    # The commit that holds all of the worktree's work, and the one that the base moves to.
    work: str
    result: str
    paths: list[str]
    # Those of them that the host would run by itself.
    dangerous: list[str]


class Removal(NamedTuple):
    comparison: Comparison
    ignored: list[str]

    @property
    def has_work(self) -> bool:
        return bool(self.comparison.commits or self.comparison.uncommitted)


def _some(paths: list[str]) -> str:
    more = f" and {len(paths) - 3:,} more" if len(paths) > 3 else ""
    return ", ".join(visible(path[:200]) for path in paths[:3]) + more


def _refuse_unfinished(worktree: Worktree, found: Comparison) -> None:
    """Refuses if the worktree's commits and files are not all of its work."""
    for name, what in _UNDER_WAY.items():
        if os.path.lexists(f"{worktree.git_folder}/{name}"):
            raise EnclaveError(f"A {what} is under way in this worktree. Finish or abort it first.")
    words = ("diff-index", "--cached", "--name-only", "--ignore-submodules=none", "-z", found.head)
    # Status leaves submodules out.
    listed = {path.rstrip("/") for path in found.uncommitted}
    if modules := [path for path in found.git.names(*words) if path not in listed]:
        raise EnclaveError(f"{_some(modules)} is a staged submodule. Commit it in the worktree.")
    if drafts := [p for p, how in found.uncommitted.items() if how[0] in "AMT" and how[1] in "MDT"]:
        raise EnclaveError(
            f"What is staged of {_some(drafts)} differs from the file, and would be lost. "
            "In the worktree, commit it or run `git add -A`."
        )


def _commit_of_all(worktree: Worktree, found: Comparison) -> str:
    """Returns a commit with the uncommitted work too. No branch or file changes."""
    git, paths = found.git, list(found.uncommitted)
    if not paths:
        return found.head
    obstacles = {
        "has unresolved conflicts": [
            path for path, how in found.uncommitted.items() if "U" in how or how in ("AA", "DD")
        ],
        "is a repository of its own": [path for path in paths if path.endswith("/")],
        "needs one of git's filters": git.filtered(paths),
    }
    for why, which in obstacles.items():
        if which:
            raise EnclaveError(f"{_some(which)} {why}. Commit it in the worktree, or move it away.")
    with tempfile.TemporaryDirectory(dir=locations.project_state(worktree.folder)) as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git.output("read-tree", found.head, variables=index)
        gone = [path for path in paths if found.uncommitted[path] == UNTRACKED]
        git.output("update-index", "--force-remove", "-z", "--stdin", given=gone, variables=index)
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git.output(*update, given=sorted({*paths} - {*gone}), variables=index)
        tree = git.line("write-tree", variables=index)
    return git.line("commit-tree", tree, "-p", found.head, "-m", f"Work in {worktree.name}")


def _advance(worktree: Worktree, found: Comparison, work: str) -> None:
    if work != found.head:
        git = worktree.git()
        git.output("update-ref", "-m", "commit: uncommitted work", "HEAD", work, found.head)
        git.output("reset", "--quiet")


def plan_merge(worktree: Worktree) -> Merge:
    found, main = Comparison(worktree), Git(worktree.project)
    main.refuse_links()
    _require_base(main, found)
    _refuse_unfinished(worktree, found)
    work = result = _commit_of_all(worktree, found)
    if work == found.fork:
        raise EnclaveError(f"{visible(found.base)} has all of this worktree's work already.")
    if found.fork != found.base_tip:
        words = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z")
        done = main.attempt(*words, found.base_tip, work)
        tree, *conflicts = os.fsdecode(done.stdout).rstrip("\0").split("\0")
        if done.returncode:
            why = f"Both changed {_some(conflicts)}" if conflicts else "This needs git 2.38"
            raise EnclaveError(
                f"{why}, so nothing was merged. In the worktree, commit, run "
                f"`git merge {visible(found.base)}` and resolve any conflicts. Then merge again."
            )
        message = f"Merge branch '{worktree.name}'"
        result = main.line("commit-tree", tree, "-p", found.base_tip, "-p", work, "-m", message)
    paths = differing(main, found.base_tip, result)
    if needing := main.filtered(paths) or found.git.filtered(paths):
        raise EnclaveError(f"{_some(needing)} needs one of git's filters, so merge it with git.")
    return Merge(found, work, result, paths, _host_would_run(main, result, paths))


def _require_base(main: Git, found: Comparison) -> None:
    if main.branch() != found.base:
        place = short_path(main.tree)
        raise EnclaveError(f"{place} is no longer on {visible(found.base)}. Switch back to merge.")
    if main.commit_at("HEAD") != found.base_tip:
        raise EnclaveError(f"{visible(found.base)} has moved meanwhile. Merge again.")


def _host_would_run(main: Git, commit: str, paths: list[str]) -> list[str]:
    classifier = rules.Classifier(main.tree)
    suspects = set(filter(classifier.may_run, paths))
    return [
        path
        for path, entry in entries_in(main, commit, suspects).items()
        if entry.size > MAX_BYTES
        or stat.S_ISLNK(entry.mode)
        or classifier.would_run(path, main.output("cat-file", "blob", entry.ref))
    ]


def merge(worktree: Worktree, plan: Merge) -> None:
    """Merges exactly what was planned. Git refuses if that would overwrite an uncommitted file."""
    main = Git(worktree.project)
    main.refuse_links()
    _require_base(main, plan.comparison)
    main.output("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", plan.result)
    _advance(worktree, plan.comparison, plan.work)


def plan_removal(worktree: Worktree) -> Removal:
    inside = (f for f in overlapping_workspaces(worktree.folder) if is_within(f, worktree.folder))
    if any(is_live(run) for each in (worktree.folder, *inside) for run in logged_runs(each)):
        raise EnclaveError("A run is still going in this worktree. End it first.")
    found = Comparison(worktree)
    listed = found.git.names(*STATUS, "--untracked-files=normal", "--ignored")
    plan = Removal(found, [line[3:] for line in listed if line.startswith("!!")])
    staged = found.git.names("ls-files", "--stage", "-z")
    modules = (line.partition("\t")[2] for line in staged if line.startswith("160000"))
    places = [f"{worktree.git_folder}/modules", *(f"{worktree.folder}/{m}/.git" for m in modules)]
    if any(map(os.path.lexists, places)):
        raise EnclaveError(
            "This worktree's submodules may hold work of their own. Check them, then run "
            f"`git worktree remove --force --force {short_path(worktree.folder)}`."
        )
    _refuse_unfinished(worktree, found)
    if plan.has_work and not found.git.branch():
        raise EnclaveError("This worktree's work is on no branch. Run `git switch -c NAME` in it.")
    return plan


def remove(worktree: Worktree, limits: Limits) -> str:
    """Commits what is uncommitted, and removes the folder. Returns its last checkpoint's ID."""
    plan, history = plan_removal(worktree), History(worktree.folder, limits)
    found, main = plan.comparison, Git(worktree.project)
    main.refuse_links()
    work = _commit_of_all(worktree, found)
    checkpoint, _ = history.take("before the worktree was removed")
    gaps = (each for each in history.left_out(checkpoint) if each.reason != REASONS[REBUILDABLE])
    if lost := [each.path for each in gaps if not each.path.startswith("../")]:
        raise EnclaveError(f"No checkpoint can hold {_some(lost)}. Move or delete it first.")
    _advance(worktree, found, work)
    folders.remove(worktree.folder)
    if os.path.lexists(worktree.folder):
        raise EnclaveError(
            f"Can't remove all of {short_path(worktree.folder)}. Remove it yourself."
        )
    os.unlink(locations.worktree_record(worktree.folder))
    main.output("worktree", "remove", "--force", "--force", worktree.folder)
    is_spent = worktree.owns_branch and not plan.has_work
    if is_spent and main.commit_at(f"refs/heads/{worktree.name}") == found.head:
        main.attempt("branch", "--delete", worktree.name)
    return checkpoint.id
