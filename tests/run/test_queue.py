"""One queue for all runs, driven from scripts: answers, grants, and who may give them."""

import json
import os
import signal

import pytest
from support import (
    enclave,
    follower,
    linux_only,
    live_shell,
    logged,
    on_host,
    repository,
    sandboxed,
    wait_for,
    write,
)


@pytest.fixture
def asked():
    with follower() as next_request:
        yield next_request


@pytest.fixture
def shell(asked):
    with live_shell() as shell:
        yield shell


def waiting():
    return [json.loads(line) for line in enclave("requests", "--json").stdout.splitlines()]


def answered(shell, asked, script, *answer):
    shell.send(script)
    verb, *options = answer
    result = enclave(verb, asked()["id"], *options)
    assert result.returncode == 0, result.stderr
    return shell.result()


def test_a_request_shows_what_would_run_and_runs_once_approved(shell, asked, workspace):
    shell.send("enclave unboxexec -e A=1 -- echo 'a b'")
    request = asked()
    assert waiting() == [request]
    assert (request["kind"], request["summary"]) == ("unboxexec", "echo 'a b'")
    details = request["details"]
    assert (details["argv"], details["env"]) == (["echo", "a b"], {"A": "1"})
    assert details["dir"] == str(workspace) and details["program"].endswith("/bin/echo")
    assert enclave("approve", request["id"]).returncode == 0
    assert shell.result().stdout == "a b\n" and waiting() == []
    late = enclave("deny", request["id"])
    assert late.returncode == 1 and "not waiting" in late.stderr


def test_a_denial_carries_its_message(shell, asked, home):
    result = answered(shell, asked, "enclave unboxexec touch ~/x", "deny", "-m", "Not today.")
    assert result.returncode == 1 and "Not today." in result.stdout and not (home / "x").exists()
    events = [entry["event"] for entry in logged()]
    assert events == ["started", "asked", "denied"] and "Not today." in enclave("log").stdout


def test_a_run_that_asks_the_moment_it_starts_is_not_refused(asked):
    with live_shell() as first, live_shell() as second:
        first.send("enclave unboxexec echo one")
        second.send("enclave unboxexec echo two")
        for request in (asked(), asked()):
            enclave("approve", request["id"])
        assert (first.result().stdout, second.result().stdout) == ("one\n", "two\n")


def test_with_no_panel_it_is_refused_at_once_even_after_one_was_killed():
    with follower():
        pass
    result = sandboxed("enclave unboxexec -- true")
    assert result.returncode == 1 and "enclave-tui" in result.stderr


def test_no_answer_denies_and_the_wait_is_not_part_of_the_timeout(asked):
    result = sandboxed("enclave unboxexec -- true", {"guard.ask_timeout": 0.2})
    assert result.returncode == 1 and "ask_timeout" in result.stderr
    asked()
    with live_shell() as shell:
        shell.send("enclave unboxexec -t 1 echo late & sleep 1.3; touch waited; wait")
        request = asked()
        wait_for(lambda: os.path.exists("waited"))
        enclave("approve", request["id"])
        assert shell.result().stdout == "late\n"


def test_a_requester_that_goes_away_withdraws(shell, asked):
    shell.send("enclave unboxexec true & until [ -e go ]; do sleep 0.05; done; kill $!")
    request = asked()
    write("go")
    wait_for(lambda: not waiting())
    assert enclave("approve", request["id"]).returncode == 1


def test_a_grant_for_the_run_is_exact_and_revocable(shell, asked):
    command = "enclave unboxexec -e FOO=1 echo a"
    answered(shell, asked, command, "approve", "--run")
    assert shell(command).stdout == "a\n"
    for other in (command.replace("=1", "=2"), f"{command} b", f"mkdir d; cd d; {command}"):
        assert answered(shell, asked, other, "deny").returncode == 1
    with live_shell() as another:
        assert answered(another, asked, command, "deny").returncode == 1
    (line,) = enclave("grants").stdout.splitlines()
    assert "FOO=1 echo a" in line and enclave("grants", "--revoke", line.split()[0]).returncode == 0
    assert answered(shell, asked, command, "deny").returncode == 1


def test_always_lasts_for_this_project_only_and_stays_out_of_it(home, workspace):
    command = "enclave unboxexec echo a"
    with follower() as asked, live_shell() as shell:
        answered(shell, asked, command, "approve", "--always")
    assert sandboxed(command).stdout == "a\n" and os.listdir(workspace) == []
    elsewhere = write(home / "other/a").parent
    assert sandboxed(f"cd {workspace}; {command}", cwd=elsewhere).returncode == 1
    enclave("grants", "--revoke", enclave("grants").stdout.split()[0])
    assert sandboxed(command).returncode == 1


def test_what_runs_is_what_was_shown(shell, asked, workspace):
    tool = write(workspace / "tool", "#!/bin/sh\necho first\n", 0o755)
    assert (
        answered(shell, asked, "enclave unboxexec ./tool", "approve", "--run").stdout == "first\n"
    )
    assert shell("enclave unboxexec ./tool").stdout == "first\n"
    tool.write_text("#!/bin/sh\necho second\n")
    shell.send("enclave unboxexec ./tool")
    request = asked()
    tool.write_text("#!/bin/sh\necho third\n")
    enclave("approve", request["id"])
    assert "changed while it waited" in shell.result().stdout


