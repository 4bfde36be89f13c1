"""Runs an installed enclave from a copy of its own, so that an upgrade can't reach live work.

A run imports most of its code late, and starts helpers and hooks from it for as long as it lives.
"""

import fcntl
import os
import sys

import enclave_tui
from enclave_tui.base import locations

_KEPT_SECONDS = 24 * 3600


def pin_code() -> None:
    """Take all further modules and data from the copy, which is made at the first launch."""
    installed = enclave_tui.__path__[0]
    if not os.path.dirname(installed).endswith(("site-packages", "dist-packages")):
        return  # This is a checkout, or the copy itself.
    try:
        stamp = os.stat(f"{installed}/__init__.py")
        name = locations.digest(f"{installed}:{stamp.st_ino}:{stamp.st_mtime_ns}:{stamp.st_size}")
        folder = os.path.join(locations.state_folder(), "code", name)
        if not os.path.isdir(folder):
            _copy(installed, folder)
        # This marks it as used, so that another installation's launch spares it.
        os.utime(folder)
        hold(folder)
        os.stat(folder)  # It may have been removed while we waited for the lock.
    except OSError:
        return  # With a full disk, enclave still starts.
    try:
        _remove_unused(folder)
    except OSError:
        pass  # Another launch is removing it.
    copy = f"{folder}/enclave_tui"
    for module_name, module in list(sys.modules.items()):
        if module_name.partition(".")[0] == "enclave_tui" and hasattr(module, "__path__"):
            module.__path__ = [module.__path__[0].replace(installed, copy, 1)]
    enclave_tui.__file__ = f"{copy}/__init__.py"


def hold(folder: str | None = None) -> None:
    """Keep a copy, by default the one in use, for as long as this process lives."""
    folder = folder or os.path.dirname(enclave_tui.__path__[0])
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)


def _copy(installed: str, folder: str) -> None:
    import shutil
    import tempfile

    root = os.path.dirname(folder)
    os.makedirs(locations.state_folder(), 0o700, exist_ok=True)
    os.makedirs(root, 0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        shutil.copytree(installed, f"{scratch}/new/enclave_tui")
        try:
            os.rename(f"{scratch}/new", folder)
        except OSError:
            if not os.path.isdir(folder):  # If it is, another launch was quicker.
                raise


def _remove_unused(ours: str) -> None:
    """Remove the copies that nothing holds, and that no launch has used for a day."""
    import time

    for entry in list(os.scandir(os.path.dirname(ours))):
        if entry.path == ours or entry.stat().st_mtime > time.time() - _KEPT_SECONDS:
            continue
        descriptor = os.open(entry.path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            import shutil

            # A launch must never find half a copy under its name.
            os.rename(entry.path, unused := f"{entry.path}-unused")
            shutil.rmtree(unused, ignore_errors=True)
        except BlockingIOError:
            continue
        finally:
            os.close(descriptor)
