"""Makes a worktree, with the ignored files that .worktreeinclude names."""

import fcntl
import os
import shutil
import stat
from contextlib import suppress

from enclave_tui.base import locations, walk
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import real_path
from enclave_tui.base.text import counted, short_path, visible
from enclave_tui.integrations.worktrees.git import Git
from enclave_tui.integrations.worktrees.worktree import (
    Worktree,
    folder_of,
    name_problem,
    worktree_at,
)
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.git_config import git_text
from enclave_tui.policy.rules import Access
from enclave_tui.quarantine import rules
from enclave_tui.quarantine.entries import LINK, MAX_BYTES, Content
from enclave_tui.quarantine.store import Store
from enclave_tui.settings.scopes import Selection, load_settings

INCLUDE_FILE = ".worktreeinclude"


def open_worktree(selection: Selection, name: str) -> tuple[Worktree, list[str]]:
    """Returns the project's worktree of this name, made if need be, and what to tell the user."""
    project = locations.project_of(selection.workspace)
    if problem := name_problem(name):
        raise EnclaveError(problem)
    if not os.path.isdir(f"{project}/.git") or os.path.islink(f"{project}/.git"):
        raise EnclaveError(
            f"{short_path(project)} has no .git folder. For a worktree, start at the top of a "
            "repository's main checkout."
        )
    os.makedirs(folder_of(project), 0o700, exist_ok=True)
    lock = os.open(folder_of(project), walk.FOLDER_FLAGS)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder = folder_of(project, name)
        if not os.path.lexists(folder):
            return _make(selection._replace(workspace=project), name, folder)
        if known := worktree_at(folder):
            return known, []
        raise EnclaveError(f"{short_path(folder)} is in the way. Move it, or choose another name.")
    finally:
        os.close(lock)


def _make(selection: Selection, name: str, folder: str) -> tuple[Worktree, list[str]]:
    project = selection.workspace
    main = Git(project)
    main.refuse_links()
    if not main.commit_at("HEAD"):
        raise EnclaveError("This repository has no commit to start a worktree from. Make one.")
    included = _included(main, selection)
    # Git remembers a worktree whose folder was deleted by hand.
    for words in (("unlock",), ("remove", "--force")):
        main.attempt("worktree", *words, folder)
    is_new = not main.commit_at(f"refs/heads/{name}")
    start = ["-b", name, folder, "HEAD"] if is_new else [folder, name]
    # The lock keeps git from pruning it in a sandbox, where its folder is hidden.
    main.output("worktree", "add", "--quiet", "--no-checkout", "--lock", *start)
    try:
        own = f"{main.common}/worktrees/{os.path.basename(git_text(f'{folder}/.git'))}"
        worktree = Worktree(folder, project, name, main.branch(), own, is_new)
        git = worktree.git()
        git.output("read-tree", "--reset", "-u", "HEAD")
        tracked = git.names("ls-files", "-z")
        notes = _set_aside(worktree, git, tracked) + _copy(worktree, included)
        if needing := git.filtered(tracked):
            notes.append(
                f"Git's filters were not run on {counted(len(needing), 'file')}, such as "
                f"{visible(needing[0])}. For Git LFS, run `git lfs checkout` in the worktree."
            )
        worktree.save()
    except BaseException:
        main.attempt("worktree", "remove", "--force", "--force", folder)
        raise
    return worktree, notes


def _included(main: Git, selection: Selection) -> list[str]:
    """Lists the ignored files that .worktreeinclude names, and that a sandbox may read already."""
    listed = f"{main.tree}/{INCLUDE_FILE}"
    if os.path.islink(listed) or not os.path.isfile(listed):
        return []
    untracked = ("ls-files", "-z", "--others", "--ignored")
    named = main.names(*untracked, f"--exclude-from={listed}")
    ignored = set(main.names(*untracked, "--exclude-standard"))
    policy = build_policy(load_settings(selection._replace(ignore_untrusted=True)))
    return [
        path
        for path in named
        if path in ignored and not path.endswith("/")
        if os.path.islink(f"{main.tree}/{path}")
        or policy.access(f"{main.tree}/{path}") is not Access.HIDDEN
    ]


def _copy(worktree: Worktree, paths: list[str]) -> list[str]:
    failed = []
    for path in paths:
        target = f"{worktree.folder}/{path}"
        try:
            # Nothing runs in the worktree yet, but a commit may have put a link on the way.
            if real_path(target) != target or os.path.lexists(target):
                raise FileExistsError
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if os.path.islink(source := f"{worktree.project}/{path}"):
                os.symlink(os.readlink(source), target)
                continue
            with (
                open(walk.open_file(worktree.project, path), "rb") as old,
                open(target, "xb") as new,
            ):
                os.fchmod(new.fileno(), os.fstat(old.fileno()).st_mode & 0o777)
                shutil.copyfileobj(old, new)
        except OSError:
            failed.append(visible(path))
    return (
        [f"{counted(len(failed), 'file')} could not be copied, such as {failed[0]}."]
        if failed
        else []
    )


def _content(top: str, path: str) -> Content | None:
    with suppress(OSError):
        mode = os.lstat(f"{top}/{path}").st_mode
        if stat.S_ISLNK(mode):
            return Content(os.fsencode(os.readlink(f"{top}/{path}")), LINK)
        if stat.S_ISREG(mode):
            with open(walk.open_file(top, path), "rb") as file:
                return Content(file.read(MAX_BYTES), mode & 0o777)
    return None


def _set_aside(worktree: Worktree, git: Git, tracked: list[str]) -> list[str]:
    """Quarantines what the host would run and the main checkout lacks: a sandbox can commit it."""
    folder, held = worktree.folder, []
    classifier = rules.Classifier(folder)
    for path in filter(classifier.may_run, tracked):
        new, known = _content(folder, path), _content(worktree.project, path)
        if not new or (known and (known.data, known.is_link) == (new.data, new.is_link)):
            continue
        if reason := classifier.would_run(path, new.data, is_link=new.is_link):
            Store(folder).hold(f"{folder}/{path}", new, reason, "")
            os.unlink(f"{folder}/{path}")
            held.append(path)
    if not held:
        return []
    git.output("update-index", "--skip-worktree", "-z", "--stdin", given=held)
    return [
        f"The host would run {visible(held[0])}, which differs from the main checkout's, so it was "
        "set aside. `enclave quarantine` in the worktree lists all that was."
    ]
