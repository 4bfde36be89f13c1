"""A folder that nobody can enter hides nothing from the last check. Root enters any."""

import os
import time

import pytest
from support import sandboxed, write

from enclave_tui.quarantine.store import Store


@pytest.mark.parametrize("mode", [0o000, 0o600])
def test_a_planted_file_in_a_shut_folder_is_set_aside(workspace, mode):
    mine = write(workspace / "mine/.crushrc", "the user's")
    mine.parent.chmod(0)
    time.sleep(0.05)
    script = f"mkdir -p a/b; echo planted > a/b/.crushrc; chmod {mode:o} a/b a"
    assert sandboxed(script).returncode == 0
    assert [item.path for item in Store(str(workspace)).items()] == ["a/b/.crushrc"]
    for folder, left in (("a", mode), ("a/b", mode), ("mine", 0)):
        # Setting a file aside may make its folder writable.
        assert os.stat(folder).st_mode & 0o577 == left & 0o577
        os.chmod(folder, 0o700)
    assert os.listdir("a/b") == [] and mine.exists()
