"""A shell starts without a complaint about its closed files and folders."""

import re
import shutil

import pytest
from support import ENCLAVE, Terminal, flags, write

FILES = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}
COMPLAINT = r"not permitted|Read-only|error"


@pytest.mark.parametrize("is_shown", [False, True])
@pytest.mark.parametrize("shell", FILES)
def test_a_shell_starts_quietly(shell, is_shown, home):
    if not shutil.which(shell):
        pytest.skip(f"{shell} isn't installed")
    file = write(home / FILES[shell], "echo MINE\n")
    shown = flags({"filesystem.allow_read": [file]} if is_shown else {})
    with Terminal(ENCLAVE, "run", *shown, "--", shell) as terminal:
        start = terminal.expect(r"(?s).*\[sandbox\]")[0]
        terminal.type("env | grep -c -E '^XDG_(CONFIG|DATA)_HOME=' | sed s/^/moved:/\r")
        assert terminal.expect(r"moved:(\d)")[1] == "0"
    assert not re.search(COMPLAINT, start), start
    assert ("MINE" in start) == is_shown
