"""A sandbox is told a setting's value only if the table marks it as visible."""

import subprocess
import sys

import pytest

from enclave_tui.settings.table import TABLE

SECRET = "made-up-credential"
# Runs `enclave` with one more row in the table, as a later release might have.
WITH_NEW_ROW = """
import sys
from enclave_tui.cli import main
from enclave_tui.settings.table import TABLE, Setting
TABLE["network.token"] = Setting("network.token", "text", "", "A credential.", **{column})
sys.exit(main())
"""
ASK = "from enclave_tui.protocol.query_client import ask_run; print(ask_run(query='policy'))"
ROUTES = {
    "file": 'cat "$ENCLAVE_CONFIG"',
    "config": "enclave config",
    "query": f'"{sys.executable}" -c "{ASK}"',
    "profile": "enclave profile",
    "environment": "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true",
}


@pytest.fixture
def with_new_row(monkeypatch):
    monkeypatch.setenv("ENCLAVE_SETTINGS", f'network.token = "{SECRET}"')

    def printed(column, *words):
        argv = [sys.executable, "-c", WITH_NEW_ROW.format(column=column), *words]
        return subprocess.run(argv, capture_output=True, text=True, check=True).stdout

    return printed


@pytest.mark.parametrize(
    ("column", "expected"), [({}, []), ({"visible": True}, ["file", "config", "query"])]
)
def test_a_new_setting_reaches_a_sandbox_only_if_marked_visible(with_new_row, column, expected):
    script = "; echo NEXT-ROUTE; ".join(ROUTES.values())
    # The marker is split in two, since the script itself shows in /proc.
    script = script.replace("NEXT-ROUTE", "NEXT'-'ROUTE")
    outputs = with_new_row(column, "run", "--", "sh", "-ec", script).split("NEXT-ROUTE")
    routes = dict(zip(ROUTES, outputs, strict=True))
    assert all(text.strip() for text in outputs)
    assert [name for name, text in routes.items() if SECRET in text] == expected


def test_the_user_still_sees_a_hidden_setting(with_new_row):
    assert SECRET in with_new_row({}, "config")


def test_the_settings_that_can_hold_a_key_are_hidden():
    hidden = [key for key, setting in TABLE.items() if not setting.visible]
    assert hidden == [
        *("env.set", "credentials", "judge.base_url", "judge.share_key", "judge.command"),
        *("panel.key", "panel.notify"),
    ]
