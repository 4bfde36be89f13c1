"""An unknown agent's first run leads to a file with which it works."""

import tomllib

import pytest
from panel_support import open_panel
from support import enclave, write

AGENT = """#!/bin/sh
mkdir ~/.ssh/wren ~/notes
mkdir -p ~/.wren ~/.local/state/wren && echo "$WREN_KEY" >~/.wren/login && cat ~/.wren/login
"""


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_the_blocked_box_saves_a_working_file(home, size):
    write("wren", AGENT, 0o755)
    write(home / ".ssh/config")
    async with open_panel(["./wren"], size=size) as panel:
        await panel.sees("exited 1")
        await panel.app.run_action("show_box('blocked')")
        await panel.sees("G save as agent")
        await panel.press("G")
        await panel.sees("Save wren as an agent?", 'home = "~/.wren"')
        await panel.confirm("y")
        await panel.sees("Saved.")
    saved = tomllib.loads((home / ".config/enclave/agents/wren.toml").read_text())
    assert (saved["home"], saved["writable"]) == ("~/.wren", ["$XDG_STATE_HOME/wren"])
    assert enclave("run", "./wren", env={"WREN_KEY": "k"}).stdout == "k\n"
    assert enclave("run", "--preset=protected", "cat", home / ".wren/login").stdout == ""
