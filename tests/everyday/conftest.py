"""Everyday tools. scripts/test_everyday.sh installs them, and names their folder."""

import os
import socket

import pytest

FOLDER = os.environ.get("ENCLAVE_EVERYDAY", "")
collect_ignore_glob = [] if FOLDER else ["test_*.py"]


@pytest.fixture(autouse=True)
def tools(home, monkeypatch):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run: make test-everyday"
    folders = ":".join(f"{FOLDER}/{each}/bin" for each in ("npm", "conda", "python"))
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{folders}")


def pytest_terminal_summary(terminalreporter):
    stats = terminalreporter.stats
    reports = (*stats.get("passed", ()), *stats.get("failed", ()))
    steps = [value for each in reports for name, value in each.user_properties if name == "step"]
    if steps:
        failures, cards = map(sum, zip(*steps, strict=True))
        terminalreporter.write_line(
            f"{len(steps)} sandboxed steps: {failures} failed, {cards} cards"
        )
