"""The Doctor tab, against the real sandbox."""

import os

import pytest
from panel_support import NARROW, WIDE, open_panel
from support import linux_only, write


@pytest.mark.parametrize("size", [NARROW, WIDE])
async def test_it_proves_the_boundary_and_explains_the_selected_row(size):
    async with open_panel(size=size) as panel:
        await panel.press("5")
        await panel.sees("checked in", "passed", "✓ ok", "Secrets are unreadable", "check again")
        assert "FAIL" not in panel.text()
        await panel.press("home")
        while panel.app.tabs["doctor"].selected.id != "secret":
            await panel.press("down")
        await panel.sees("Reads a made-up key")
        assert "copy fix" not in panel.text()


@linux_only
async def test_a_failure_is_selected_its_fix_copied_and_r_checks_again(scratch, monkeypatch):
    complaint = "bwrap: setting up uid map: Permission denied"
    fake = write(scratch / "bin/bwrap", f"#!/bin/sh\necho '{complaint}' >&2; exit 1\n", 0o755)
    monkeypatch.setenv("PATH", f"{fake.parent}:{os.environ['PATH']}")
    async with open_panel(size=NARROW) as panel:
        await panel.press("5")
        await panel.sees("1 failed", "✗ FAIL", "on Ubuntu 24.04", "apparmor_parser", "copy fix")
        await panel.press("c")
        assert panel.app.clipboard == panel.app.tabs["doctor"].selected.fix
        assert panel.app.clipboard.startswith("sudo apt-get install")
        fake.unlink()
        await panel.press("r")
        await panel.until(lambda: "passed" in panel.text() and "failed" not in panel.text())


@linux_only
async def test_rows_appear_as_they_finish_and_a_moved_cursor_stays(scratch, home, monkeypatch):
    waits = f'[ "$1" = --version ] || while [ ! -e {scratch}/go ]; do /bin/sleep 0.02; done'
    write(scratch / "bin/bwrap", f'#!/bin/sh\n{waits}\nexec /usr/bin/bwrap "$@"\n', 0o755)
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    write(home / ".config/enclave/config.toml", 'toolchains.extra_paths = ["~/missing"]\n')
    async with open_panel() as panel:
        try:
            await panel.press("5")
            await panel.sees("Checking…", "Mount API")
            assert "Sandbox starts" not in panel.text() and "check again" not in panel.text()
            await panel.press("down")
        finally:
            write(scratch / "go")
        await panel.sees("checked in", "warning")
        tab = panel.app.tabs["doctor"]
        assert tab.selected.id == "backend"
        before = tab.checks
        await panel.press("r")
        await panel.until(lambda: tab.checks is not before and not tab.checking)
        assert tab.selected.id == "backend"


async def test_it_follows_the_settings_and_shows_them_as_text(home):
    async with open_panel() as panel:
        await panel.press("5")
        await panel.sees("checked in")
        write(home / ".config/enclave/config.toml", 'toolchains.extra_paths = ["~/[b]x", "~/y"]\n')
        panel.app.session.reload()
        await panel.sees("unavailable: ~/[b]x", "warnings", "next problem")
        tab = panel.app.tabs["doctor"]
        while not (tab.selected and "~/y" in tab.selected.detail):
            await panel.press("n")
        await panel.sees("Fix: create")


async def test_t_tests_the_judge_and_shows_the_result():
    async with open_panel(size=NARROW) as panel:
        await panel.press("5")
        await panel.sees("checked in", "test judge")
        await panel.press("t")
        await panel.sees("1 failed", "FAIL  Judge", "judge.api_key_env")
