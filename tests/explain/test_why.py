import json
import os
import socket
import tempfile

import pytest
from support import enclave, flags, linux_only, live_shell, repository, sandboxed, write

WRITES_WORKSPACE = (
    "(version 1)\n(allow default)\n(deny file-write*)\n"
    '(allow file-write* (subpath (param "WORKDIR")))\n'
)


def why(*words, settings=None):
    result = enclave("why", "--json", *flags(settings), *words)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def verdict(*words, settings=None):
    return why(*words, settings=settings)["verdict"]


@linux_only
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"filesystem.home": "hidden", "filesystem.allow_read": ["~/.ssh/known_hosts"]},
        {"filesystem.allow_write": ["~/notes"], "filesystem.deny_write": ["**/.env", "later"]},
        {"sandbox_profile": WRITES_WORKSPACE},
    ],
)
def test_verdicts_are_what_really_happens(settings, home, workspace):
    repository(workspace)
    for name in (".ssh/id", ".ssh/known_hosts", "notes/todo", "src/shop/.env"):
        write(home / name, "text")
    (workspace / "link").symlink_to(home / ".ssh/id")
    with tempfile.NamedTemporaryFile(dir="/tmp") as of_the_host:
        reads = ["~/.ssh/id", "~/.ssh/known_hosts", "~/notes/todo", "link", of_the_host.name]
        writes = ["README", ".env", "later", ".mcp.json", ".git/config", "~/notes/todo"]
        writes += ["/tmp/new-name", "/dev/null"]
        questions = [("read", path) for path in reads] + [("write", path) for path in writes]
        said = [verdict(*question, settings=settings) for question in questions]
        tries = [f"cat {p} >/dev/null" if o == "read" else f"true >> {p}" for o, p in questions]
        script = "\n".join(f"({each}) 2>/dev/null && echo allow || echo deny" for each in tries)
        happened = sandboxed(script, settings).stdout.split()
    assert dict(zip(questions, said, strict=True)) == dict(zip(questions, happened, strict=True))
    assert {"allow", "deny"} == set(said)


def test_reasons_name_the_setting_and_the_fix(home):
    assert "filesystem.allow_read" in why("read", "~/.ssh/id")["reason"]
    assert f"enclave allow --write {home}/notes" in why("write", "../../notes")["reason"]
    hidden = why("read", "~/notes", settings={"filesystem.deny_read": ["~/notes"]})
    assert "filesystem.deny_read" in hidden["reason"]
    assert (
        enclave("why", "write", "x").stdout == "allow: ~/src/shop/x is writable (the workspace)\n"
    )
    assert verdict("write", "/etc/passwd", "-p", "free") == "allow"


@linux_only
def test_a_missing_protected_path_is_not_promised(workspace):
    assert "doesn't exist yet" in why("write", ".mcp.json")["reason"]
    write(workspace / ".mcp.json")
    assert verdict("write", ".mcp.json") == "deny"


def test_a_projects_grant_counts(home):
    (home / "notes").mkdir()
    assert verdict("write", "~/notes/a") == "deny"
    assert enclave("allow", "--write", home / "notes", "--always").returncode == 0
    assert "a grant" in why("write", "~/notes/a")["reason"]


@pytest.mark.parametrize(
    "target", ["example.com", "example.com:22", "https://a@example.com/x", "tcp:[::1]:80", "::1"]
)
def test_connect_follows_the_network_mode(target):
    assert verdict("connect", target, settings={"network.mode": "open"}) == "allow"
    assert verdict("connect", target) != "allow"
    assert verdict("connect", target, settings={"network.mode": "none"}) == "deny"


def test_a_bare_number_is_a_port_of_the_host():
    assert verdict("connect", "8400") == "deny"
    assert verdict("connect", "8400", settings={"network.host_ports": [8400]}) == "allow"


def test_connect_to_a_socket(scratch):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path := str(scratch / "s.sock"))
        assert "network.unix_sockets" in why("connect", path)["reason"]
        assert verdict("connect", path) == "deny"
        assert verdict("connect", path, settings={"network.unix_sockets": [path]}) == "allow"


def test_run_takes_words_or_a_line(workspace):
    settings = {"unboxexec_allowed_commands": ["echo -n a b$", r"\./tool"]}
    assert verdict("run", "echo -n 'a b'", settings=settings) == "allow"
    assert verdict("run", "--", "echo", "-n", "a b", settings=settings) == "allow"
    assert verdict("run", "echo", "c", settings=settings) == "ask"
    assert verdict("run", "no-such-program") == "deny"
    write(workspace / "tool", "#!/bin/sh\n", 0o755)
    assert "can change this program" in why("run", "./tool", settings=settings)["reason"]


