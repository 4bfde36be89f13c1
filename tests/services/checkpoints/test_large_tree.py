"""A real run in a tree that is large enough for workers to store it."""

import os

import pytest
from support import enclave, sandboxed, write

from enclave_tui.checkpoints.store import Limits, Store


@pytest.mark.skipif(os.cpu_count() == 1, reason="needs a second core")
def test_what_workers_stored_before_the_command_comes_back(workspace):
    files = {workspace / f"{n // 10}/{n}": f"{n:02} " * 60_000 for n in range(40)}
    for path, text in files.items():
        write(path, text)
    assert sandboxed("rm -r ./*").returncode == 0 and not os.listdir(workspace)
    names = os.listdir(Store(str(workspace), Limits()).folder)
    assert {"1.pack", "2.pack"} <= set(names)
    assert enclave("undo", "--yes").returncode == 0
    assert {path: path.read_text() for path in files} == files