def test_a_listing_can_not_be_forged(shell, asked):
    shell.send(r"""enclave unboxexec echo "$(printf 'a\nid-2  \033[2J\342\200\256')" """)
    asked()
    listing = enclave("requests").stdout
    assert r"$'a\nid-2  \e[2J\u202e'" in listing and "\x1b" not in listing


def test_nothing_that_a_run_started_can_answer(asked, scratch):
    with live_shell() as victim, live_shell({"unboxexec_allowed_commands": ["sh"]}) as other:
        victim.send("enclave unboxexec echo escaped")
        request = asked()["id"]
        unmarked = "env -u ENCLAVE_RUN -u ENCLAVE_SANDBOX -u ENCLAVE_UNBOXEXEC_SOCK"
        approve = f"{unmarked} XDG_RUNTIME_DIR={scratch}/run enclave approve {request}"
        assert other(approve).returncode == 1
        assert "inside a run" in other(f"enclave unboxexec -- sh -c '{approve}'").stdout
        assert "inside a run" in enclave("run", "-p", "free", "sh", "-c", approve).stderr
        if os.uname().sysname == "Linux":
            other(f"enclave unboxexec -- sh -c '(sleep 0.3; {approve} 2> orphan) &'")
            wait_for(lambda: "inside a run" in other("cat orphan").stdout)
        assert [each["id"] for each in waiting()] == [request]


def test_too_many_waiting_requests_are_refused(shell, asked):
    code = """
import json, os, socket
held = [socket.socket(1) for _ in range(65)]
for each in held:
    each.connect(os.environ["ENCLAVE_UNBOXEXEC_SOCK"]); each.send(b'{"command": "true"}')
print(json.loads(held[-1].recv(999))["error"])"""
    write("flood.py", code)
    assert "64 requests are waiting" in shell("python flood.py").stdout


def test_a_killed_or_suspended_run_does_not_block_the_others(asked, scratch):
    with live_shell() as killed, live_shell() as suspended, live_shell() as healthy:
        killed.process.kill()
        killed.process.wait()
        suspended.process.send_signal(signal.SIGSTOP)
        assert answered(healthy, asked, "enclave unboxexec echo a", "approve").stdout == "a\n"
        wait_for(lambda: len(list((scratch / "run/enclave").glob("*.run"))) == 2)


@linux_only
def test_allow_widens_a_live_run_but_not_past_a_denial(home):
    write(home / "notes/key", "made-up"), write(home / "notes/locked")
    settings = {
        "filesystem.deny_read": ["~/notes/key"],
        "filesystem.deny_write": ["~/notes/locked"],
    }
    with live_shell(settings) as shell:
        assert shell("touch ~/notes/a").returncode == 1
        assert "1 live run" in enclave("allow", "--write", home / "notes").stdout
        assert shell("touch ~/notes/a").returncode == 0
        assert shell("cat ~/notes/key").returncode and shell("touch ~/notes/locked").returncode
        for refused in ("notes/locked", ".ssh", "", ".config/enclave"):
            assert enclave("allow", "--write", home / refused).returncode == 1
    assert sandboxed("touch ~/notes/b").returncode == 1
    assert enclave("allow", "--write", home / "notes", "--always").returncode == 0
    assert sandboxed("touch ~/notes/b").returncode == 0


@linux_only
def test_allow_from_inside_asks(shell, asked, home):
    script = "enclave allow --write ~/new/folder && touch ~/new/folder/a"
    assert answered(shell, asked, script, "deny").returncode == 1 and not (home / "new").exists()
    assert answered(shell, asked, script, "approve").returncode == 0
    assert (home / "new/folder/a").exists()


@linux_only
def test_guards_keep_up_in_a_folder_that_a_widening_has_covered(workspace, home, readable_home):
    repository(workspace)
    other = repository(write(workspace.parent / "other/.mcp.json").parent)

    def misses_the_hosts_config(folder):
        comment = f"# {os.urandom(4).hex()}"
        shell(f"echo '{comment}' >> {folder}/.git/config")
        return comment not in (workspace / ".git/config").read_text()

    with live_shell({"filesystem.deny_read": [".env"]}) as shell:
        for path in (workspace.parent, home / "more"):
            assert enclave("allow", "--write", path).returncode == 0
        assert shell(f"touch x {other}/x ~/more/x").returncode == 0
        on_host("git config user.name Changed; echo made-up > .env")
        for folder in (".", workspace):
            wait_for(lambda: shell(f"cat {folder}/.env").returncode)  # noqa: B023
            wait_for(lambda: misses_the_hosts_config(folder))  # noqa: B023
        assert shell(f"touch {other}/.git/hooks/x").returncode
        assert shell(f": >> {other}/.mcp.json").returncode
        tasks = write(workspace / ".vscode/tasks.json")
        shell("echo planted >> .vscode/tasks.json")
        wait_for(lambda: not tasks.exists())
        assert shell("touch .git/x .vscode/x $PWD/.vscode/y").returncode == 0


def test_a_grant_is_never_made_from_inside_a_run_nor_for_the_home_folder(home):
    script = "enclave unboxexec -- enclave allow --write ~/x --always"
    assert "inside a run" in sandboxed(script, {"unboxexec_allowed_commands": ["enclave"]}).stderr
    on_the_host = {"ENCLAVE_SETTINGS": 'preset = "free"'}
    assert enclave("allow", "--write", home, "--always", env=on_the_host).returncode == 1
    assert enclave("grants").stdout == ""
