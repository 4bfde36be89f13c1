"""The worktrees that we have made. Only our own record says whose they are, never git's files."""

import os
import re
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_store, write_store
from enclave_tui.base.paths import real_path
from enclave_tui.base.text import short_path, visible
from enclave_tui.integrations.worktrees.git import Git
from enclave_tui.policy.git_config import git_text

_NAME = r"\w[\w.-]*(/\w[\w.-]*)*"
MAX_NAME = 100


class Worktree(NamedTuple):
    folder: str
    project: str
    # Its name is also its branch's.
    name: str
    # The branch that it started from, or "" if the project was on none.
    base: str
    # Its own folder within the project's .git/worktrees.
    git_folder: str
    # Whether its branch was made for it. Any other outlasts it.
    owns_branch: bool

    def git(self) -> Git:
        if git_text(f"{self.git_folder}/commondir") != "../..":
            raise EnclaveError(
                f"{short_path(self.git_folder)} is missing or damaged, so this is no worktree of "
                f"{short_path(self.project)} any more. Your files are in {short_path(self.folder)}."
            )
        return Git(self.project, self.folder, self.git_folder)

    def save(self) -> None:
        write_store(locations.worktree_record(self.folder), self._asdict())
        os.makedirs(locations.project_state(self.project), 0o700, exist_ok=True)
        for each in (self.folder, self.project):
            locations.note_workspace(each)


def worktree_at(folder: str) -> Worktree | None:
    path = locations.worktree_record(folder)
    if not (record := read_store(path)):
        return None
    if not all(type(record.get(name)) is kind for name, kind in Worktree.__annotations__.items()):
        raise EnclaveError(f"{path} is damaged. Delete it.")
    return Worktree(*(record[name] for name in Worktree._fields))


def folder_of(project: str, name: str = "") -> str:
    """Returns a worktree's place. It is outside the project, whose agents could write it there."""
    parts = (locations.worktrees_folder(), locations.project_key(project), name.replace("/", "+"))
    return real_path(os.path.join(*parts))


def worktrees_of(project: str) -> list[Worktree]:
    top = folder_of(project)
    names = sorted(os.listdir(top)) if os.path.isdir(top) else []
    return list(filter(None, (worktree_at(f"{top}/{name}") for name in names)))


def unused_name(project: str) -> str:
    """Suggests a name that no branch has, since a worktree would start from that branch's work."""
    taken = {each.name for each in worktrees_of(project)}
    with suppress(EnclaveError):
        # Making the worktree reports what is wrong with the repository.
        refs = Git(project).line("for-each-ref", "--format=%(refname)", "refs/heads/agent-*")
        taken.update(ref.removeprefix("refs/heads/") for ref in refs.split())
    return next(name for n in count(1) if (name := f"agent-{n}") not in taken)


def name_problem(name: str) -> str:
    is_plain = len(name) <= MAX_NAME and re.fullmatch(_NAME, name, re.ASCII)
    if is_plain and not re.search(r"\.\.|\.$|\.lock(/|$)|^HEAD$", name):
        return ""
    return (
        f"'{visible(name[:MAX_NAME])}' can't name a worktree. Use a branch's name of up to "
        f"{MAX_NAME} letters, digits and . _ - /"
    )
