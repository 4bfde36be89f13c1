"""Shows a live sandbox a place that was hidden from it. It arrives read-only."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from enclave_tui.base.paths import PathSet, is_within, lineage
from enclave_tui.policy.home.places import HOME
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.process.linux.libc import call
from enclave_tui.sandbox.linux import layout, mounts
from enclave_tui.sandbox.linux.mounts import Mounts


def can_reveal(before: Policy, path: str) -> bool:
    """Tells whether a mount here would show no match of a denied pattern.

    A pattern that starts in a place which is shown already has its masks, and they are kept.
    """
    return not any(
        rule.may_match_in(path)
        for rule in before.reads
        if rule.pattern and not rule.allow
        if not (is_within(rule.path, path) and before.reads.deciding(rule.path).allow)
    )


def reveal(sandbox: Mounts, policy: Policy, path: str) -> None:
    """Mounts a hidden place. The mount monitor calls it, so that no guard changes meanwhile."""
    links = layout.links(policy)
    standing = set(filter(os.path.lexists, links))
    # A path that stays hidden is a link to something that is shown.
    if policy.access(path) is not Access.HIDDEN:
        _mount(sandbox, policy, path)
    for place, text in links.items():
        is_wanted = place in standing or policy.explain(place)[1].source == HOME
        if is_wanted and not os.path.lexists(place):
            with _room_for(policy, place) as name:
                os.symlink(text, name)


def _mount(sandbox: Mounts, policy: Policy, path: str) -> None:
    """Covers the path, in one step, with the host's folder and copies of the mounts inside it."""
    covered = sandbox.outermost_below(path)
    sandbox.share_all()
    with ExitStack() as descriptors:

        def closed_later(descriptor: int) -> int:
            descriptors.callback(os.close, descriptor)
            return descriptor

        inner = {each.place: closed_later(mounts.clone(each.place)) for each in covered}
        # Put together out of its sight, so that the sandbox never sees what the masks cover.
        with sandbox.in_a_copy_of_the_host():
            kept = {place: tree for place, tree in inner.items() if _is_kept(policy, place, tree)}
            host_tree = closed_later(sandbox.clone_exactly(path))
            mounts.set_attributes(
                host_tree, mounts.RECURSIVE, add=mounts.READ_ONLY, propagation=mounts.PRIVATE
            )
            mounts.attach(host_tree, path)
            guarded_already = PathSet(kept)
            for secret in _hidden_below(policy, path):
                if not any(folder in guarded_already for folder in lineage(secret)):
                    mounts.bind(layout.mask_for(policy, secret), secret, read_only=True)
            for place, tree in kept.items():
                if policy.access(os.path.dirname(place)) is Access.HIDDEN:
                    _make_mount_point(policy, place, tree)
                mounts.attach(tree, place)
            whole = closed_later(sandbox.clone_exactly(path))
        _make_mount_point(policy, path, whole)
        mounts.attach(whole, path)
    sandbox.covered.update(each.number for each in covered)


def _is_kept(policy: Policy, place: str, tree: int) -> bool:
    """Tells whether a mount is still needed, and the host still has a place for it."""
    access, around = policy.access(place), policy.access(os.path.dirname(place))
    is_folder = os.path.isdir(tree)
    # A folder is always kept: a process may be in it, and needs the later guards too.
    is_needed = is_folder or around is Access.HIDDEN or access is not around
    is_there = os.path.exists(place) and os.path.realpath(place) == place
    is_shown = access is not Access.HIDDEN
    return is_needed and is_shown and is_there and is_folder == os.path.isdir(place)


def _make_mount_point(policy: Policy, path: str, tree: int) -> None:
    if not os.path.lexists(path):
        with _room_for(policy, path) as name:
            if os.path.isdir(tree):
                os.mkdir(name)
            else:
                os.close(os.open(name, os.O_CREAT, 0))


def _hidden_below(policy: Policy, path: str) -> Iterable[str]:
    guards = layout.guards_and_openings(policy)[0]
    for place, guard in guards.items():
        if guard.access is not Access.READ and is_within(place, path) and os.path.exists(place):
            yield place


@contextmanager
def _room_for(policy: Policy, path: str) -> Iterator[str]:
    """Enters a writable view of what replaces a hidden folder. Yields the path's name there."""
    above = next(filter(os.path.lexists, lineage(path)))
    if os.path.samefile(above, f"{policy.run_folder}/mask.d"):
        # Every hidden folder shows the same mask, so this one needs a stand-in of its own.
        call("mount", "hidden", above, "tmpfs", 0, "mode=0111")
        call("mount", None, above, None, mounts.REMOUNT_READ_ONLY, None)
    writable = mounts.clone(above)
    try:
        mounts.set_attributes(writable, 0, clear=mounts.READ_ONLY)
        os.fchdir(writable)
        name = os.path.relpath(path, above)
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        yield name
    finally:
        os.chdir("/")
        os.close(writable)
