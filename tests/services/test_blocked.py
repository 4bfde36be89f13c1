"""The feed in a live run, as a panel, a hook and the log meet it."""

import json
import os
import socket
import sys
from contextlib import contextmanager

import pytest
from support import (
    ENCLAVE,
    PATIENCE,
    Terminal,
    enclave,
    linux_only,
    live_shell,
    logged,
    wait_for,
    write,
)

from enclave_tui.blocked.refusal import Refusal
from enclave_tui.blocked.scanner import Scanner
from enclave_tui.protocol import directory

pytestmark = linux_only

ASK = """
import json, os, socket, sys
run = socket.socket(socket.AF_UNIX)
run.connect(os.environ["ENCLAVE_UNBOXEXEC_SOCK"])
run.sendall(open(sys.argv[1], "rb").read())
print(run.makefile().readline())
"""


@contextmanager
def control(message):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        connection.connect(wait_for(directory.run_sockets)[0])
        connection.sendall(json.dumps(message).encode() + b"\n")
        with connection.makefile() as lines:
            yield map(json.loads, lines)


@contextmanager
def panel():
    """Yields a function that waits for the feed's next update."""
    with control({"op": "watch"}) as messages:
        next(messages)
        updates = (each["data"] for each in messages if each.get("update") == "blocked")
        yield lambda: [Refusal.from_dict(row) for row in next(updates)]


def show(output, screen=""):
    reports = Scanner().feed(output.encode())
    with control({"op": "blocked.seen", "reports": reports, "screen": screen}) as replies:
        assert next(replies) == {"seen": True}


def ask(shell, **query):
    write("query.json", json.dumps({"query": "blocked.output", **query}))
    write("ask.py", ASK)
    return json.loads(shell(f"{sys.executable} -I ask.py query.json").stdout)


def test_a_refusal_is_published_allowed_and_marked(home):
    (home / "notes").mkdir()
    with live_shell() as shell, panel() as update:
        show(shell("touch ~/notes/a").stdout)
        [row] = update()
        assert (row.target, row.proposal) == (f"{home}/notes/a", f"{home}/notes")
        with panel() as latecomer:
            assert latecomer() == [row]
        assert enclave("allow", "--write", row.proposal).returncode == 0
        assert update() == [row._replace(state="allowed")]
        assert shell("touch ~/notes/a").returncode == 0


@pytest.mark.parametrize("command", ["echo hi > ~/.toolrc", "mkdir -p ~/out.json/a"])
def test_a_missing_proposal_becomes_what_was_meant(command):
    with live_shell() as shell, panel() as update:
        show(shell(command).stdout)
        assert enclave("allow", "--write", update()[0].proposal).returncode == 0
        assert shell(command).returncode == 0


@pytest.mark.usefixtures("readable_home")
@pytest.mark.parametrize("line", ["touch a", "touch a 2>&1 | env perl -e 'print <>; sleep 60'"])
def test_a_relative_path_starts_where_the_shell_is(line, home):
    (home / "notes").mkdir()
    with Terminal(ENCLAVE, "run", "bash", "--norc") as terminal, panel() as update:
        terminal.type(f"(cd /usr; sh -c 'sleep 60; :') & cd ~/notes; {line}\n")
        show(terminal.expect(r"touch: cannot.*\n")[0])
        assert [row.target for row in update()] == [f"{home}/notes/a"]


@pytest.mark.parametrize(
    "line",
    [
        "(cd ~/'my notes'; touch a)",
        'cd "$HOME/my notes" && touch a; cd -',
        "(cd /nowhere; cd ../../'my notes'/; touch a)",
        "env -C ~/'my notes' touch a",
    ],
)
@pytest.mark.usefixtures("readable_home")
def test_or_else_in_a_folder_that_the_screen_names(line, home):
    (home / "my notes").mkdir()
    with live_shell() as shell, panel() as update:
        show(shell(line).stdout, screen=f"$ cd /usr; cd -\n$ {line}\n")
        assert [row.target for row in update()] == [f"{home}/my notes/a"]


@pytest.mark.usefixtures("readable_home")
def test_a_hook_gets_advice_and_the_log_gets_the_final_count(home):
    (home / "notes").mkdir()
    with live_shell() as shell:
        text = shell("cd ~/notes; touch a").stdout
        for _ in range(3):
            advice = ask(shell, text=text, dir=f"{home}/notes")["advice"]
        assert "writing ~/notes/a" in advice and advice.endswith("enclave allow --write ~/notes")
        assert "advice" not in ask(shell, text=text)
        for bad in ({"text": 1}, {"text": "", "dir": "a\0"}, {"query": "blocked.seen"}):
            assert "bad request" in ask(shell, **bad)["error"]
        assert "blocked write ~/notes/a ×3" in shell.finish()
    assert logged(event="refused")[-1]["data"]["count"] == 3


def test_replies_do_not_depend_on_what_is_hidden(home, workspace, scratch):
    (scratch / "elsewhere").mkdir()
    errors = ("Read-only file system", "Permission denied", "No such file or directory")
    paths = ("~/notes/a", "~/notes/b", "~/link/a", "~/link/../../elsewhere/a", "~/.ssh/id")
    lines = [
        f"{verb} {path}: {error}"
        for verb in ("cat:", "mkdir")
        for path in paths
        for error in errors
    ]
    texts = ["\n".join(lines[start : start + 5]) for start in range(0, len(lines), 5)]
    with live_shell({"filesystem.home": "hidden"}) as shell:
        before = [ask(shell, text=text) for text in texts]
        write(home / "notes/a")
        write(home / ".ssh/id")
        os.symlink(workspace, home / "link")
        assert [ask(shell, text=text) for text in texts] == before
    assert all(
        reply["advice"].startswith(("The sandbox blocked", "The sandbox hides")) for reply in before
    )


def test_a_refused_host_is_proposed_unless_it_is_denied():
    # Neither name is ever resolved: the proxy refuses both first.
    fetch = (
        "import os, socket; port = int(os.environ['HTTPS_PROXY'].rpartition(':')[2]);"
        "proxy = socket.create_connection(('127.0.0.1', port));"
        "proxy.sendall(b'CONNECT {}:443 HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n'); proxy.recv(99)"
    )
    with live_shell({"network.denied_domains": ["denied.test"]}) as shell:
        for host in ("new.test", "later.test", "denied.test"):
            write("fetch.py", fetch.format(host))
            assert shell(f"{sys.executable} -I fetch.py").returncode == 0
        assert enclave("allow", "--domain", "later.test").returncode == 0
        said = shell.finish()
    assert "enclave allow --domain new.test --always" in said and "later.test" not in said
    assert "remove denied.test from" in said and "--domain denied.test" not in said
