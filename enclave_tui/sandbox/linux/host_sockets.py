"""Finds the host's sockets, on kernels whose Landlock can't refuse them."""

import os
from collections.abc import Iterable

from enclave_tui.base.errors import EnclaveError
from enclave_tui.process.linux.processes import process_ids


def working_folders() -> set[str]:
    """Returns every process's folder. Call it before joining a user namespace hides them."""
    folders = set()
    for pid in process_ids():
        try:
            folders.add(os.readlink(f"/proc/{pid}/cwd"))
        except OSError:
            continue
    return folders


def socket_paths(table: bytes, folders: set[str]) -> set[str]:
    """Returns where the sockets of /proc/net/unix may be, trying relative names in `folders`."""
    names = {name for name in _names(table) if not name.startswith("@")}
    paths = {name for name in names if os.path.isabs(name)}
    paths |= {os.path.join(folder, name) for name in names - paths for folder in folders}
    return set(map(os.path.realpath, paths))


def refuse_desktop_sockets(table: bytes, listed: Iterable[str]) -> None:
    """Raises if X11 or D-Bus has an abstract socket, which can't be masked and is a way out."""
    from fnmatch import fnmatchcase

    for name in _names(table):
        path = name.removeprefix("@")
        desktop = name != path and ("/.X11-unix/" in path or "/dbus-" in path)
        if desktop and not any(fnmatchcase(f"{path}/", f"{each.rstrip('/')}/*") for each in listed):
            raise EnclaveError(
                f"The desktop listens on the abstract socket {name}, and with the network open "
                "this kernel can't keep a sandbox from it.\n"
                'Fix: use Linux 6.12 or later with Landlock on, or set network.mode = "none"; '
                f'to accept the risk, add "{path}" to network.unix_sockets'
            )


def _names(table: bytes) -> set[str]:
    rows = (line.split(None, 7) for line in table.split(b"\n")[1:])
    return {os.fsdecode(row[7]) for row in rows if len(row) == 8}
