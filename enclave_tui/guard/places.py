"""The folders in which a line's commands may run, and what git would obey there."""

import os
import re
from collections.abc import Iterable

from enclave_tui.base.errors import SettingsError
from enclave_tui.base.files import read_bytes
from enclave_tui.base.paths import MAX_PATH, lineage
from enclave_tui.guard.command import Command
from enclave_tui.guard.programs import Programs
from enclave_tui.policy.git_config import global_config
from enclave_tui.policy.rules import Access
from enclave_tui.quarantine.repository import Repository, repository_at

_MAX_FOLDERS = 32
# The keys whose programs a git that only reads may start, and includes, which may hold more.
_NAMES_A_PROGRAM = re.compile(
    rb"""\[(?:include|pager)
      | (?:^|\])[ \t]*(?:fsmonitor|external|command|textconv|clean|smudge|process|driver|program
                        |pager|uploadpack|defaultkeycommand)[ \t]*=
        (?![ \t]*(?:true|false|git-lfs[ ](?:(?:clean|smudge)[ ]--[ ]%f|filter-process))\r?$)""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)


def folders_of(commands: Iterable[Command], start: str, *, loops: bool) -> set[str]:
    """Returns where a line may run, as any cd may fail. The set is empty when that is unknown."""
    folders = {start}
    moves = [each for each in commands if each.argv[:1] in (["cd"], ["pushd"]) and not each.guessed]
    climbs = any(".." in each.argv[-1] for each in moves)
    for command in moves:
        if (argv := command.argv)[1:] == ["-"]:
            continue
        target = argv[1] if argv[1:] else os.path.expanduser("~")
        if loops or argv[2:] or command.words[-1].known or len(target) >= MAX_PATH:
            return set()
        # Below a folder that isn't there, nothing is.
        starts = folders if climbs else {start, *filter(os.path.isdir, folders)}
        folders |= {os.path.normpath(os.path.join(each, target)) for each in starts}
        if len(folders) > _MAX_FOLDERS:
            return set()
    return folders


def steers_git(programs: Programs, folders: list[str]) -> bool:
    """Tells whether git, in any of the folders, would run a program that a command chose."""
    if any(len(folder) >= MAX_PATH or "\0" in folder for folder in folders):
        return True
    real, policy = [os.path.realpath(folder) for folder in folders], programs.policy
    if policy.sandboxed and Access.PRIVATE in map(policy.access, real):
        return True  # We don't see what the sandbox has there.
    # Git passes over a folder that only looks like a repository, so every ancestor counts.
    for top in {top for folder in real for top in lineage(folder)}:
        for each in (repository_at(top).own, top):
            has_head = os.access(f"{each}/HEAD", os.F_OK, follow_symlinks=False)
            if has_head and _steers(programs, Repository(each, top)):
                return True
    return False


def _steers(programs: Programs, repository: Repository) -> bool:
    planted = (path for path in repository.config_files if _is_planted(programs, path))
    try:
        texts = [read_bytes(path) for path in planted]
    except SettingsError:
        return True
    # `git status` refreshes the index.
    hooks = (f"{each}/post-index-change" for each in repository.hook_folders(global_config()))
    return any(_NAMES_A_PROGRAM.search(text or b"") for text in texts) or any(
        _is_planted(programs, hook) for hook in hooks
    )


def _is_planted(programs: Programs, path: str) -> bool:
    return os.path.lexists(path) and programs.is_changeable(path)
