"""Shows a live sandbox a place that was hidden from it. It arrives read-only."""

import os
from collections.abc import Iterable

from enclave_tui.base.paths import is_within, lineage
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.process.linux.libc import call
from enclave_tui.sandbox.linux import layout, mounts


def can_reveal(before: Policy, path: str) -> bool:
    """Tells whether a new mount here would cover no other, and show no match of a pattern."""
    return not any(
        rule.may_match_in(path)
        if rule.pattern
        else rule.allow and is_within(rule.path, path) and os.path.lexists(rule.path)
        for rule in before.reads
    )


def reveal(init_pid: int, policy: Policy, path: str) -> None:
    """Mounts a hidden place in the sandbox. Call it in a helper: it changes our namespaces."""
    host_proc = os.open("/proc", os.O_PATH)
    namespace = mounts.join_owner(f"/proc/{init_pid}/ns/mnt")
    call("unshare", mounts.CLONE_NEWNS)
    # Here, in a copy of the host's mounts, so that the sandbox never sees what they cover.
    for secret in _hidden_below(policy, path):
        mounts.bind(layout.mask_for(policy, secret), secret, read_only=True)
    tree = mounts.clone_exactly(path, host_proc)
    mounts.set_attributes(tree, mounts.RECURSIVE, add=mounts.READ_ONLY, propagation=mounts.PRIVATE)
    is_folder = os.path.isdir(path)
    call("setns", namespace, mounts.CLONE_NEWNS)
    if not os.path.lexists(path):
        _make_mount_point(path, is_folder, f"{policy.run_folder}/mask.d")
    mounts.attach(tree, path)


def _hidden_below(policy: Policy, path: str) -> Iterable[str]:
    guards = layout.guards_and_openings(policy)[0]
    for place, guard in guards.items():
        if guard.access is not Access.READ and is_within(place, path) and os.path.exists(place):
            yield place


def _make_mount_point(path: str, is_folder: bool, mask: str) -> None:
    """Creates a mount point in the empty, read-only folder that replaces the hidden one."""
    above = next(filter(os.path.lexists, lineage(path)))
    if os.path.samefile(above, mask):
        # Every hidden folder shows the same mask, so this one needs a stand-in of its own.
        call("mount", "hidden", above, "tmpfs", 0, "mode=0111")
        call("mount", None, above, None, mounts.REMOUNT_READ_ONLY, None)
    writable = mounts.clone(above)
    mounts.set_attributes(writable, 0, clear=mounts.READ_ONLY)
    os.fchdir(writable)
    name = os.path.relpath(path, above)
    os.makedirs(name if is_folder else os.path.dirname(name) or ".", exist_ok=True)
    if not is_folder:
        os.close(os.open(name, os.O_CREAT, 0))
