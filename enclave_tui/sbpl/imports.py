"""Finds and reads the files that a profile imports."""

import os

from enclave_tui.sbpl.model import Place, ProfileError
from enclave_tui.sbpl.reader import MAX_SOURCE

APPLE_FOLDERS = ("/System/Library/Sandbox/Profiles", "/usr/share/sandbox")
# Apple's base profiles add allows. Any other file that we can't read might deny as well.
_BASE_PROFILES = ("system.sb", "bsd.sb", "dyld-support.sb", "com.apple.corefoundation.sb")


def on_mac() -> bool:
    return os.path.isdir(APPLE_FOLDERS[0])


def is_base_profile(name: str) -> bool:
    folder, base = os.path.split(name)
    return base in _BASE_PROFILES and folder in ("", *APPLE_FOLDERS)


def locate(name: str, folder: str | None) -> str | None:
    """Finds an import's real path in Apple's folders, as Seatbelt does, or else in `folder`."""
    for start in (*APPLE_FOLDERS, *([folder] if folder else [])):
        path = os.path.join(start, name)
        if os.path.exists(path):
            return os.path.realpath(path)
    return None


def load(path: str, name: str, place: Place) -> str:
    # Opening a pipe would wait for ever, and opening a device may act on it.
    if not os.path.isfile(path):
        raise ProfileError(f"can't import {name}: it is not a regular file", place, "import")
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            content = file.read(MAX_SOURCE + 1) or b""
    except OSError as error:
        raise ProfileError(f"can't import {name}: {error.strerror}", place, "import") from None
    if len(content) > MAX_SOURCE:
        raise ProfileError(f"can't import {name}: it is over {MAX_SOURCE:,} bytes", place, "limit")
    return content.decode(errors="replace")
