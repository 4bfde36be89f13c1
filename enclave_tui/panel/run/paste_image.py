"""Hands the clipboard's image to an agent, which can't reach the clipboard itself.

The image goes into the run's own folder, and the agent is pasted its path.
"""

import os
import subprocess

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import write_atomically
from enclave_tui.base.paths import programs_named
from enclave_tui.base.system import SYSTEM

MAX_IMAGE_BYTES = 50 << 20
_PNG = b"\x89PNG\r\n\x1a\n"
_SECONDS = 5
# The sandbox may be able to write a folder on PATH, so only the system's programs are run.
_SYSTEM_FOLDERS = (
    "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin:/home/linuxbrew/.linuxbrew/bin"
)


def clipboard_image() -> bytes:
    """Return the clipboard's image as a PNG, or nothing if it holds none."""
    for available, name, *words in (
        (SYSTEM == "darwin", "osascript", "-e", "the clipboard as «class PNGf»"),
        ("WAYLAND_DISPLAY" in os.environ, "wl-paste", "--type", "image/png"),
        ("DISPLAY" in os.environ, "xclip", "-selection", "clipboard", "-t", "image/png", "-o"),
    ):
        if available and (program := next(programs_named(name, _SYSTEM_FOLDERS), "")):
            try:
                image = subprocess.run(
                    [program, *words], input=b"", capture_output=True, timeout=_SECONDS, cwd="/"
                ).stdout
            except subprocess.TimeoutExpired:
                raise EnclaveError(f"{name} didn't read the clipboard in time.") from None
            if image.startswith("«data PNGf".encode()):
                image = bytes.fromhex(image.decode().removeprefix("«data PNGf").rstrip("»\n"))
            if image.startswith(_PNG):
                return image
    return b""


def hand_in_image(run_folder: str) -> str:
    """Save the clipboard's image where the run can read it. Return its path, or ""."""
    if not (image := clipboard_image()) or not os.path.isdir(run_folder):
        return ""
    if len(image) > MAX_IMAGE_BYTES:
        raise EnclaveError(f"The limit is {MAX_IMAGE_BYTES >> 20} MB. Copy a smaller image.")
    path = f"{run_folder}/pasted-{os.urandom(4).hex()}.png"
    write_atomically(path, image, follow_links=False)
    return path
