"""What earlier releases stored and printed still opens, and what is written now keeps its fields.

Imports nothing from the package. Never edit the copies: to record another release, run this
file with its pytest and PYTEST_RECORD_FORMATS=FOLDER. The preset was saved in the Presets tab.
"""

import json
import os
import re
import shutil
import sys
from hashlib import blake2b
from pathlib import Path

from support import enclave, follower, linux_only, live_shell, logged, write

COPIES = Path(__file__).with_name("0.2.0")
RECORD = os.environ.get("PYTEST_RECORD_FORMATS")
# Only the type of these is promised: they differ between runs or machines, or are prose.
UNSTABLE = {"id", "run", "time", "created", "deadline", "started", "ended", "pid"}
PROSE = {"summary", "reason", "detail", "fix", "error"}
SETTINGS = """\
unboxexec_allowed_commands = ["^echo ", "^sh -c "]
unboxexec_allowed_env = ["A"]
[env]
set = { SHOP = "trusted" }
[guard]
denied_commands = ["git push*"]
"""
TOOL = "#!/bin/sh\necho tool ran\n"
CLIENT = """\
import json, os, signal, socket, sys
request, seen = json.loads(sys.argv[1]), {}
with socket.socket(socket.AF_UNIX) as link:
    link.connect(os.environ["ENCLAVE_UNBOXEXEC_SOCK"])
    link.sendall(sys.argv[1].encode() + b"\\n")
    if request.get("stream"):
        first, pipes, _, _ = socket.recv_fds(link, 1, 3)
        os.write(pipes[0], b"in\\n")
        seen = {"first": first.decode(), "pipes": [os.read(p, 99).decode() for p in pipes[1:]]}
        link.sendall(bytes([signal.SIGTERM]))
    print(json.dumps({"request": request, **seen, "reply": json.loads(link.makefile().readline())}))
"""


def state():
    key = blake2b(bytes(Path.cwd()), digest_size=12).hexdigest()
    return Path.home() / f".local/state/enclave/projects/shop-{key}"


def places():
    return {
        "$PROJECT": state().name,
        "$WORKSPACE": str(Path.cwd()),
        "$HOME": str(Path.home()),
        "$SCRATCH": str(Path.home().parent),
        "$VENV": sys.prefix,
        "$ECHO": os.path.realpath(shutil.which("echo")),
        "$RUNS": f"/tmp/enclave-{os.getuid()}",
    }


def copy(name, copies=COPIES):
    text = (copies / name).read_text()
    for placeholder, place in places().items():
        text = text.replace(placeholder, place)
    return text


def record(name, text):
    for placeholder, place in places().items():
        text = text.replace(place, placeholder)
    write(Path(RECORD) / name, text)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def keeps(old, new, loose=(), key=""):
    """Whether `new` has all of `old`. A list of objects may grow and change its order."""
    if type(old) is not type(new):
        return False
    if isinstance(old, dict):
        return all(k in new and keeps(v, new[k], loose, k) for k, v in old.items())
    if isinstance(old, list) and old and isinstance(old[0], dict):
        return all(any(keeps(each, other, loose) for other in new) for each in old)
    if isinstance(old, str) and re.fullmatch(r"status -?\d+", old):
        return old == new
    return key in loose or old == new


def check(name, text, loose=UNSTABLE | PROSE):
    assert text.strip(), name
    if RECORD:
        record(name, text)
        return
    for old in lines(copy(name)):
        assert any(keeps(old, new, loose) for new in lines(text)), f"{name}: {old}\nnot in\n{text}"


def check_files(folder, pattern):
    files = sorted(state().glob(f"{folder}/{pattern}"))
    assert files
    if RECORD:
        for file in files:
            record(f"state/{file.relative_to(state())}", file.read_text())
        return
    parse = lines if folder == "logs" else lambda text: [json.loads(text)]
    new = [each for file in files for each in parse(file.read_text())]
    for file in COPIES.glob(f"state/{folder}/{pattern}"):
        for old in parse(copy(file.relative_to(COPIES))):
            assert any(keeps(old, each, UNSTABLE | PROSE) for each in new), f"{old} not in {new}"


def furnish(*, trust=True):
    write("enclave.toml", SETTINGS)
    write("tool", TOOL, 0o755)
    if trust:
        assert enclave("trust", "--yes").returncode == 0


def restore(copies=COPIES):
    furnish(trust=False)
    for file in copies.glob("state/**/*.json*"):
        write(state() / file.relative_to(copies / "state"), copy(file, copies), 0o600)


@linux_only
def test_new_requests_grants_trust_and_logs_keep_their_fields():
    furnish()
    asked = []
    with follower() as request, live_shell({"guard.mode": "on"}) as shell:
        for script, answer, *more in [
            ("enclave unboxexec --env B=1 -- ./tool", "approve", "--always"),
            ("enclave allow --write ~/notes", "approve", "--always"),
            ("enclave allow --domain shop.invalid", "approve", "--always"),
            ("./tool x", "approve", "--always"),
            ("./tool y", "approve", "--run"),
            ("enclave unboxexec -- ./tool no", "deny", "-m", "Not now."),
        ]:
            shell.send(script)
            asked.append(request())
            assert enclave(answer, asked[-1]["id"], *more).returncode == 0
            assert (shell.result().returncode == 0) == (answer == "approve")
        assert shell("enclave unboxexec -- echo hello").returncode == 0
        assert shell("git push").returncode != 0
        check("grants-live.jsonl", enclave("grants", "--json").stdout)
        check("runs-live.jsonl", enclave("log", "--runs", "--json").stdout)
        shell.finish()
    with follower() as request, live_shell() as shell:
        shell.send("xdg-open https://shop.invalid/")
        asked.append(request())
        check("requests-waiting.jsonl", enclave("requests", "--json").stdout)
        enclave("deny", asked[-1]["id"])
        shell.result()
        shell.send("timeout 1 enclave unboxexec -- ./tool withdrawn")
        request()
        shell.result()
        shell.finish()
    # The run's own proxy refuses this host by rule.
    denied = '--set=network.denied_domains=["no.invalid"]'
    enclave("run", denied, "sh", "-c", "curl -s http://no.invalid/; enclave unboxexec ./tool z")
    check("requests.jsonl", "".join(json.dumps(each) + "\n" for each in asked))
    check("grants.jsonl", enclave("grants", "--json").stdout)
    check("log.jsonl", enclave("log", "--all", "--json").stdout)
    check("runs.jsonl", enclave("log", "--runs", "--json").stdout)
    check_files(".", "trust.json")
    check_files("grants", "*.json")
    check_files("logs", "*.jsonl")


