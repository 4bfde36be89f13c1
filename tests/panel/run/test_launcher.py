"""Choosing a command, and all that is settled before it starts."""

import os

import pytest
from panel_support import NARROW, open_panel
from support import linux_only, write

from enclave_tui.base.errors import EnclaveError
from enclave_tui.panel.run.launcher import parse_command
from enclave_tui.panel.shared.trust_screen import TRUST, WITHOUT

REPORT = ["sh", "-c", 'echo "sandbox=[$ENCLAVE_SANDBOX] flavour=[$FLAVOUR]"']


def program(folder, name, script):
    return write(folder / name, f"#!/bin/sh\n{script}\n", 0o755)


@pytest.fixture
def broken_bubblewrap(scratch, monkeypatch):
    complaint = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    monkeypatch.setenv("PATH", f"{scratch / 'bin'}:{os.environ['PATH']}")
    return program(scratch / "bin", "bwrap", complaint)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("claude -p 'fix (all) $things'", ["claude", "-p", "fix (all) $things"]),
        ("make && make test", ["/bin/bash", "-c", "make && make test"]),
        ("A=1 make", ["/bin/bash", "-c", "A=1 make"]),
        ('echo "$HOME"', ["/bin/bash", "-c", 'echo "$HOME"']),
        ("""echo "it's" | tr "'" x""", ["/bin/bash", "-c", """echo "it's" | tr "'" x"""]),
        ("  ", []),
    ],
)
def test_only_shell_syntax_goes_through_a_shell(line, expected):
    assert parse_command(line) == expected


def test_an_open_quote_is_an_error():
    with pytest.raises(EnclaveError, match="quotes"):
        parse_command("echo 'oops")


async def test_a_typed_command_runs():
    async with open_panel(size=NARROW) as panel:
        await panel.press("tab")
        await panel.enter("echo 'q 4/2")
        await panel.sees("No closing quotation")
        await panel.enter(" +[bfNTX]' | tr q Q")
        await panel.sees("Q 4/2 +[bfNTX]", "exited 0")


async def test_installed_agents_are_listed_and_handed_to_the_shell(scratch, monkeypatch):
    monkeypatch.setenv("PATH", f"{scratch / 'bin'}:/usr/bin:/bin")
    program(scratch / "bin", "claude", "echo I am the agent")
    async with open_panel(size=NARROW) as panel:
        await panel.sees("claude")
        assert sum(" claude " in row for row in panel.rows()) == 1
        assert "codex" not in panel.text()
        await panel.press("enter")
        await panel.sees("I am the agent", "exited 0")
        await panel.press("n", "space")
        await panel.sees("may start it", "claude's login")
        await panel.press("end", "enter")
        await panel.until(lambda: panel.pane.running and panel.app.run_tab.pane.run)
        await panel.enter('grep -A1 agents "$ENCLAVE_CONFIG"')
        await panel.sees("agents = [", '"claude"')


async def test_a_module_in_the_workspace_is_not_imported_on_the_host(workspace):
    (workspace / "enclave_tui.py").write_text("print('planted')")
    async with open_panel(REPORT) as panel:
        await panel.sees("sandbox=[1]")


async def test_the_home_folder_leads_to_a_folder_picker(home, workspace):
    async with open_panel(["pwd"], workspace=home, size=NARROW) as panel:
        await panel.sees("Choose a workspace", "src/")
        await panel.press("enter")
        await panel.until(lambda: panel.text().count("can't be a workspace") == 2)
        await panel.press("tab", "down", "enter")
        await panel.sees(str(workspace), "exited 0", "~/src/shop")


async def test_broken_settings_are_shown_and_nothing_runs(home, workspace):
    config = home / ".config/enclave/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text("[filesystem]\nalow_write = []\n")
    async with open_panel(["touch", "ran"]) as panel:
        await panel.sees("These settings can't start", "alow_write", "allow_write")
        assert not (workspace / "ran").exists()
        config.write_text("")
        await panel.until(lambda: "can't start" not in panel.text())
        await panel.press("enter")
        await panel.sees("exited 0")
        assert (workspace / "ran").exists()


