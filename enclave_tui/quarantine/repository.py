"""Says where git would look for a work tree's settings and hooks, without starting git."""

import os
from functools import cached_property

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_bytes
from enclave_tui.base.paths import real_path
from enclave_tui.policy.git_config import GitConfig


class Repository:
    def __init__(self, own: str, tree: str) -> None:
        """`own` is the git folder with the work tree's HEAD. A bare repository has no `tree`."""
        self.own, self.tree = own, tree
        self.common = pointer_target(f"{own}/commondir") or own
        self.config_files = [f"{self.common}/config", f"{own}/config.worktree"]

    @cached_property
    def config(self) -> GitConfig:
        return GitConfig(*self.config_files)

    def hook_folders(self, user_config: GitConfig) -> list[str]:
        """Lists every folder whose hooks git may run, the default first.

        All of them count, since an include may or may not apply.
        """
        chosen = user_config["core.hookspath"] + self.config["core.hookspath"]
        start = self.tree or self.own
        return [f"{self.common}/hooks", *(os.path.join(start, each) for each in chosen)]


def repository_at(tree: str) -> Repository:
    """Returns a work tree's repository, or the one that `git init` would make there."""
    return Repository(pointer_target(f"{tree}/.git") or f"{tree}/.git", tree)


def pointer_target(path: str) -> str:
    """Returns the folder that a .git or a commondir leads to, or "" if there is none."""
    return real_path(named) if (named := pointed_path(path)) else ""


def pointed_path(path: str) -> str:
    """Returns what `pointer_target` does, before any link is followed."""
    if not os.access(path, os.F_OK):
        return ""
    if os.path.isdir(path):
        return path
    try:
        data = read_bytes(path) or b""
    except EnclaveError:
        return ""
    # As git reads it: spaces count, and a zero byte ends it.
    if not (text := os.fsdecode(data.rstrip(b"\r\n").partition(b"\0")[0])):
        return ""
    return os.path.join(os.path.dirname(path), text.removeprefix("gitdir: "))
