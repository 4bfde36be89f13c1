"""Renders a Policy as bubblewrap's arguments."""

import os

from enclave_tui.base.paths import is_device, is_within
from enclave_tui.base.text import command_line, visible
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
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

# Some arguments, and the reason for them.
_Step = tuple[list[str], str]


def arguments(policy: Policy) -> list[str]:
    return [word for words, _ in _steps(policy, layout.mounts(policy)) for word in words]


def preview(policy: Policy) -> str:
    mounts = layout.mounts(policy)
    later = [(_bind(policy, m), m.rule.source) for m in mounts if _is_left_to_monitor(m)]
    lines = ["bwrap", *_commented(_steps(policy, mounts))]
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
        if _is_left_to_monitor(mount):
            continue
        path, source = mount.path, mount.rule.source
        if path == "/dev":
            steps.append((["--dev", path], "devices"))
        elif mount.access is Access.PRIVATE:
            steps.append((["--tmpfs", path], source))
            is_tmp = path == os.path.realpath("/tmp")
            if not (policy.tmp_writable if is_tmp else mount.around is Access.WRITE):
                sealed.append(path)
        elif mount.access is Access.HIDDEN and mount.occupied:
            # What is shown in a hidden home can be listed; in a secret, only reached by name.
            permissions = "0755" if is_within(policy.home, path) else "0111"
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
