"""macOS's side, with a stand-in for `log` that prints lines in Seatbelt's form."""

import json
import os

import pytest
from support import wait_for, write

from enclave_tui.blocked.feed import Feed
from enclave_tui.process.channel import receive, send
from enclave_tui.sandbox.macos import seatbelt, system_log
from enclave_tui.sandbox.macos.backend import Seatbelt
from enclave_tui.sandbox.macos.seatbelt import log_tag
from enclave_tui.sandbox.refusal_report import RefusalReport, from_json

# The helper is a fork, as in a run; only the test runner has threads.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def policy(policy_with):
    return policy_with(system="darwin", run_id="abc123")


@pytest.fixture
def log(scratch, monkeypatch):
    def stand_in(*messages, then="exec /bin/sleep 600"):
        events = [json.dumps({"eventMessage": each, "processID": 0}) for each in messages]
        lines = write(scratch / "lines", "\n".join(["Filtering the log data using", *events, ""]))
        script = f'#!/bin/sh\necho $$ "$@" > {scratch}/started\n/bin/cat {lines}\n{then}\n'
        monkeypatch.setattr(system_log, "LOG", str(write(scratch / "log", script, 0o755)))
        return scratch / "started"

    return stand_in


def has_ended(started):
    try:
        os.kill(int(started.read_text().split()[0]), 0)
    except ProcessLookupError:
        return True
    return False


def test_this_runs_denials_become_rows(policy, log, home):
    tag = log_tag(policy)
    write(home / "my notes/old")
    started = log(
        f"Sandbox: touch(41) deny(1) file-write-create {home}/my notes/a\n{tag}",
        f"3 duplicate reports for Sandbox: x(4) deny(1) file-write-data {home}/my notes/old\n{tag}",
        f"Sandbox: Helper (GPU)(42) deny(1) file-read-data {home}/.ssh/id\n{tag}",
        f"1 duplicate report for Sandbox: ls(43) deny(1) file-read-metadata {home}/.aws\n{tag}",
        f"Sandbox: touch(44) deny(1) file-write-create {home}/other\nenclave-run-ffffff",
        f"Sandbox: touch(45) deny(1) file-write-create {home}/untagged",
        f"Sandbox: git(46) deny(1) mach-lookup com.apple.secd\n{tag}",
    )
    feed = Feed(policy)
    send(channel := Seatbelt().watch_refusals(policy, trace=True), "finish")
    for _, batch in iter(lambda: receive(channel), ()):
        for item in batch:
            feed.see(from_json(item))
    assert [(row.operation, row.target, row.count, row.noise) for row in feed.rows()] == [
        ("write", f"{home}/my notes", 4, False),
        ("read", f"{home}/.ssh/id", 1, False),
        ("read", f"{home}/.aws", 1, True),
    ]
    assert f'ENDSWITH "{tag}"' in started.read_text() and has_ended(started)


def test_the_launched_profile_carries_the_tag(policy):
    assert f'(with message "{log_tag(policy)}")' in " ".join(seatbelt.arguments(policy))


def test_a_denial_arrives_while_the_run_lasts_and_log_ends_with_the_run(policy, log):
    started = log(f"Sandbox: curl(7) deny(1) network-outbound remote:*:443\n{log_tag(policy)}")
    descriptor = Seatbelt().watch_refusals(policy, trace=False)
    assert from_json(receive(descriptor)[1][0]) == RefusalReport(("*:443",), "EPERM", "connect")
    assert not has_ended(started)
    os.close(descriptor)
    wait_for(lambda: has_ended(started))


def test_the_user_hears_when_the_log_can_not_be_read(policy, log):
    log(then="exit 64")
    kind, text = receive(Seatbelt().watch_refusals(policy, trace=False))
    assert kind == "notice" and "administrator" in text