def test_a_file_is_asked_as_seatbelt_would(workspace):
    rules = '(deny file-read* (subpath (param "SECRET")))\n(deny network*)\n(import "system.sb")'
    text = "\ufeff" + f"{WRITES_WORKSPACE}{rules}".replace("\n", "\r\n")
    (workspace / "my.sb").write_bytes(text.encode())
    about = ("-f", "my.sb", "-D", "SECRET=/Users/ann/keys")
    assert why("file-read-data", "/users/ANN/keys/a", *about)["verdict"] != "allow"
    write(workspace / "my.sb", WRITES_WORKSPACE + rules.rpartition("\n")[0])
    assert why("file-read-data", "/users/ANN/keys/a", *about)["line"] == 5
    assert verdict("write", "x", *about) == "allow"
    assert verdict("write", "x", *about, "-D", "WORKDIR=/elsewhere") == "deny"
    assert verdict("connect", "example.com", *about) == "deny"
    assert verdict("run", "sh", *about) == "allow"
    unset = enclave("why", "read", "x", "-f", "my.sb")
    assert unset.returncode == 1
    assert "my.sb, line 5" in unset.stderr
    assert "-D SECRET=" in unset.stderr


def test_the_line_is_one_of_the_printed_profile():
    settings = {"sandbox_profile": f"\n\n{WRITES_WORKSPACE}"}
    lines = enclave("profile", *flags(settings)).stdout.split("\n")
    assert why("file-write-data", "/etc/x", settings=settings)["line"] == 5
    assert lines[why("lsopen", settings=settings)["line"] - 1].startswith("(deny lsopen")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["raed", "x"], "Did you mean read?"),
        (["read"], "Say what to read"),
        (["read", "a", "b"], "one target"),
        (["run", "echo 'open"], "Can't split"),
        (["connect", "host:port"], "not an address"),
        (["network-outbound", "nowhere"], "tcp:HOST:PORT"),
        (["read", "x", "-f", "missing.sb"], "no file missing.sb"),
        (["read", "x", "-D", "X"], "NAME=VALUE"),
    ],
)
def test_bad_questions(words, message):
    result = enclave("why", *words)
    assert result.returncode in (1, 2)
    assert message in result.stderr


def test_names_stay_text():
    assert "\\e[2J\\u202e" in enclave("why", "write", "/a\x1b[2J\u202e").stdout


@linux_only
def test_inside_a_run_it_answers_for_that_run(home):
    (home / "notes").mkdir()
    write(home / ".ssh/tool", "#!/bin/sh\n", 0o755)
    settings = {"network.mode": "none", "unboxexec_allowed_commands": ["echo"]}
    with live_shell(settings) as shell:
        assert shell("enclave why connect example.com").stdout.startswith("deny")
        assert shell("enclave why run echo hi").stdout.startswith("allow")
        assert shell("enclave why write ~/notes/a").stdout.startswith("deny")
        assert enclave("allow", "--write", home / "notes").returncode == 0
        assert shell("enclave why write ~/notes/a").stdout.startswith("allow")
        assert shell("enclave why file-write-data ~/notes/a").stdout.startswith("allow")
        assert shell("touch /tmp/own; enclave why read /tmp/own").stdout.startswith("allow")
        there, missing = (shell(f"enclave why run ~/.ssh/{name}").stdout for name in ("tool", "no"))
        assert there == missing
        assert there.startswith("unknown")


@linux_only
def test_a_run_tells_no_variable_and_no_hidden_name(home):
    write(home / "vault/made-up-name.pem")
    settings = {
        "filesystem.deny_read": ["~/vault", "~/vault/*.pem"],
        "env.set.TOKEN": "made-up-value",
    }
    with live_shell(settings) as shell:
        path = shell("echo $ENCLAVE_UNBOXEXEC_SOCK").stdout.strip()

        def ask(**query):
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(path)
                connection.sendall(json.dumps(query).encode())
                return connection.makefile().readline()

        told = ask(query="policy")
        assert "vault" in told
        assert "made-up" not in told
        for argv in ([], [""], ["ls", 1], ["a" * 5000]):
            assert "bad request" in ask(query="run", argv=argv, dir=os.getcwd())


@pytest.mark.parametrize(("question", "status"), [("connect a.example", 1), ("read /etc", 0)])
def test_what_would_stop_a_launch_is_said_once(question, status):
    settings = {"network.mode": "open", "network.denied_domains": ["a.example"]}
    result = enclave("why", *flags(settings), *question.split())
    assert (result.returncode, result.stderr.count("no proxy to enforce")) == (status, 1)
