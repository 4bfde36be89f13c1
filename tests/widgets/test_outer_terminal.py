"""The pane in an app on a real PTY, where the test plays the user's terminal."""

import os
import random
import re
import select
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest

APP = """
import os, signal, sys
from enclave_tui.widgets.signals import call_on_signal
from enclave_tui.widgets.textual_internals import OrderlyApp
from enclave_tui.widgets.terminal import TerminalPane

class Host(OrderlyApp):
    def compose(self):
        yield TerminalPane()

    def on_mount(self):
        call_on_signal(signal.SIGTERM, self.exit)
        pane = self.query_one(TerminalPane)
        pane.start(["bash", "-c", sys.argv[1]], cwd=os.getcwd(), env=os.environ)

Host().run()
"""
# The window grows just after the app has read its narrow size, as when its edge is dragged.
GROWING_WINDOW = """
import os, termios

def get_terminal_size(*arguments, read=os.get_terminal_size):
    if (size := read(*arguments)).columns == 9:
        termios.tcsetwinsize(0, (30, 100))
    return size

os.get_terminal_size = get_terminal_size
"""
EXPORTED_SIZE = "import os; os.environ.update(COLUMNS='40', LINES='10')"
NO_OUTPUT = "import os; os.dup2(os.open(os.devnull, os.O_WRONLY), 1)"


class Outer:
    def __init__(self, script, prelude):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (24, 80))
        self.first_modes = termios.tcgetattr(slave)
        self.app = subprocess.Popen(
            [sys.executable, "-c", prelude + APP, script], preexec_fn=lambda: os.login_tty(slave)
        )
        self.slave, self.seen = slave, b""

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.seen[-500:]
            if select.select([self.master], [], [], 0.01)[0]:
                self.seen += os.read(self.master, 65536)


@pytest.fixture
def outer():
    started = []

    def start(script, prelude=""):
        started.append(terminal := Outer(script, prelude))
        terminal.until(lambda: b"ready" in terminal.seen)
        return terminal

    yield start
    for terminal in started:
        terminal.app.kill()
        os.close(terminal.master)
        os.close(terminal.slave)
        terminal.app.wait()


def test_the_command_reads_what_was_typed(outer):
    terminal = outer(r": >typed; stty raw -echo; printf '\e[?2004hready'; exec cat >typed")
    expected = b""
    keys = [b"\x1bb", b"\x1bf", b"\x1b\r", b"\x1b\x7f", b"\x08", b"\0", b"\x1b", b"\x1b\x1b"]
    keys += [b"\x1b.", b"\x1bO", b"\x11\x10\x03\x1a\t", b"\x1b[1;5D", "é漢".encode()]
    for typed, read in [
        *zip(keys, keys, strict=True),
        (b"\x1b[O\x1b[200~a\x1b[1mb\x1b[201~", b"\x1b[200~a[1mb\x1b[201~"),
    ]:
        os.write(terminal.master, typed)
        expected += read
        terminal.until(lambda expected=expected: Path("typed").read_bytes() == expected)


def test_output_reaches_the_outer_terminal_as_text_only(outer):
    Path("output").write_text(
        "\x1b]52;c;c2VjcmV0\x07\x1b]8;;http://link.test\x07link\x1b]8;;\x07\x1b]0;retitled\x07"
        "\x1bPtmux;passed\x1b\\\x1b]9;notified\x07a\u202eb\x7fc\x9bd [b]ready[/b]"
    )
    terminal = outer("cat output; sleep 100")
    terminal.until(lambda: b"[b]ready[/b]" in terminal.seen)
    for leak in ("]52", "link.test", "retitled", "passed", "notified", "\u202e", "\x7f", "\x9b"):
        assert leak.encode() not in terminal.seen


def test_killing_the_app_hangs_up_on_the_command(outer):
    terminal = outer("trap 'touch hung-up; exit' HUP; echo ready; while sleep 0.05; do :; done")
    terminal.app.kill()
    terminal.until(Path("hung-up").exists)