async def test_settings_that_cannot_hold_together_do_not_start():
    clash = ("network.mode=open", 'network.denied_domains=["example.test"]')
    async with open_panel(REPORT, assignments=clash) as panel:
        await panel.sees("These settings can't start", "network.denied_domains")
        assert not panel.pane.display


@linux_only
@pytest.mark.parametrize(
    ("preset", "header"),
    [
        ("free", "NO SANDBOX  free · no review"),
        ("judged", "NO SANDBOX  judged · judge reviews"),
        ("approval", "NO SANDBOX  approval · you review"),
        ("isolated", "isolated · bubblewrap · allowlist · no review"),
        ("reviewed", "reviewed · bubblewrap · allowlist · judge reviews"),
        ("protected", "protected · bubblewrap · allowlist · you review"),
    ],
)
async def test_every_preset_starts_and_the_header_says_what_it_has(preset, header):
    async with open_panel(["sh", "-c", "echo $((6 * 7)); read _"], preset=preset) as panel:
        await panel.until(lambda: panel.app.run_tab.pane.run)
        await panel.sees("42", header)


@linux_only
async def test_the_trace_switch_reaches_the_run():
    async with open_panel(size=NARROW) as panel:
        await panel.sees("trace   [ ]")
        await panel.press("T")
        await panel.click("trace   [x]")
        await panel.click("trace   [ ]")
        await panel.press("enter")
        await panel.until(lambda: (run := panel.app.run_tab.pane.run) and run.trace)
        await panel.sees("tracing")


@pytest.mark.parametrize(
    ("key", "outcome"),
    [(TRUST.key, "flavour=[mint]"), (WITHOUT.key, "flavour=[]"), ("escape", "What should run?")],
)
async def test_untrusted_files_are_reviewed_first(workspace, key, outcome):
    (workspace / "enclave.toml").write_text('[env]\nset = { FLAVOUR = "mint" }\n')

    async with open_panel(REPORT) as panel:
        await panel.sees("Trust this workspace's files?")
        await panel.confirm(key)
        await panel.sees(outcome)


async def test_settings_that_leave_the_sandbox_take_one_confirmation(monkeypatch):
    monkeypatch.setenv("ENCLAVE_SETTINGS", 'preset = "free"')
    async with open_panel(["sh", "-c", "echo >> n; echo run=$(($(wc -l < n)))"]) as panel:
        await panel.sees("Danger")
        await panel.press("escape")
        await panel.sees("What should run?")
        await panel.press("enter")
        await panel.sees("Danger")
        await panel.confirm("y")
        await panel.sees("run=1", "exited 0")
        await panel.press("r")
        await panel.sees("run=2")


@linux_only
async def test_with_no_sandbox_the_fix_is_shown_and_can_be_checked(broken_bubblewrap):
    async with open_panel(REPORT, size=NARROW) as panel:
        await panel.sees("no usable sandbox", "AppArmor", "apparmor_parser", "c check again")
        broken_bubblewrap.unlink()
        await panel.press("c")
        await panel.sees("isolated · bubblewrap")
        await panel.press("enter")
        await panel.sees("sandbox=[1]")


@linux_only
async def test_with_no_sandbox_a_host_run_is_confirmed(broken_bubblewrap):
    async with open_panel(REPORT) as panel:
        await panel.sees("No usable sandbox")
        await panel.press("H")
        await panel.sees("Danger")
        await panel.confirm("y")
        await panel.sees("flavour=[]", "exited 0", "ON HOST: NO SANDBOX")


@linux_only
async def test_an_optional_sandbox_does_not_fall_back_unasked(broken_bubblewrap):
    async with open_panel(REPORT, assignments=("sandbox.availability=optional",)) as panel:
        await panel.sees("Danger")
        assert not panel.pane.display
