"""Each agent takes the image that the user pastes in the panel."""

import struct
import zlib

import pytest
from panel_support import open_panel

from enclave_tui.panel.run import paste_image

pytestmark = pytest.mark.timeout(200)


def one_pixel():
    chunks = (b"IHDR" + struct.pack(">IIBxxxx", 1, 1, 8), b"IDAT" + zlib.compress(b"\0\0"), b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


async def test_a_pasted_image_is_attached(agent, monkeypatch):
    monkeypatch.setattr(paste_image, "clipboard_image", one_pixel)
    assignments = tuple(flag.removeprefix("--set=") for flag in agent.flags(None))
    async with open_panel(agent.interactive, assignments=assignments) as panel:
        await panel.sees(agent.ready)
        # The image goes into the run's folder, so the panel must have found the run.
        await panel.until(lambda: panel.app.run_tab.pane.run)
        await panel.press("ctrl+v")
        await panel.sees("[Image")
