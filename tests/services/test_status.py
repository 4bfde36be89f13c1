"""A detached pane's status, and the desktop's notifications."""

import base64
import os
import time

import pytest
from pane_support import Onlooker, detached, listed
from support import wait_for, write

from enclave_tui.base.system import SYSTEM
from enclave_tui.process.desktop import notifier_command
from enclave_tui.protocol.status import Status
from enclave_tui.services.status import Signs
from enclave_tui.terminal.emulator import Emulator

HOSTILE = '-x <b>&\\n" & (do shell script "id") \x1b]0;x\a\nmore'


def report(state, text=""):
    return f"\\033]7501;state={state}:msg={base64.b64encode(text.encode()).decode()}\\007"


def fake_notifier(folder, record, monkeypatch):
    for name in ("notify-send", "osascript"):
        write(
            folder / name, f'#!/bin/sh\nfor last; do :; done; printf "%s\\n" "$last" >>{record}\n'
        )
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return lambda: record.read_text().splitlines() if record.exists() else []


@pytest.fixture
def notified(home, scratch, monkeypatch):
    return fake_notifier(home / "notifier", scratch / "notified", monkeypatch)


@pytest.mark.parametrize(
    "steps",
    [
        [("0;me@host: ~", ""), ("0;✳ Claude", "idle"), ("0;◐ Claude", "working"), ("0;", "idle")],
        [("2;⠋ shop", "working"), ("2;[ ! ] Action Required", "waiting"), ("2;shop", "idle")],
        [("0;✦  Working", "working"), ("0;✋  Action", "waiting"), ("0;◇  Ready", "idle")],
        [("0;✳ Claude", "idle"), ("0;me@host: ~", "")],
        [("9;4;3;0", "working"), ("9;4;4;9", "waiting"), ("9;4;0", "idle"), ("9;hello", "idle")],
        [("0;◐ C", "working"), ("waiting", "waiting"), ("0;✳ C", "waiting"), ("0;◑ C", "working")],
        [("7501;state=blocked:msg=é", "waiting"), ("0;◐ C", "waiting"), ("7501;state=clear", "")],
        [("7501;state=working", "working"), ("7501;state=x", "working"), ("7501;", "working")],
        [
            ("7501;state=done", "idle"),
            ("7501;state=blocked:id=a/b", "waiting"),
            ("7501;state=clear:id=a", "idle"),
        ],
    ],
)
def test_each_sign_leads_to_a_state(steps):
    emulator, signs = Emulator(20, 4, lambda _: None), Signs()
    for sign, state in steps:
        if sign == "waiting":
            signs.note("hook", Status(sign))
        else:
            for byte in f"\x1b]{sign}\x1b\\".encode():
                list(emulator.feed(bytes([byte])))
        for source, status in emulator.status.unsent.items():
            signs.note(source, status)
        emulator.status.unsent.clear()
        assert signs.status.state == state, sign


def test_a_program_is_told_that_it_may_report_and_its_reports_are_bounded():
    replies = []
    emulator = Emulator(20, 4, replies.append)
    flood = b"".join(b"\x1b]7501;state=working:id=%d\a" % n for n in range(1000))
    list(emulator.feed(b"\x1b]7501;?\x1b\\" + flood))
    assert replies == [b"\x1b]7501;?\x1b\\"]
    assert len(emulator.status.unsent) == 64


def test_a_detached_question_is_listed_and_notified_as_text(notified, workspace):
    wait = "until [ -e go ]; do sleep 0.05; done"
    pane = detached(
        f"printf '{report('working')}'; {wait}; printf '{report('blocked', HOSTILE)}'; cat"
    )
    wait_for(lambda: listed()[pane]["state"] == "working")
    write(workspace / "go")
    [line] = wait_for(notified)
    assert listed()[pane]["state"] == "waiting"
    text = '-x <b>&\\n" & (do shell script "id") \\e]0;x\\x07\\nmore'
    assert line == notifier_command(SYSTEM, f"sh in shop needs you: {text}")[-1]
    with Onlooker(pane) as onlooker:
        onlooker.send("input", b"still here\n")
        onlooker.sees("still here")
        assert listed()[pane]["state"] == "waiting"


def test_a_detached_request_is_notified_by_no_program_of_the_sandboxs(
    notified, workspace, scratch, monkeypatch
):
    planted = fake_notifier(workspace / "bin", scratch / "planted", monkeypatch)
    detached("enclave unboxexec -- echo hi")
    assert wait_for(notified) == ["sh in shop needs you: echo hi"]
    assert not planted()


def test_a_hook_gives_the_status_and_off_means_off(notified):
    event = '{"hook_event_name": "PermissionRequest"}'
    pane = detached(f"echo '{event}' | enclave hook claude; cat", "--set", "panel.notify='off'")
    wait_for(lambda: listed()[pane]["state"] == "waiting")
    time.sleep(1)
    assert not notified()


def test_the_text_is_an_argument_and_no_markup():
    assert notifier_command("darwin", HOSTILE)[-2:] == ["--", HOSTILE]
    assert notifier_command("linux", "<a>&\\074")[-1] == "&lt;a&gt;&amp;\\\\074"
