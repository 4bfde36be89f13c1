"""Lays a Policy out as mounts: one wherever the access differs from that of the folder above."""

import os
from collections.abc import Iterable, Iterator

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.folder_search import listing
from enclave_tui.base.paths import is_device, is_within, with_ancestors
from enclave_tui.policy.home.places import HOME
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access, Rule
from enclave_tui.settings.globs import MAX_MATCHES


class Guard(NamedTuple):
    """A place that is hidden or read-only, inside one that is less so."""

    access: Access
    rule: Rule


class Mount(NamedTuple):
    path: str
    access: Access
    rule: Rule
    # The access of the mount that it sits in.
    around: Access
    # Whether other mounts or links lie below it.
    occupied: bool


def _changes(policy: Policy, rules: Iterable[Rule]) -> list[Mount]:
    paths = {rule.path for rule in rules if not rule.pattern}
    found: dict[str, Mount] = {}
    for path in sorted(paths, key=lambda each: each.split("/")):
        access, rule = policy.explain(path)
        above = path
        while above and above not in found:
            above = above.rpartition("/")[0]
        around = found[above or "/"].access if found else Access.HIDDEN
        own_private_folder = access is Access.PRIVATE and rule.path == path
        if path in ("/", "/dev") or access is not around or own_private_folder:
            found[path] = Mount(path, access, rule, around, occupied=False)
    return list(found.values())


def guards_and_openings(policy: Policy) -> tuple[dict[str, Guard], list[str]]:
    """Returns every guard, and every writable place in a read-only one, existing or not."""
    changes = _changes(policy, (*policy.reads, *policy.writes))
    guards = {
        path: Guard(access, rule)
        for path, access, rule, around, _ in changes
        if (around is Access.WRITE and access in (Access.READ, Access.PRIVATE))
        or (around is not Access.HIDDEN and access is Access.HIDDEN)
        if rule.if_missing != "remove"
    }
    opened = (each for each in changes if (each.around, each.access) == (Access.READ, Access.WRITE))
    return guards, [each.path for each in opened]


def mask_for(policy: Policy, path: str) -> str:
    """Returns what covers a hidden path. Each mask says "Permission denied", not "No such file".

    A link into a closed folder also makes tools that check first, such as Yarn, pass the file
    by. In a writable folder git would commit the link, so there it is a closed file.
    """
    near_git = policy.could_create(path) or is_within(path, policy.workspace)
    # Only the untracked files of a repository around the workspace are hidden one by one.
    near_git = near_git or policy.reads.deciding(path).source == HOME
    name = "mask" if near_git else "mask.link"
    return f"{policy.run_folder}/{'mask.d' if os.path.isdir(path) else name}"


def links(policy: Policy) -> dict[str, str]:
    """Returns the host's links that must be made again, because their folder is hidden."""
    out_of_sight = (Access.HIDDEN, Access.PRIVATE)
    return {
        place: text
        for place, text in policy.shown_links.items()
        if policy.access(os.path.dirname(place)) in out_of_sight and not is_device(place)
    }


def mounts(policy: Policy) -> list[Mount]:
    """Lists the mounts, parents first. A missing path is left out, unless the launch makes it."""
    rules = (
        rule
        for rule in (*policy.reads, *policy.writes)
        if os.access(rule.path, os.F_OK)
        or policy.is_created(rule)
        or is_within(rule.path, policy.run_folder)
    )
    present = [
        mount
        for mount in _changes(policy, rules)
        if mount.access is not Access.HIDDEN or os.path.exists(mount.path)
    ]
    below = [*(mount.path for mount in present), *links(policy)]
    occupied = with_ancestors(path.rpartition("/")[0] or "/" for path in below if path != "/")
    present += _neighbours(policy, occupied, {*below, *occupied})
    present.sort(key=lambda mount: mount.path.split("/"))
    return [mount._replace(occupied=True) if mount.path in occupied else mount for mount in present]


def _neighbours(policy: Policy, folders: set[str], taken: set[str]) -> Iterator[Mount]:
    """Yields masks for the other entries of a hidden folder that shows something.

    Left out, they would look deleted to git, and `git commit -a` would make it so.
    """
    for folder in folders:
        access, rule = policy.explain(folder)
        if access is Access.HIDDEN and is_within(folder, policy.workspace):
            paths = {f"{folder}/{name}" for name in listing(folder)[0]} - taken
            if len(paths) > MAX_MATCHES:
                raise EnclaveError(
                    f"Showing part of {folder} needs a mask for each of its other entries, which "
                    f"is more than the limit of {MAX_MATCHES}. Move that part out of it."
                )
            yield from (Mount(path, access, rule, access, occupied=False) for path in paths)
