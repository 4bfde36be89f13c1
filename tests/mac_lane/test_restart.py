"""Seatbelt can't be widened, so allowing restarts the command where it is."""

import json
import termios

import pytest
from panel_support import NARROW, open_panel
from restart_support import AGENT, grant_scopes, in_terminal, install_agent, started, succeeds
from support import ENCLAVE, Terminal, enclave, follower, live_shell, write


@pytest.fixture
def notes(home, monkeypatch):
    install_agent(monkeypatch)
    (home / "notes").mkdir()
    return home / "notes"


def test_an_agent_resumes_with_every_grant_of_the_run_and_none_is_saved(notes, home):
    with in_terminal("gemini", "--model", "m", "fix it") as terminal:
        _, conversation, *rest = started(terminal)
        assert rest == ["--model", "m", "fix", "it"]
        assert not succeeds(terminal, "touch ~/notes/x")
        assert succeeds(terminal, "stty -echo")
        assert enclave("allow", "--domain", "docs.shop.test").returncode == 0
        # The new run must neither obey this file nor stop to ask about it.
        write("enclave.toml", '[network]\nmode = "open"\n')
        with Terminal(ENCLAVE, "allow", "--write", str(notes)) as other:
            other.expect(r"restarts gemini, and resumes its conversation.*\[Y/n\]")
            other.type("\n")
            other.expect("1 run that restarts now")
        assert started(terminal) == ["--resume", conversation, "--model", "m"]
        assert termios.tcgetattr(terminal.descriptor)[3] & termios.ECHO
        assert succeeds(terminal, "touch ~/notes/x")

        assert enclave("allow", "--write", home / "more").returncode == 0
        assert started(terminal) == ["--resume", conversation, "--model", "m"]
        assert succeeds(terminal, 'touch ~/notes/y ~/more/y && test -n "$HTTPS_PROXY"')
        assert grant_scopes() == ["run"] * 3
        terminal.type("\x04")
        assert terminal.status() == 0
    assert grant_scopes() == []


def test_a_grant_to_read_restarts_it_too(notes):
    write(notes / "todo", "milk")
    with in_terminal("gemini", settings={"filesystem.home": "hidden"}) as terminal:
        started(terminal)
        assert not succeeds(terminal, "cat ~/notes/todo")
        assert "restarts now" in enclave("allow", "--read", notes).stdout
        assert started(terminal)[0] == "--resume"
        assert succeeds(terminal, "cat ~/notes/todo") and not succeeds(terminal, "touch ~/notes/x")


def test_a_request_restarts_it_and_a_lost_conversation_starts_anew(notes):
    write("forgotten")
    with in_terminal("gemini", "hello") as terminal, follower() as next_request:
        first = started(terminal)
        terminal.type("enclave allow --write ~/notes\n")
        request = next_request()
        assert request["needs_restart"]
        assert "Allowing restarts gemini" in enclave("requests").stdout
        assert enclave("approve", request["id"]).returncode == 0
        assert started(terminal) == ["--resume", first[1]]
        option, conversation = started(terminal)
        assert option == "--session-id" and conversation != first[1]
        assert succeeds(terminal, "touch ~/notes/x")


def test_the_agents_hook_names_its_conversation(notes, monkeypatch):
    install_agent(monkeypatch, "claude")
    with in_terminal("claude") as terminal:
        started(terminal)
        for name in ("a" * 36, "--dangerously-skip-permissions"):
            event = json.dumps({"hook_event_name": "SessionStart", "session_id": name})
            succeeds(terminal, f"echo '{event}' | enclave hook claude")
        enclave("allow", "--write", notes)
        assert started(terminal)[2:] == ["--resume", "a" * 36]


def test_another_program_is_restarted_only_when_the_user_says_so(notes):
    with in_terminal("sh", write("program", AGENT), "one") as terminal:
        started(terminal)
        refused = enclave("allow", "--write", notes)
        assert refused.returncode and "--restart" in refused.stderr
        assert not succeeds(terminal, "touch ~/notes/x") and grant_scopes() == []
        assert enclave("allow", "--write", notes, "--restart").returncode == 0
        assert started(terminal) == ["one"]
        assert succeeds(terminal, "touch ~/notes/x")


def test_a_run_with_no_terminal_is_never_restarted(notes):
    with live_shell() as shell:
        refused = enclave("allow", "--write", notes, "--restart")
        assert refused.returncode and "always" in refused.stderr and grant_scopes() == []
        assert "saved" in enclave("allow", "--write", notes, "--restart", "--always").stdout
        assert shell("touch ~/notes/x").returncode


async def test_one_key_on_a_row_restarts_the_agent_in_its_pane(notes):
    async with open_panel(["gemini"], size=NARROW) as panel:
        await panel.sees("started: --session-id")
        await panel.enter("touch ~/notes/x")
        await panel.allow("opens   ~/notes", "home")
        await panel.sees("Allowing restarts gemini", "a allow and restart")
        await panel.delay_passed()
        await panel.press("a")
        await panel.sees("started: --resume", "Allowed. It can try again now.")
        assert grant_scopes() == ["run"]


async def test_a_card_asks_before_it_starts_a_program_from_the_beginning(notes):
    script = "touch ~/notes/x && echo written || enclave allow --write ~/notes; read _"
    async with open_panel(["sh", "-c", script], size=NARROW) as panel:
        await panel.sees("Allowing ends sh")
        await panel.answer("a")
        await panel.sees("Restart?")
        await panel.confirm("y")
        await panel.until((notes / "x").exists)
