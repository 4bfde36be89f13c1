"""Finds what would let a refused operation through: the narrowest grant, or else advice."""

import os
import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from enclave_tui.base import locations
from enclave_tui.base.paths import is_within, lineage, real_path
from enclave_tui.base.text import command_line, quoted, short_path, visible
from enclave_tui.blocked.confirming import BYTECODE, Confirmed
from enclave_tui.policy.hazards import SECRET
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import GIT, GIT_CONFIG
from enclave_tui.policy.rules import SECRETS, Access, file_or_folder
from enclave_tui.policy.widening import DEFAULTS

# Folders that many programs share, so that one program's need is no reason to open them.
_SHARED_IN_HOME = (
    *(".local", ".local/lib", ".var", "Desktop", "Documents", "Library", "Library/Caches"),
    *("Library/Application Support", "Library/Logs", "Library/Preferences"),
)
_SHARED = re.compile(r"/(private/)?([^/]*|usr/(local|local/lib|lib|share)|var/(lib|log|cache|tmp))")
_TEMPORARY_NAME = re.compile(r"^\.?tmp\.?\w{6}|\.(tmp|lock|swp)\b|^sed\w{6}$|XXX")
_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh", "nu")
_PLAIN_COMMAND = re.compile(r"""(?!cd |\w+=)(?:[\w @%+=:,./~-]|'[^']*'|"[^"$`\\]*")+""")
UNNAMED = "enclave unboxexec -- COMMAND"
_ON_THE_HOST = f"Use the host: {UNNAMED}"
_ADVICE = {
    GIT: f"Git runs what this says. {_ON_THE_HOST}",
    "filesystem.deny_write": "Take it out of filesystem.deny_write.",
    "filesystem.deny_read": "Take it out of filesystem.deny_read, or add it to allow_read.",
    'sandbox.workspace = "read-only"': "Add it to filesystem.allow_write, or change that setting.",
}
_ADVICE[GIT_CONFIG] = _ADVICE[GIT]


class Remedy(NamedTuple):
    # Refusals with the same place share a row.
    place: str
    proposal: str = ""
    advice: str = ""
    # "file" or "folder": what the proposal must be created as, if a grant would guess wrong.
    create: str = ""
    # Whether the row may fold into one for a folder above.
    folds: bool = False


def remedy_for(policy: Policy, refused: Confirmed) -> Remedy:
    path, rule = refused.path, refused.rule
    if BYTECODE.search(path):
        return Remedy("__pycache__", advice="Python carries on without its cache of bytecode.")
    by_default = rule.source in DEFAULTS
    if by_default and refused.writing and refused.access is not Access.PRIVATE:
        return _narrowest(policy, refused)
    folder = os.path.dirname(path)
    if by_default or refused.access is Access.PRIVATE:
        place = path if is_shared(policy, folder) else folder
        if not by_default:
            return Remedy(place, advice=advice_for(refused), folds=True)
        if is_within(policy.home, path):
            return Remedy(path, advice="Allow a folder in it, with enclave allow --read PATH.")
        return _to_show(place, path)._replace(folds=not is_shared(policy, place))
    place = path if rule.pattern else rule.path
    if not refused.writing and rule.source.endswith(SECRET):
        return _to_show(place, path)
    if not refused.writing or rule.source in _ADVICE:
        return Remedy(place, advice=advice_for(refused))
    # A secret or a protected path: no more of it than was asked for.
    needs_folder = refused.operation == "entry" or not os.path.lexists(path)
    if needs_folder and is_within(folder, place):
        path = next(step for step in lineage(folder) if step == place or os.path.isdir(step))
    return Remedy(place, path, create=_to_create(path, refused))


def naming(advice: str, line: str) -> str:
    """Puts the shell line that failed in the place of COMMAND, if it is short and plain to read."""
    line = line.strip()
    # An agent's hook drops advice that could close a tag.
    if not (advice.endswith(UNNAMED) and 0 < len(line) <= 200 and "<" not in line):
        return advice
    if visible(line) != line:
        return advice
    # unboxexec takes words, and the sandbox's shell would act on the rest.
    command = line if _PLAIN_COMMAND.fullmatch(line) else f"sh -c {quoted(line)}"
    return f"{advice.removesuffix('COMMAND')}{command}"


