"""A flipped bit in one of our binary files is noticed before marshal sees it."""

import os
import random
import re
import time
from pathlib import Path

import pytest
from support import enclave, repository, sandboxed, write

import enclave_tui
from enclave_tui.base import checked, locations
from enclave_tui.policy.build import build_policy
from enclave_tui.quarantine.scope import LiveRuns, scope_of
from enclave_tui.quarantine.store import Store
from enclave_tui.settings.scopes import Selection, load_settings


def garble(pattern, old, new):
    """Changes a text inside a file, so that marshal would still accept it."""
    (file,) = (each for each in Path(locations.state_folder()).rglob(pattern) if each.is_file())
    status, data = file.stat(), file.read_bytes()
    assert old in data and len(old) == len(new)
    file.write_bytes(data.replace(old, new))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    return file


def test_every_flipped_bit_and_every_cut_is_noticed(scratch):
    path, value = str(scratch / "file"), ({"a": [1, 2.5]}, b"x" * 40, None)
    whole, chance = checked.pack(value), random.Random(1)
    assert checked.load(path) is None
    Path(path).write_bytes(whole)
    assert checked.load(path) == value
    for at in range(len(whole)):
        flipped = bytearray(whole)
        flipped[at] ^= 1 << chance.randrange(8)
        for damage in (flipped, whole[:at], bytes(at)):
            Path(path).write_bytes(damage)
            assert checked.load(path) is None


def test_only_the_checked_reader_unmarshals_what_is_on_disk():
    package = Path(enclave_tui.__file__).parent
    readers = (
        each for each in package.rglob("*.py") if re.search(r"marshal\.load", each.read_text())
    )
    # These read from pipes, sockets and memory.
    others = {"channel.py", "link.py", "emulator.py", "scanner.py", "parallel.py"}
    assert {each.name for each in readers} - others == {"checked.py"}


def test_garbled_settings_are_parsed_again(home):
    write(home / ".config/enclave/config.toml", 'filesystem.deny_read = ["private"]\n')
    write("private", "made-up")
    for _ in range(2):
        assert not sandboxed("cat private").stdout
    file = garble("parsed-settings-*", b"private", b"privatd")
    assert not sandboxed("cat private").stdout and b"private" in file.read_bytes()


def test_a_garbled_cache_of_checkpoints_is_rebuilt():
    write("notes", "a")
    time.sleep(0.05)
    enclave("checkpoint")
    file = garble("checkpoints/cache", b"notes", b"notez")
    # The length of a list now promises gigabytes.
    file.write_bytes(re.sub(rb"([\[\xdb]...)\0", b"\\1\x7f", file.read_bytes(), flags=re.S))
    write("other", "b")
    listed = enclave("changes")
    assert listed.returncode == 0 and "other" in listed.stdout and "note" not in listed.stdout
    assert enclave("checkpoint").returncode == 0 and b"notes" in file.read_bytes()


@pytest.mark.parametrize("command", [("quarantine",), ("run", "true")])
def test_a_killed_run_with_a_garbled_record_still_gets_its_last_check(workspace, command):
    own = write(repository(workspace) / ".git/hooks/pre-push", "true", 0o755)
    time.sleep(0.03)
    policy, store = build_policy(load_settings(Selection(str(workspace)))), Store(str(workspace))
    os.close(LiveRuns(store).add(scope_of(policy, "abc123")))
    planted = write("inner/.mcp.json", "{}")
    record = garble("live/abc123", b"/shop", b"/shoq")
    done = enclave(*command)
    assert done.returncode == 0 and "run abc123 is damaged" in done.stdout + done.stderr
    assert own.exists() and not planted.exists() and not record.exists()
    assert [item.path for item in store.items()] == ["inner/.mcp.json"]
