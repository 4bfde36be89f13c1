"""An agent gets the clipboard's image on the user's own paste, and at no other time."""

import pytest
from panel_support import open_panel
from support import write

from enclave_tui.panel.run import paste_image

# It prints the first line that is typed, or the file that this names.
READER = """#!/bin/sh
stty -iexten; echo "ready $(ls "$TMPDIR/.." | grep -c png) $DISPLAY."
read -r line; printf 'got '; tail -c 5 "${line%!}" 2>/dev/null || printf %s "$line" | cat -v
echo; read -r line
"""


@pytest.fixture
def clipboard(home, monkeypatch):
    """Sets what the desktop's tools print."""
    for tool in ("xclip", "osascript"):
        write(home / "desktop" / tool, f"#!/bin/sh\ncat {home}/clipboard\n", 0o755)
    for name in ("claude", "editor"):
        write(home / "bin" / name, READER, 0o755)
    monkeypatch.setattr(paste_image, "_SYSTEM_FOLDERS", str(home / "desktop"))
    monkeypatch.setenv("DISPLAY", ":987")
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=":")
    return (home / "clipboard").write_bytes


@pytest.mark.parametrize(
    ("program", "held", "seen"),
    [
        ("claude", b"\x89PNG\r\n\x1a\nimage", "got image"),
        ("claude", b"a password", "got ^V!"),
        ("editor", b"\x89PNG\r\n\x1a\nimage", "got ^V!"),
    ],
)
async def test_only_an_agent_is_pasted_an_image(clipboard, program, held, seen):
    clipboard(held)
    async with open_panel([program]) as panel:
        await panel.sees("ready 0 .")
        await panel.until(lambda: panel.app.run_tab.pane.run)
        panel.send("ctrl+v", "!", "enter")
        await panel.sees(seen)


def test_a_macs_answer_is_decoded(clipboard, monkeypatch):
    monkeypatch.setattr(paste_image, "SYSTEM", "darwin")
    clipboard("«data PNGf89504E470D0A1A0A41»\n".encode())
    assert paste_image.clipboard_image() == b"\x89PNG\r\n\x1a\nA"
