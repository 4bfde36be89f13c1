import asyncio
import fcntl
import json
import os
import signal
from contextlib import contextmanager

import pytest
from support import ENCLAVE, Terminal, enclave, live_shell, sandboxed, wait_for, write

from enclave_tui.checkpoints.history import History
from enclave_tui.checkpoints.store import Limits, Store
from enclave_tui.protocol.control_client import Updated, watch_runs


def listed(workspace, *kinds):
    found = History(str(workspace), Limits()).checkpoints()
    return [each for each in found if each.kind in kinds]


def hook(line):
    event = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": line}}
    return f"echo '{json.dumps(event)}' | enclave hook claude"


@contextmanager
def slow_store(workspace):
    folder = Store(str(workspace), Limits()).folder
    os.makedirs(folder)
    with open(f"{folder}/lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def test_hooked_and_host_commands_are_preceded_by_checkpoints(workspace):
    script = f"""echo 1 > a; {hook("ls -l | wc")}; {hook("echo 2 > a")}; echo 2 > a
        enclave unboxexec -- rm a"""
    assert sandboxed(script, {"unboxexec_allowed_commands": ["rm a"]}).returncode == 0
    steps = listed(workspace, "command", "host")
    assert [each.label for each in steps] == ["echo 2 > a", "rm a"]
    for step, text in zip(steps, ("1\n", "2\n"), strict=True):
        assert enclave("undo", "--yes", "--to", step.id).returncode == 0
        assert (workspace / "a").read_text() == text


async def test_a_panel_hears_of_a_mass_deletion_while_the_run_goes_on(workspace):
    for number in range(8):
        write(f"src/{number}", str(number))
    events = asyncio.Queue()

    async def state_with(key):
        while True:
            event = await events.get()
            if isinstance(event, Updated) and event.topic == "checkpoints" and event.data[key]:
                return event.data

    with live_shell() as shell:
        watching = asyncio.create_task(watch_runs(events.put_nowait))
        async with asyncio.timeout(30):
            await state_with("first")
            shell("rm -r src")
            state = await state_with("warnings")
        watching.cancel()
    assert (state["deleted"], state["warnings"]) == (8, ["8 files deleted"])
    assert state["latest"] in [each.id for each in listed(workspace, "settled")]


def test_two_runs_share_a_store_and_a_live_one_is_pointed_out(workspace):
    write("a", "0")
    with live_shell() as one, live_shell() as other:
        for number, shell in enumerate((one, other)):
            shell.send(f"for n in 1 2 3; do echo $n > {number}$n; {hook('make')}; done")
        assert one.result().returncode == other.result().returncode == 0
        one("echo 1 > a")
        one.finish()
        assert "still going" in enclave("undo").stderr
        other.finish()
    assert len({each.id for each in listed(workspace, "command")}) == 6
    assert enclave("undo", "--yes", "--to", "1").returncode == 0
    assert os.listdir() == ["a"] and (workspace / "a").read_text() == "0"


def test_a_killed_run_still_gets_its_last_checkpoint(workspace):
    with live_shell() as shell:
        shell("touch theirs")
    wait_for(lambda: listed(workspace, "exit"), "the last checkpoint")
    write("mine")
    assert enclave("undo", "--yes").returncode == 0 and os.listdir() == ["mine"]


def test_a_terminal_is_told_of_changes_and_of_what_is_left_out(workspace):
    write("node_modules/a")
    with Terminal(ENCLAVE, "run", "touch", "a", "b") as terminal:
        terminal.expect(r"Undo can't bring back node_modules \(can be rebuilt\)")
        terminal.expect("enclave: 2 changes. See `enclave changes`")
        assert terminal.status() == 0
    with Terminal("sh", "-c", f"{ENCLAVE} run true; echo end") as terminal:
        assert terminal.expect(r"(?s).*end")[0] == "end"
    with Terminal(ENCLAVE, "undo", "--to", "1") as terminal:
        terminal.expect(r"(?s)remove   a.*\[y/N\] ")
        terminal.type("y\n")
        terminal.expect("Done")
    assert os.listdir() == ["node_modules"]


@pytest.mark.parametrize(("key", "starts"), [("s", True), ("\x03", False)])
def test_a_slow_first_checkpoint_can_be_skipped_or_given_up(workspace, key, starts):
    with slow_store(workspace), Terminal(ENCLAVE, "run", "touch", "a") as terminal:
        terminal.expect("Press s to skip")
        assert not os.path.exists("a")
        terminal.type(key)
        terminal.keep_reading()
        assert terminal.status() == (0 if starts else 128 + signal.SIGINT)
    assert os.path.exists("a") == starts


def test_without_a_first_checkpoint_nothing_starts_unasked(workspace):
    write(Store(str(workspace), Limits()).journal.path, "nonsense\n")
    refused = sandboxed("touch a")
    assert refused.returncode == 125 and "Nothing was started" in refused.stderr
    for key in "ny":
        assert not os.path.exists("a")
        with Terminal(ENCLAVE, "run", "touch", "a") as terminal:
            terminal.expect(r"Start anyway.*\[y/N\] ")
            terminal.type(key)
            terminal.keep_reading()
            terminal.status()
    assert os.path.exists("a")


@pytest.mark.parametrize(
    "settings", [{"checkpoints.enabled": False}, {"sandbox.workspace": "read-only"}]
)
def test_none_are_taken_when_they_are_off_or_needless(workspace, settings):
    assert sandboxed("true", settings).returncode == 0 and not listed(workspace, "start")
