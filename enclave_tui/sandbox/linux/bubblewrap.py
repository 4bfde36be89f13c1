"""Renders a Policy as bubblewrap's arguments."""

import os
import sys

from enclave_tui.base.paths import is_device, is_within, lineage
from enclave_tui.base.text import command_line, visible
from enclave_tui.policy.home.places import HOME
from enclave_tui.policy.installation import PACKAGE_FOLDER
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.policy.system_places import is_writable_scratch
from enclave_tui.sandbox.linux import layout
from enclave_tui.sandbox.linux.layout import Mount

# Started by root, a sandbox would otherwise keep every capability. --new-session is left out
# because it loses job control; a seccomp filter stops keystrokes instead. --die-with-parent is
# left out because it can kill bubblewrap while its child still waits for it, for ever; our init
# exits with the run instead.
ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--as-pid-1"),
)

# bubblewrap reads the whole table of mounts for each one that it makes. Past this many, the mount
# monitor makes those that nothing needs until the command starts.
_FEW_MOUNTS = 100

# Some arguments, and the reason for them.
_Step = tuple[list[str], str]


def arguments(policy: Policy) -> tuple[list[str], list[Mount]]:
    """Returns the arguments, and the places that they leave for the mount monitor to show."""
    first, later = _divide(policy)
    shown = [m for m in later if m.access is not Access.HIDDEN and m.around is not Access.WRITE]
    return [word for words, _ in _steps(policy, first) for word in words], shown


def preview(policy: Policy) -> str:
    first, rest = _divide(policy)
    later = [(_bind(policy, mount), mount.rule.source) for mount in rest]
    lines = ["bwrap", *_commented(_steps(policy, first))]
    if later:
        lines += ["", "# Then, from inside its namespace, before the command starts:"]
    return "\n".join([*lines, *_commented(later)]) + "\n"


def _commented(steps: list[_Step]) -> list[str]:
    lines, last = [], ""
    for words, reason in steps:
        if reason != last:
            lines.append(f"  # {visible(reason)}")
        lines.append(f"  {command_line(words)}")
        last = reason
    return lines


def _divide(policy: Policy) -> tuple[list[Mount], list[Mount]]:
    """Returns the mounts that bubblewrap makes, and those that the mount monitor makes."""
    mounts = layout.mounts(policy)
    later = {mount.path for mount in mounts if _is_left_to_monitor(mount)}
    if len(mounts) - len(later) > _FEW_MOUNTS:
        python = (sys.executable, os.path.realpath(sys.executable), sys.base_prefix, PACKAGE_FOLDER)
        early = [*python, policy.run_folder, *policy.sockets, *layout.links(policy)]
        needed = {step for path in early for step in lineage(path)}
        # Children come first, since what bubblewrap mounts needs all that is above it.
        for mount in reversed(mounts):
            if mount.path not in needed and (mount.path in later or _can_wait(mount)):
                later.add(mount.path)
            elif mount.path not in later:
                needed.update(lineage(mount.path))
    return [m for m in mounts if m.path not in later], [m for m in mounts if m.path in later]


def _can_wait(mount: Mount) -> bool:
    if mount.access is Access.HIDDEN:
        return not mount.occupied and mount.around is not Access.HIDDEN
    if mount.access is Access.PRIVATE or mount.around is Access.WRITE or is_device(mount.path):
        return False
    # Python's own libraries may lie in any other place that is only shown.
    return mount.access is Access.WRITE or mount.path.endswith("/.git")


def _is_left_to_monitor(mount: Mount) -> bool:
    is_guard = mount.access is Access.HIDDEN and mount.around is not Access.HIDDEN
    if is_guard and not mount.occupied and not os.path.isdir(mount.path):
        return True  # bubblewrap can't mount a link.
    # bubblewrap follows links on the host, and another sandbox could be swapping these for links.
    return (
        mount.around is Access.WRITE and not mount.occupied and mount.access is not Access.PRIVATE
    )


def _steps(policy: Policy, mounts: list[Mount]) -> list[_Step]:
    reason = "no capabilities, and no sight of other processes"
    steps: list[_Step] = [(list(ISOLATION[:4]), reason), (list(ISOLATION[4:]), reason)]
    if policy.network != "open":
        steps.append((["--unshare-net"], f'network.mode = "{policy.network}"'))
    sealed = []
    for mount in mounts:
        path, source = mount.path, mount.rule.source
        if path == "/dev":
            steps.append((["--dev", path], "devices"))
        elif mount.access is Access.PRIVATE:
            steps.append((["--tmpfs", path], source))
            is_tmp = is_writable_scratch(path)
            if not (policy.tmp_writable if is_tmp else mount.around is Access.WRITE):
                sealed.append(path)
        elif mount.access is Access.HIDDEN and mount.occupied:
            # What is shown in a hidden home can be listed; in a secret, only reached by name.
            permissions = "0755" if is_within(policy.home, path) or source == HOME else "0111"
            steps.append((["--perms", permissions, "--tmpfs", path], source))
            sealed.append(path)
        else:
            steps.append((_bind(policy, mount), source))
        if path == "/":
            steps.append((["--proc", "/proc"], "the sandbox's own processes"))
    steps += [
        (["--symlink", text, place], "links to what is shown")
        for place, text in layout.links(policy).items()
    ]
    steps += [(["--remount-ro", path], "so that writes there fail loudly") for path in sealed]
    return steps


def _bind(policy: Policy, mount: Mount) -> list[str]:
    path = mount.path
    if mount.access is Access.HIDDEN:
        return ["--ro-bind", layout.mask_for(policy, path), path]
    if mount.access is Access.READ:
        return ["--ro-bind", path, path]
    return ["--dev-bind" if is_device(path) else "--bind", path, path]
