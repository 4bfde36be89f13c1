"""A run's own folder: its $TMPDIR, its socket and the settings in force."""

import fcntl
import os
import stat

from enclave_tui.base import locations
from enclave_tui.protocol import directory


def create(path: str) -> None:
    """Creates a run's folder, which stays locked for as long as the run lives."""
    root = locations.make_private(locations.temporary_root())
    # Under another name until it is locked, so that no sweep takes it for abandoned.
    fresh = f"{root}/new-{os.path.basename(path)}"
    os.mkdir(fresh, 0o700)
    fcntl.flock(os.open(fresh, os.O_RDONLY), fcntl.LOCK_EX)
    os.mkdir(f"{fresh}/tmp", 0o700)
    os.rename(fresh, path)


def is_abandoned(path: str) -> bool:
    """Tells by its lock whether a folder's run has gone. A process id could be reused."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return True
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True


def sweep_abandoned() -> None:
    """Removes the folders and control sockets of runs that were killed."""
    root = locations.temporary_root()
    sockets = {directory.run_of(path)[0]: path for path in directory.run_sockets()}
    for name in os.listdir(root):
        if name.startswith("run-") and is_abandoned(f"{root}/{name}"):
            if socket_path := sockets.get(name.removeprefix("run-")):
                directory.remove_run(socket_path)
            remove(f"{root}/{name}")


def remove(path: str) -> None:
    """Removes a folder. It usually holds little, and is not worth importing shutil for."""
    try:
        for _, folders, files, descriptor in os.fwalk(path, topdown=False):
            for name in files:
                os.unlink(name, dir_fd=descriptor)
            for name in folders:
                is_link = stat.S_ISLNK(os.lstat(name, dir_fd=descriptor).st_mode)
                (os.unlink if is_link else os.rmdir)(name, dir_fd=descriptor)
        os.rmdir(path)
    except (OSError, RecursionError):
        _remove_tree(path)


def _remove_tree(path: str) -> None:
    import shutil

    try:
        # Some tools, such as Go, leave read-only folders behind.
        for parent, names, _ in os.walk(path):
            for folder in (os.path.join(parent, name) for name in names):
                if not os.path.islink(folder):
                    os.chmod(folder, stat.S_IRWXU)
        shutil.rmtree(path)
    except (OSError, RecursionError):
        pass  # The next run tries again.


def is_live(run_id: str) -> bool:
    return not is_abandoned(locations.run_folder(run_id))
