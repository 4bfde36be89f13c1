"""A pane server, with real runs and viewers that come, go, stall and crash."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from pane_support import Onlooker, detached, headless_of, is_running, listed, pane_server_of
from support import enclave, linux_only, on_host, wait_for, write

from enclave_tui.protocol import panes
from enclave_tui.terminal import journal
from enclave_tui.terminal.emulator import Emulator, UnreadableSnapshot
from enclave_tui.terminal.keys import Keystroke
from enclave_tui.terminal.link import MAX_CREDIT
from enclave_tui.terminal.process import MAX_UNREAD_REPLY_BYTES, PtyProcess

ON_HOST = "--preset=free"


def test_a_snapshot_at_any_byte_changes_nothing():
    output = (
        "a\x1b[1;31m漢❤\ufe0f\x1b]2;title\a\r\n\x1b[?2004h\x1b[?1049h\x1b[2;4r\x1b[?1hé".encode()
    )

    def state(*pieces):
        emulator = Emulator(20, 5, print)
        for piece in pieces:
            list(emulator.feed(piece))
            if len(pieces) > 1:
                emulator = Emulator(20, 5, print, emulator.snapshot())
        emulator.update()
        shown, up = dict(emulator.display.rows), emulator.encoder.key(Keystroke("up", 0, ""))
        list(emulator.feed(b"\x1b[?1049l"))
        emulator.update()
        return shown, up, emulator.encoder.paste("x"), emulator.display.rows

    assert state(*(bytes([byte]) for byte in output)) == state(output)
    with pytest.raises(UnreadableSnapshot):
        Emulator(20, 5, print, Emulator(20, 5, print).snapshot().replace(b"GHOSTSNP", b"GHOSTSNQ"))


def test_the_journal_is_bounded():
    kept = journal.Journal((80, 24))
    for _ in range(1000):
        kept.add(b"x" * 65536)
    assert kept.bytes <= journal.MAX_BYTES and kept.lost


def test_unread_replies_are_bounded():
    process = PtyProcess(
        ["sh", "-c", "stty raw; exec sleep 100"], cwd=".", env=os.environ, size=(9, 9)
    )
    for _ in range(3000):
        process.reply(b"x" * 999 + b"\n")
    unread = len(process.unread)
    process.hang_up()
    wait_for(lambda: process.check() or process.status is not None)
    assert 0 < unread <= MAX_UNREAD_REPLY_BYTES + 1000


def test_a_flood_never_blocks_and_queries_are_answered_with_nobody_there(home):
    ask = r"stty raw -echo; printf '\033[H\033[6n'; head -c 6 >answer; stty sane; printf '\033[99H'"
    pane = detached(f"printf '\\033[?2004h'; seq 1500000; {ask}; echo pr''ivate; touch done; cat")
    wait_for(Path("done").exists)
    assert Path("answer").read_bytes() == b"\x1b[1;1R"
    with Onlooker(pane) as onlooker:
        onlooker.sees("1500000\nprivate")
        emulator = onlooker.viewer.emulator
        assert emulator.scroll_position[1] > 10_000
        assert emulator.encoder.paste("x") == b"\x1b[200~x\x1b[201~"
    stored = (path for path in home.parent.rglob("*") if path.is_file())
    assert not [path for path in stored if b"1499999" in path.read_bytes()]


def test_a_crash_of_the_emulator_spares_the_command_and_its_screen():
    pane = detached("echo before; cat")
    for _ in range(2):
        crashed = wait_for(lambda: headless_of(pane))
        os.kill(crashed, signal.SIGKILL)
        wait_for(lambda crashed=crashed: headless_of(pane) not in (crashed, None))
        with Onlooker(pane) as onlooker:
            onlooker.send("input", b"after\r")
            onlooker.sees("after\nafter")


COUNTER = """
import os, time
n = 0
while not os.path.exists("enough"):
    n += 1
    print(f"\\x1b[3{n % 8}m{n} 漢字", "." * 90, flush=True)
    time.sleep(0.0005)