def test_old_logs_and_grants_are_listed_as_they_were():
    restore()
    check("log.jsonl", enclave("log", "--all", "--json").stdout, loose=())
    check("runs.jsonl", enclave("log", "--runs", "--json").stdout, loose=())
    check("grants.jsonl", enclave("grants", "--json").stdout, loose=PROSE)


@linux_only
def test_old_trust_and_grants_act():
    restore()
    script = "echo $SHOP; enclave unboxexec --env B=1 -- ./tool; ./tool x; echo hi >~/notes/a"
    with live_shell({"guard.mode": "on"}) as shell:
        assert shell(script).stdout == "trusted\ntool ran\ntool ran\n"
    assert (Path.home() / "notes/a").read_text() == "hi\n"
    assert {each["kind"] for each in logged("--all", by="grant")} >= {"unboxexec"}
    why = ("why", "--json", "connect", "https://shop.invalid")
    assert json.loads(enclave(*why).stdout)["verdict"] == "allow"
    grant = next(each for each in lines(copy("grants.jsonl")) if each["kind"] == "network")
    assert enclave("grants", "--revoke", grant["id"]).returncode == 0
    assert json.loads(enclave(*why).stdout)["verdict"] != "allow"
    write("enclave.toml", SETTINGS.replace("trusted", "changed"))
    assert enclave("config").returncode == 125


@linux_only
def test_what_the_first_release_stored_is_listed_and_acts(home):
    restore(first := COPIES.with_name("0.1.0"))
    write("enclave.toml", 'unboxexec_allowed_commands = ["^echo "]\nenv.set.SHOP = "trusted"\n')
    for words, loose in ((["log", "--all"], ()), (["grants"], PROSE)):
        listed = lines(enclave(*words, "--json").stdout)
        for old in lines(copy(f"{words[0]}.jsonl", first)):
            assert any(keeps(old, new, loose) for new in listed), old
    script = "echo $SHOP; enclave unboxexec ./tool; enclave unboxexec echo hi; echo a >~/notes/a"
    assert enclave("run", "sh", "-c", script).stdout == "trusted\ntool ran\nhi\n"
    assert (home / "notes/a").read_text() == "a\n"
    write("tool", f"{TOOL}echo changed\n")
    assert enclave("run", "enclave", "unboxexec", "./tool").stdout == ""


def test_an_old_preset_acts(home):
    write(home / ".config/enclave/presets/mine.toml", copy("presets/mine.toml"))
    write(home / ".config/enclave/config.toml", 'filesystem.home = "readable"')
    assert 'home = "hidden"' not in enclave("config").stdout
    assert 'home = "hidden"' in enclave("config", "-p", "mine").stdout


@linux_only
def test_why():
    furnish()
    for name, words in {
        "read": ["read", "tool"],
        "write": ["write", Path.home() / "notes"],
        "connect": ["connect", "https://shop.invalid"],
        "run": ["run", "--set=guard.mode=on", "echo hello"],
        "run-parts": ["run", "--set=guard.mode=on", "ls && ./tool; git push"],
        "seatbelt": ["file-write-data", Path.cwd() / "tool"],
    }.items():
        printed = json.dumps(json.loads(enclave("why", "--json", *words).stdout))
        check(f"why-{name}.json", printed, loose={"reason", "line"})


@linux_only
def test_the_wire_format():
    furnish()
    write("client.py", CLIENT)
    script = "echo $A; pwd; printf '\\377' >&2; exit 3"
    whole = {"args": ["-c", script], "env": {"A": "1"}, "dir": os.getcwd(), "timeout": 60}
    stream = ["-c", "read a; echo $a; echo err >&2; exec sleep 9"]
    for name, request in {
        "plain": {"command": "sh", **whole},
        "refused": {"command": "true"},
        "stream": {"command": "sh", "args": stream, "stream": True},
    }.items():
        result = enclave("run", "python3", "client.py", json.dumps(request))
        check(f"wire-{name}.json", result.stdout)
        assert bool(json.loads(result.stdout)["reply"]["error"]) == (name == "refused")


@linux_only
def test_doctor():
    report = json.loads(enclave("doctor", "--json").stdout)
    if RECORD:
        # Leave out what describes the recording machine.
        report["checks"] = [c for c in report["checks"] if not c["id"].startswith("toolchain:")]
        for each in report["checks"]:
            if each["id"] in ("system", "backend", "strace", "path"):
                each["detail"] = "$MACHINE"
    check("doctor.json", json.dumps(report), loose=PROSE | {"ok", "status", "title", "about"})
