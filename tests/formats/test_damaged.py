"""Whatever is wrong with one of our stores, the user gets a message and never a traceback."""

import json
from pathlib import Path

import pytest
from support import enclave, sandboxed, write

from enclave_tui.base import locations
from enclave_tui.cli.dispatch import dispatch
from enclave_tui.decision.grants import GrantStore, new_grant
from enclave_tui.decision.kinds import CommandLine, Connection, HostCommand, Read, Write
from enclave_tui.decision.port import Port
from enclave_tui.panel.run import interrupted
from enclave_tui.panel.run.adoption import selection_of
from enclave_tui.policy.home import start_up_files
from enclave_tui.protocol import pane_records
from enclave_tui.settings.scopes import Selection

WRONG = (None, 7, "x\0", [7], {"a": [7]}, 1e300)


def with_one_wrong_field(record):
    for name, value in record.items():
        yield {key: each for key, each in record.items() if key != name}
        inner = with_one_wrong_field(value) if isinstance(value, dict) else ()
        yield from (record | {name: wrong} for wrong in (*WRONG, *inner))


def each_damage(file):
    """Damages the file in one way after another, and then mends it."""
    whole = file.read_bytes()
    damages = [b"", whole[: len(whole) // 2], b"\xff" * 99, b"7", whole[:22] + b"\n"]
    if file.suffix == ".json":
        damages.append(b"[" * 9999)
        damages += (json.dumps(each).encode() for each in with_one_wrong_field(json.loads(whole)))
    for damage in damages:
        file.write_bytes(damage)
        yield damage
    file.write_bytes(whole)


def stores(pattern):
    found = [path for path in Path(locations.state_folder()).rglob(pattern) if path.is_file()]
    assert found
    return found


def survives(files, capsys, *commands):
    for file in files:
        for damage in each_damage(file):
            for command in commands:
                try:
                    dispatch(command.split())
                except Exception as error:
                    raise AssertionError(f"{command}, with {file}: {damage[:400]}") from error
                assert "newer enclave" not in capsys.readouterr().err or b'"format": 7' in damage


@pytest.mark.parametrize(
    "subject",
    [
        Write("/opt/a"),
        Read("/opt/a", via="/opt/b"),
        Connection("example.test", None),
        Port(8123),
        HostCommand(["gh"], "/bin/gh", "/", {"A": "b"}),
        CommandLine("make", "/", argv=["make"]),
    ],
    ids=lambda subject: subject.kind,
)
def test_a_grant(subject, workspace, capsys):
    store = GrantStore(str(workspace))
    store.add(new_grant("always", Write("/opt/other")))
    store.add(grant := new_grant("always", subject))
    survives(stores(f"{grant.id}.json"), capsys, "grants")


def test_a_launch_names_the_damaged_grant(workspace):
    GrantStore(str(workspace)).add(new_grant("always", Write("/opt/a")))
    (file,) = stores("grants/*.json")
    record = json.loads(file.read_text())
    for wrong in ({"created": "today"}, {"details": {"path": "\0"}}, {"details": []}):
        file.write_text(json.dumps(record | wrong))
        assert f"{file} is damaged. Delete it" in sandboxed("true").stderr


def test_trust(capsys):
    write("enclave.toml", 'filesystem.deny_read = ["a"]\nnetwork.mode = "none"\n')
    enclave("trust", "--yes")
    survives(stores("trust.json"), capsys, "config", "trust")


def test_the_quarantine_checkpoints_and_logs(capsys):
    write("a", "a")
    sandboxed("echo b > a; echo {} > .mcp.json")
    survives(stores("items/*"), capsys, "quarantine")
    survives(
        stores("checkpoints/*"), capsys, "changes --diff", "checkpoint --list", "undo", "prune"
    )
    survives(stores("*.jsonl"), capsys, "log --all", "log --runs")


def test_what_the_launcher_reads(home, workspace):
    write(home / ".bashrc"), start_up_files.remember("bash", ["TOKEN"])
    for _ in each_damage(*stores("start_up_files.json")):
        assert start_up_files.chosen_files("bash") in ([], [str(home / ".bashrc")])
    record = pane_records.new_record(["claude"], Selection(str(workspace)))
    pane_records.create(record._asdict())
    talk = {"agent": "claude", "program": ["claude"], "arguments": [], "id": "a"}
    pane_records.note_conversation(record.workspace, record.id, talk)
    for file in stores("panes/*/*.json"):
        for _ in each_damage(file):
            found = pane_records.all_records()
            assert found or file.name == "pane.json"
            for each in found:
                assert all(isinstance(word, str) for word in interrupted.resuming_command(each))
                assert all(isinstance(word, str) for word in selection_of(each).flags())


def test_a_preset_in_capitals_is_recognised():
    assert "Did you mean isolated?" in enclave("run", "-p", "ISOLATED", "true").stderr