def line_of_run(policy: Policy, command: Sequence[str]) -> str:
    """Returns a run's command as a line, unless that is an agent or a shell, which run others."""
    words = [word for word in command if not word.startswith("-")]
    is_shell = len(words) == 1 and os.path.basename(words[0]) in _SHELLS
    return "" if policy.agents or is_shell else command_line(command)


def _to_show(place: str, path: str) -> Remedy:
    real = real_path(path)
    if not os.path.exists(real):
        return Remedy(place, advice="It isn't there outside the sandbox either.")
    return Remedy(place, path, "" if real == path else f"It leads to {short_path(real)}.")


def advice_for(refused: Confirmed) -> str:
    """Advises when no grant would help. It uses only the rule, so the sandbox may hear it."""
    source = refused.rule.source
    if refused.access is Access.PRIVATE:
        setting = "allow_write" if refused.writing else "allow_read"
        return (
            f"The sandbox has a {short_path(refused.rule.path)} of its own. Add the path to "
            f"filesystem.{setting}, or to network.unix_sockets if it is a socket."
        )
    if source.startswith("the custom profile"):
        return "Change the profile."
    if source == SECRETS and not refused.writing:
        return f"It is one of the user's secrets. {_ON_THE_HOST}"
    return _ADVICE.get(source, _ON_THE_HOST)


def _narrowest(policy: Policy, refused: Confirmed) -> Remedy:
    """Proposes a file's whole folder, as editors save by renaming, unless that is shared."""
    path = refused.path
    steps = list(lineage(path))
    present = next(index for index, step in enumerate(steps) if os.path.exists(step))
    folder = os.path.dirname(path)
    is_temporary = present > 0 and _TEMPORARY_NAME.search(os.path.basename(path))
    changes_folder = refused.operation == "entry" or is_temporary
    makes_folder = refused.operation == "folder" and not is_temporary
    if present > 1 or (present == 1 and makes_folder):
        # A grant creates the folder, so the first that is missing will do.
        choices, around = steps[:present][::-1], steps[present]
    elif os.path.isdir(path) and not changes_folder:
        choices, around = [path], path
    else:
        choices, around = [folder] if changes_folder else [folder, path], folder
    proposal = next((each for each in choices if not is_shared(policy, each)), "")
    place = (proposal or path) if is_shared(policy, around) else around
    if not os.access(steps[present] if present or not changes_folder else folder, os.W_OK):
        return Remedy(place, advice="You can't write there outside the sandbox either.", folds=True)
    if not proposal:
        shared = short_path(choices[-1])
        if not os.path.exists(choices[-1]):
            return Remedy(place, advice=f"Create {shared} outside the sandbox, and try again.")
        return Remedy(place, advice=f"That needs all of {shared}. {_ON_THE_HOST}")
    create = _to_create(proposal, refused)
    is_file = (create or file_or_folder(path)) == "file" if present else os.path.isfile(path)
    alone = proposal == path and is_file
    advice = "This file alone: a program that saves by renaming will still fail." if alone else ""
    return Remedy(place, proposal, advice, create, folds=True)


def _to_create(proposal: str, refused: Confirmed) -> str:
    if os.path.lexists(proposal):
        return ""
    if proposal != refused.path or refused.operation == "folder":
        needed = "folder"
    elif refused.operation in ("open", "write"):
        needed = "file"
    else:
        return ""
    return "" if needed == file_or_folder(proposal) else needed


def is_shared(policy: Policy, folder: str) -> bool:
    """Tells whether a folder is too wide to propose, as it holds home or other projects."""
    return (
        is_within(policy.home, folder)
        or is_within(policy.workspace, folder)
        or folder in _shared_in(policy.home)
        or _SHARED.fullmatch(folder) is not None
    )


@cache
def _shared_in(home: str) -> set[str]:
    folders = [*map(locations.xdg, locations.XDG_DEFAULTS)]
    folders += (f"{home}/{name}" for name in _SHARED_IN_HOME)
    return set(map(real_path, folders))


def create(path: str, kind: str) -> None:
    """Creates a missing path as the empty file or folder that the refused program wanted."""
    if kind and not os.path.lexists(path) and os.path.realpath(path) == path:
        if kind == "folder":
            os.makedirs(path, 0o700)
        else:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