print("counted to", n)
input()
"""


def test_a_viewer_killed_at_every_step_of_attaching_loses_nothing():
    write("count.py", COUNTER)
    pane, chance = detached("python count.py"), random.Random(19)
    with Onlooker(pane) as first:
        first.sees("漢字")
    # Steps 0 to 2 are the call and its first message. The others follow the pane server's messages.
    for step in [*range(12), *chance.sample(range(12, 600), 12)]:
        if (child := os.fork()) == 0:
            try:
                if step == 0:
                    panes.call(pane, panes.live_panes()[pane])
                else:
                    onlooker = Onlooker(pane)
                    for _ in range(step - 1):
                        onlooker.step()
                    if chance.random() < 0.5:
                        os.read(onlooker.channel, 3)
            finally:
                os.kill(os.getpid(), signal.SIGKILL)
        os.waitpid(child, 0)
        time.sleep(chance.choice([0, 0, 0.02, 0.3]))
    write("enough")
    with Onlooker(pane) as last:
        last.sees("counted to")
        total, numbers = int(last.text().split()[-1]), set()
        emulator = last.viewer.emulator
        assert emulator.scroll_position[1] + 40 == total + 2
        for _ in range(total // 40 + 2):
            lines = [line.split() for line in last.text().splitlines() if "counted" not in line]
            assert all(words[1:] == ["漢字", "." * 90] for words in lines)
            numbers.update(int(words[0]) for words in lines)
            emulator.scroll(-40)
        assert numbers == set(range(1, total + 1))


def test_a_viewer_that_stops_reading_does_not_hold_the_command_up():
    pane = detached("echo ready; read _; seq 300000; touch done; cat")
    with Onlooker(pane) as frozen:
        frozen.sees("ready")
        frozen.send("input", b"\r")
        wait_for(Path("done").exists)


def test_no_pane_server_stays_when_its_run_has_ended(scratch):
    pane = detached("until [ -e end ]; do sleep 0.05; done")
    processes = [pane_server_of(pane), wait_for(lambda: headless_of(pane))]
    write("end")
    wait_for(lambda: not any(map(is_running, processes)))
    assert list((scratch / "run/enclave").iterdir()) == []


ATTACH = """
import sys
from enclave_tui.process.channel import receive
from enclave_tui.protocol import panes
print(receive(panes.call(sys.argv[1], int(sys.argv[2]), "attach", True))[:1])
"""


def test_nothing_that_a_run_started_can_attach_or_stop():
    pane = detached("cat")
    attach = f"python {write('attach.py', ATTACH)} {pane} {panes.live_panes()[pane]}"
    assert on_host(attach).stdout == "('screen',)\n"
    assert enclave("run", ON_HOST, "sh", "-c", attach).stdout == "()\n"
    for words in (f"stop {pane}", "ps", "run --detach true"):
        assert "inside a run" in enclave("run", ON_HOST, "sh", "-c", f"enclave {words}").stderr
    assert pane in listed()


@linux_only
def test_a_sandbox_cannot_see_a_panes_socket():
    pane = detached("cat")
    path = panes.socket_path(pane, panes.live_panes()[pane])
    assert os.path.exists(path) and enclave("run", "test", "-e", path).returncode == 1


def test_the_end_of_a_flood_reaches_a_viewer_that_was_slow_to_ask_for_it():
    pane = detached("read _; seq 30000; touch done", ON_HOST)
    with Onlooker(pane) as onlooker:
        while not onlooker.viewer.is_live:
            onlooker.step()
        onlooker.send("more", 0, MAX_CREDIT)
        onlooker.send("input", b"\r")
        # That is more than a PTY and one credit hold, so the pane server must read ahead.
        wait_for(Path("done").exists)
        while onlooker.ending is None:
            onlooker.step()
        assert "29999\n30000" in onlooker.text() and onlooker.ending == ("ended", 0)
