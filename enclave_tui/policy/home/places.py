"""Works out what is hidden with the home folder, and what harmless things stay shown there."""

import os
from collections.abc import Iterable, Mapping

from enclave_tui.base import data, locations
from enclave_tui.base.paths import is_within, lineage, real_path
from enclave_tui.base.text import quoted, short_path
from enclave_tui.policy.home.second_mounts import SecondMounts, host_mounts, is_the_systems
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.policy.rules import SYSTEM_READABLE, Rule, Rules
from enclave_tui.settings.settings import Settings

HOME = "filesystem.home"


def private_places() -> list[str]:
    """Returns the real paths of other users' homes and of drives."""
    lists = data.load("builtin/home")
    places = [path for path in lists["hidden"] if os.path.isdir(path)]
    # A company's homes may be anywhere, such as in /nfs/home.
    parent = os.path.dirname(locations.home())
    if (
        os.path.basename(parent).lower() in ("home", "homes", "users")
        and os.stat(parent).st_uid == 0
    ):
        places.append(parent)
    drives = (mount.point for mount in host_mounts() if mount.kind in lists["drives"])
    places += (point for point in drives if not is_the_systems(point))
    real = dict.fromkeys(map(real_path, places))
    return [path for path in real if path not in ("/", locations.home())]


def harmless_settings() -> Needs:
    needs = Needs("harmless settings")
    listed = (path for entry in data.load("builtin/home")["harmless"] for path in expand(entry))
    needs.shown = [path for path in listed if os.access(path, os.F_OK)]
    return needs


def named_files(variables: Mapping[str, str], settings: Settings) -> Needs:
    """Shows the files that variables name, since a variable is of no use without its file."""
    needs = Needs("named by a passed variable")
    for name, value in variables.items():
        # Our own variables name places that have their own rules.
        if value != os.environ.get(name) and name not in settings["env.set"]:
            continue
        if name in data.load("builtin/home")["folder_variables"]:
            needs.shown += filter(is_showable, value.split(":"))
        elif name != "GIT_CONFIG_GLOBAL" and os.path.isabs(value) and os.path.isfile(value):
            needs.shown.append(value)
    return needs


def is_showable(path: str) -> bool:
    """Tells whether a path exists, and is narrower than the home folder."""
    exists = os.path.isabs(path) and os.path.exists(path)
    return exists and not is_within(locations.home(), os.path.realpath(path))


def with_second_mounts(reads: Rules, workspace: str) -> Rules:
    """Hides what is hidden under each of its other paths too."""
    seconds = SecondMounts(host_mounts())
    if not seconds.any:
        return reads
    rules = list(reads)
    weak, strong = [], []
    for rule in rules:
        if rule.allow or rule.pattern or is_the_systems(rule.path):
            continue
        for part, second in seconds.of(rule.path):
            if reads.deciding(part) != rule or not reads.deciding(second).allow:
                continue
            # A whole folder such as the home gives way to what is shown in it. A secret doesn't.
            if rule.source == HOME or rule.private or is_within(workspace, second):
                weak.append(Rule(False, second, rule.source))
            else:
                strong.append(Rule(False, second, rule.source))
    ordered = []
    for rule in rules:
        ordered.append(rule)
        if rule.source == SYSTEM_READABLE:
            ordered += (each for each in weak if is_within(each.path, rule.path))
    return Rules([*ordered, *strong])


def hidden_repository(workspace: str, hidden: Iterable[str], shown: Iterable[str]) -> str:
    """Returns the work tree that the workspace is a part of, if it is hidden."""
    top = next((tree for tree in lineage(workspace) if os.path.lexists(f"{tree}/.git")), workspace)
    if top == workspace or is_within(locations.home(), top):
        return ""
    is_hidden = any(is_within(top, each) for each in hidden)
    return top if is_hidden and not any(is_within(top, each) for each in shown) else ""


def repository_note(top: str) -> str:
    return (
        f"Git doesn't work here, because the rest of the repository {short_path(top)} is hidden. "
        f"To show it and allow commits, run: enclave allow --read {quoted(top)} --always"
    )