@pytest.mark.parametrize("is_suspended_first", [False, True])
def test_the_command_gets_the_last_of_two_quick_resizes(outer, is_suspended_first):
    terminal = outer("echo ready; while sleep 0.05; do stty size >>sizes; done", GROWING_WINDOW)
    if is_suspended_first:
        terminal.app.send_signal(signal.SIGTSTP)
        terminal.until(lambda: os.waitpid(terminal.app.pid, os.WUNTRACED | os.WNOHANG)[0])
        terminal.app.send_signal(signal.SIGCONT)
        terminal.until(lambda: terminal.seen.count(b"\x1b[?2004h") == 2)
    Path("sizes").touch()
    termios.tcsetwinsize(terminal.master, (23, 9))
    terminal.until(lambda: Path("sizes").read_text().endswith("30 100\n" * 3))


@pytest.mark.parametrize("prelude", [EXPORTED_SIZE, NO_OUTPUT], ids=["exported", "redirected"])
def test_the_size_is_always_the_window_s_own(outer, prelude):
    script = "stty size >sizes; echo ready; while sleep 0.05; do stty size >>sizes; done"
    terminal = outer(script, prelude)
    assert Path("sizes").read_text().startswith("24 80\n")
    termios.tcsetwinsize(terminal.master, (30, 100))
    terminal.until(lambda: Path("sizes").read_text().endswith("30 100\n"))


def test_the_user_s_modes_come_back_after_a_stop_that_the_app_could_not_see(outer):
    terminal = outer("echo ready; sleep 100")
    raw_modes = termios.tcgetattr(terminal.slave)
    assert raw_modes != terminal.first_modes
    terminal.app.send_signal(signal.SIGSTOP)
    terminal.until(lambda: os.waitpid(terminal.app.pid, os.WUNTRACED | os.WNOHANG)[0])
    # The user's shell takes the terminal back.
    termios.tcsetattr(terminal.slave, termios.TCSANOW, terminal.first_modes)
    terminal.app.send_signal(signal.SIGCONT)
    terminal.until(lambda: terminal.seen.count(b"\x1b[?2004h") == 2)
    assert termios.tcgetattr(terminal.slave) == raw_modes
    terminal.app.send_signal(signal.SIGCONT)
    terminal.until(lambda: terminal.seen.count(b"\x1b[?2004h") == 3)
    terminal.app.terminate()
    terminal.until(lambda: terminal.app.poll() == 0)
    assert termios.tcgetattr(terminal.master) == terminal.first_modes


def test_random_bytes_and_resizes_leave_a_pane_that_works(outer):
    chance = random.Random(9)
    pieces = [b"\x1b[", b"\x1b[?", b"\x1b]", b"\x1bP", b"\x1b_", b"\a", b";", b"2", b"65535", b"b"]
    pieces += [b"r", b"H", b"\x1b[?69h", b"\x1b[?1049h", *(c.encode() for c in "漢❤\ufe0f\u200d👩")]
    noise = (chance.choice([*pieces, chance.randbytes(80)]) for _ in range(100_000))
    Path("noise").write_bytes(b"".join(noise))
    terminal = outer(
        r"stty -echo; echo ready; read; cat noise; touch sent; printf '\30\ecsurvived';"
        "until [[ $line == *hello ]]; do read -r line; done; echo heard; sleep 100"
    )
    os.write(terminal.master, b"\r")

    def resize_until_sent():
        termios.tcsetwinsize(terminal.master, (chance.randint(1, 30), chance.randint(1, 90)))
        return Path("sent").exists()

    terminal.until(resize_until_sent)
    termios.tcsetwinsize(terminal.master, (24, 80))
    terminal.until(lambda: b"survived" in terminal.seen)
    os.write(terminal.master, b"\rhello\r")
    terminal.until(lambda: b"heard" in terminal.seen)
    assert terminal.app.poll() is None
    # Nothing but moves and styles, which Textual itself sends.
    painted = terminal.seen.partition(b"ready")[2]
    # The last read can end within one of those.
    painted = re.sub(rb"\x1b(\[[\d;]*)?\Z", b"", painted)
    assert not re.search(rb"[\0-\11\13\14\16-\32\34-\37\177]|\x1b(?!\[[\d;]*[Hm])", painted)
