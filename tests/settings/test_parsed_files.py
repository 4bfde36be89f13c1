"""What is remembered of settings files never differs from the files, and stays out of reach."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import ENCLAVE

from enclave_tui.base import locations
from enclave_tui.base.errors import SettingsError
from enclave_tui.settings.scopes import Selection, load_settings
from enclave_tui.settings.trust import Untrusted


@pytest.fixture
def record(workspace):
    os.makedirs(folder := locations.project_state(str(workspace)))
    return Path(folder, "parsed-settings-1")


def load(text):
    os.makedirs(locations.config_folder(), exist_ok=True)
    Path(locations.config_folder(), "config.toml").write_text(text)
    return load_settings(Selection(os.getcwd()))


def test_a_file_is_parsed_once_for_each_text(record, monkeypatch):
    assert load('network.mode = "open"')["network.mode"] == "open"
    assert load('network.mode = "none"')["network.mode"] == "none"
    monkeypatch.delattr(tomllib, "loads")
    assert load('network.mode = "none"')["network.mode"] == "none"


@pytest.mark.parametrize("damage", [b"", b"\xff\x00", b"N", b"{"])
def test_a_damaged_record_is_passed_by(record, damage):
    record.write_bytes(damage)
    assert load('network.mode = "none"')["network.mode"] == "none"


def test_a_remembered_file_still_needs_trust(record, workspace):
    (workspace / "enclave.toml").write_text('network.mode = "open"')
    for _ in range(2):
        with pytest.raises(Untrusted):
            load("")
    assert b"open" in record.read_bytes()


def test_a_bad_pattern_is_refused_every_time(record, workspace):
    text = 'unboxexec_allowed_commands = ["("]'
    (workspace / "enclave.toml").write_text(text)
    load_settings(Selection(str(workspace), ignore_untrusted=True))
    for _ in range(2):
        with pytest.raises(SettingsError, match="not an RE2 pattern"):
            load(text)


def test_a_later_launch_imports_no_parser(record):
    load('unboxexec_allowed_commands = ["true"]')
    argv = [sys.executable, "-X", "importtime", ENCLAVE, "run", "true"]
    for _ in range(2):
        imported = subprocess.run(argv, capture_output=True, text=True, check=True).stderr.split()
    assert "enclave_tui" in imported and not {"tomllib", "re2", "shutil"}.intersection(imported)


def test_the_values_of_variables_are_not_kept(record):
    assert load('[env.set]\nTOKEN = "made-up"')["env.set"] == {"TOKEN": "made-up"}
    assert not record.exists()


def test_a_sandbox_can_neither_read_nor_write_the_record(record):
    load('[filesystem]\nhome = "readable"\nallow_write = ["~/.local"]')
    before = record.read_bytes()
    script = f"cat {record}; echo > {record}; echo > ~/.local/other"
    result = subprocess.run([ENCLAVE, "run", "sh", "-c", script], capture_output=True, check=True)
    assert result.stdout == b"" and record.read_bytes() == before
