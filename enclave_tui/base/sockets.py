"""Listens on a Unix socket."""

import os

from enclave_tui.base.fast_imports import socket


def listen_at(path: str) -> socket.socket:
    """Listens at a path that appears only once it accepts, so a socket that refuses is dead."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"{path}~")
    listener.listen(512)
    os.rename(f"{path}~", path)
    return listener
