"""Shows a hidden repository around the workspace, but only the files that git tracks there.

Git needs to see those, or it would take them for deleted.
"""

import hashlib
import os
import subprocess
from collections.abc import Container, Sequence

from enclave_tui.base import locations
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.paths import is_within, lineage, programs_named
from enclave_tui.policy.git_config import (
    GIT_OPTIONS,
    GitConfig,
    git_text,
    global_config,
    include_option,
    literal_pattern,
)
from enclave_tui.policy.home.places import HOME
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Rule, Rules

REPOSITORY = "the workspace's repository"
# Each takes a mount or a rule. Past this, the whole repository stays hidden.
MAX_HIDDEN = 2000
_PATIENCE_SECONDS = 10
_FORMAT = b"1"
_SUBMODULE = "160000"


class Enclosing(NamedTuple):
    # What git doesn't track outside the workspace.
    untracked: list[str]
    # Files for the launch to write, and the variables that make git pass the untracked ones by.
    files: dict[str, bytes]
    variables: dict[str, str]


def enclosing(
    top: str, workspace: str, run_folder: str, writable: Sequence[str], needed: Container[str]
) -> Enclosing | None:
    """Returns None if git can't list its files. `needed` has its hooks and settings."""
    if (listed := _index(top, [top, "/tmp", "/private/tmp", *writable])) is None:
        return None
    known = _read_record(top)
    # A sandbox can add any name to the index. So a new one counts only with its file's content.
    tracked = {
        name
        for name, blob in listed.items()
        if known is None or name in known or _holds(f"{top}/{name}", blob)
    }
    untracked = _untracked(top, workspace, tracked, needed)
    if len(untracked) > MAX_HIDDEN:
        return None
    files, variables = _ignoring(top, untracked, f"{run_folder}/git")
    if tracked != known:
        files[_record(top)] = b"\0".join([_FORMAT, *map(os.fsencode, tracked)])
        # By this, `enclave prune` can tell when the repository is gone.
        files[f"{locations.project_state(top)}/workspace"] = os.fsencode(top)
    # A link tells nothing but its text, and what it leads to has rules of its own.
    return Enclosing([path for path in untracked if not os.path.islink(path)], files, variables)


def _index(top: str, unsafe: list[str]) -> dict[str, str] | None:
    """Maps each file in the index to the name of its content."""
    for git in programs_named("git"):
        places = (git, os.path.realpath(git))
        if not any(is_within(place, folder) for place in places for folder in unsafe):
            break
    else:
        return None
    nested = ["--recurse-submodules"] if os.path.exists(f"{top}/.gitmodules") else []
    try:
        output = subprocess.run(
            [git, "-c", "core.fsmonitor=false", "ls-files", "--stage", "-z", *nested],
            cwd=top,
            env={"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    rows = (row.split("\t", 1) for row in os.fsdecode(output).split("\0") if row)
    return {name: state.split()[1] for state, name in rows if not state.startswith(_SUBMODULE)}


def _record(top: str) -> str:
    return f"{locations.project_state(top)}/tracked"


def _read_record(top: str) -> set[str] | None:
    """Returns the files that last counted as tracked, for whichever part of the repository."""
    try:
        with open(_record(top), "rb") as file:
            version, *names = file.read().split(b"\0")
    except OSError:
        return None
    return set(map(os.fsdecode, names)) if version == _FORMAT else set()


def _holds(path: str, blob: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return os.path.islink(path)
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return False
    method = "sha256" if len(blob) == 64 else "sha1"
    # Git may have stored it with other line endings, or as a pointer of LFS.
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"
    forms = (
        data,
        data.replace(b"\r\n", b"\n"),
        pointer % (hashlib.sha256(data).hexdigest().encode(), len(data)),
    )
    return any(hashlib.new(method, b"blob %d\0%s" % (len(f), f)).hexdigest() == blob for f in forms)


def shown_paths(top: str, workspace: str) -> set[str]:
    """Returns the files that last counted as tracked, and the folders on the way to them."""
    tracked = _read_record(top) or set()
    return {*(f"{top}/{name}" for name in tracked), *_folders(top, workspace, tracked)}


def with_late_file_hidden(policy: Policy, path: str) -> Policy:
    """Returns a Policy that knows it, if Linux hides this path because it came after the launch."""
    rule = policy.reads.deciding(path)
    if policy.system != "linux" or f"{policy.run_folder}/git/ignored" not in policy.fresh_files:
        return policy
    if not (rule.allow and rule.source == REPOSITORY and is_within(policy.workspace, rule.path)):
        return policy
    shown = shown_paths(rule.path, policy.workspace)
    late = [step for step in lineage(path) if step not in shown][-1:]
    if (
        not late
        or late[0].endswith("/.git")
        or not os.path.exists(late[0])
        or os.path.islink(late[0])
    ):
        return policy
    return policy._replace(reads=Rules([*policy.reads, Rule(False, late[0], HOME)]))


def _folders(top: str, workspace: str, tracked: set[str]) -> set[str]:
    parents = {f"{top}/{name}".rpartition("/")[0] for name in tracked}
    return {step for parent in (*parents, workspace) for step in lineage(parent)}


def _untracked(top: str, workspace: str, tracked: set[str], needed: Container[str]) -> list[str]:
    folders = _folders(top, workspace, tracked)
    found, pending = [], [top]
    for folder in pending:
        try:
            entries = list(os.scandir(folder))
        except OSError:
            found.append(folder)
            continue
        for entry in entries:
            path = entry.path
            if path == workspace or path in needed or entry.name == ".git":
                continue
            if not entry.is_dir(follow_symlinks=False):
                found += [] if path[len(top) + 1 :] in tracked else [path]
            else:
                (pending if path in folders else found).append(path)
    return found


def git_folder(top: str) -> str:
    if os.path.isdir(own := f"{top}/.git"):
        return own
    return os.path.realpath(os.path.join(top, git_text(own).removeprefix("gitdir: ")))


def _ignoring(top: str, paths: list[str], folder: str) -> tuple[dict[str, bytes], dict[str, str]]:
    """Adds the paths to the user's ignored ones, or `git add -A` would fail on them."""
    own = git_folder(top)
    chosen = [
        f"{locations.xdg('XDG_CONFIG_HOME')}/git/ignore",
        *global_config()["core.excludesfile"],
    ]
    chosen += GitConfig(f"{own}/config")["core.excludesfile"]
    lines = [git_text(os.path.join(top, chosen[-1]))]
    lines += (literal_pattern(path[len(top) :]) for path in paths)
    files = {
        f"{folder}/ignored": os.fsencode("\n".join([*lines, ""])),
        f"{folder}/ignoring": os.fsencode(f'[core]\n\texcludesFile = "{folder}/ignored"\n'),
    }
    return files, {GIT_OPTIONS: include_option(own, f"{folder}/ignoring")}
