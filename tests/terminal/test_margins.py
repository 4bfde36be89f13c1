"""Accented text within margins goes to Ghostty in bulk, and looks as it does without them."""

import pytest

from enclave_tui.terminal.emulator import Emulator
from enclave_tui.terminal.feeder import Feeder

TEXT = "Déjà vu — e\u0301te\u0301 Žluť Ωμέγα привет ─┼─ Việt 漢 " * 3


def shown(output, read_size):
    emulator, data = Emulator(21, 30, lambda _: None), output.encode()
    for start in range(0, len(data), read_size):
        list(emulator.feed(data[start : start + read_size]))
    return emulator._terminal.text()


@pytest.mark.parametrize("read_size", [1, 5, 4096])
def test_margins_do_not_change_the_text(read_size):
    assert shown(f"\x1b[1;29r{TEXT}", read_size) == shown(TEXT, 4096)


def test_a_read_of_accents_is_one_write(monkeypatch):
    writes, write = [], Feeder._write
    monkeypatch.setattr(Feeder, "_write", lambda *call: writes.append(write(*call)))
    assert "côté" in shown("\x1b[2;9r" + "à côté\r\n" * 300, 4096)
    assert len(writes) == 2
