"""Shows a live sandbox a place that was hidden from it. It arrives read-only."""

import os
from collections.abc import Iterable

from enclave_tui.base.paths import is_within, lineage
from enclave_tui.policy.home.places import HOME
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import GRANT, Access, Rule
from enclave_tui.process.linux.libc import call
from enclave_tui.sandbox.linux import layout, mounts


def can_reveal(before: Policy, path: str) -> bool:
    """Tells whether a new mount here would cover no other, and show no match of a pattern."""
    return not any(
        rule.may_match_in(path)
        if rule.pattern
        else rule.allow and is_within(rule.path, path) and os.path.lexists(rule.path)
        for rule in (*before.reads, *(each for each in before.writes if each.source == GRANT))
        if not _is_plain_read_grant(before, rule)
    )


def _is_plain_read_grant(policy: Policy, rule: Rule) -> bool:
    """Tells whether a mount of a folder above would show the same as the rule's own mount."""
    if rule.source != GRANT or policy.access(rule.path) is not Access.READ:
        return False
    hiding = (each for each in policy.reads if not each.allow and not each.private)
    return all(each.source == HOME for each in hiding if each.covers(rule.path))


def reveal(init_pid: int, policy: Policy, path: str) -> None:
    """Mounts a hidden place in the sandbox. Call it in a helper: it changes our namespaces."""
    host_proc = os.open("/proc", os.O_PATH)
    namespace = mounts.join_owner(f"/proc/{init_pid}/ns/mnt")
    call("unshare", mounts.CLONE_NEWNS)
    # A path that stays hidden is a link to something that is shown.
    if policy.access(path) is not Access.HIDDEN:
        _mount(policy, path, namespace, host_proc)
    call("setns", namespace, mounts.CLONE_NEWNS)
    for place, text in layout.links(policy).items():
        if not os.path.lexists(place) and policy.explain(place)[1].source == HOME:
            os.symlink(text, _make_room(policy, place))


def _mount(policy: Policy, path: str, namespace: int, host_proc: int) -> None:
    # Here, in a copy of the host's mounts, so that the sandbox never sees what they cover.
    for secret in _hidden_below(policy, path):
        mounts.bind(layout.mask_for(policy, secret), secret, read_only=True)
    tree = mounts.clone_exactly(path, host_proc)
    mounts.set_attributes(tree, mounts.RECURSIVE, add=mounts.READ_ONLY, propagation=mounts.PRIVATE)
    is_folder = os.path.isdir(path)
    call("setns", namespace, mounts.CLONE_NEWNS)
    if not os.path.lexists(path):
        name = _make_room(policy, path)
        if is_folder:
            os.mkdir(name)
        else:
            os.close(os.open(name, os.O_CREAT, 0))
    mounts.attach(tree, path)


def _hidden_below(policy: Policy, path: str) -> Iterable[str]:
    guards = layout.guards_and_openings(policy)[0]
    for place, guard in guards.items():
        if guard.access is not Access.READ and is_within(place, path) and os.path.exists(place):
            yield place


def _make_room(policy: Policy, path: str) -> str:
    """Enters a writable view of what replaces a hidden folder. Returns the path's name there."""
    above = next(filter(os.path.lexists, lineage(path)))
    if os.path.samefile(above, f"{policy.run_folder}/mask.d"):
        # Every hidden folder shows the same mask, so this one needs a stand-in of its own.
        call("mount", "hidden", above, "tmpfs", 0, "mode=0111")
        call("mount", None, above, None, mounts.REMOUNT_READ_ONLY, None)
    writable = mounts.clone(above)
    mounts.set_attributes(writable, 0, clear=mounts.READ_ONLY)
    os.fchdir(writable)
    name = os.path.relpath(path, above)
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    return name
