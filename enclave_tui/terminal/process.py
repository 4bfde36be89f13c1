"""A child process on its own pseudo-terminal, driven by the running asyncio loop."""

import asyncio
import os
import signal
import subprocess
import termios
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from enclave_tui.process.children import shell_status

GRACE_SECONDS = 3.0
"""How long a child may outlive its hangup."""
TURN_SECONDS = 0.004
"""How long output may keep the loop before everything else gets a turn."""
MAX_UNREAD_BYTES = 32 << 20
"""Input that the child leaves unread beyond this is dropped."""
MAX_UNREAD_REPLY_BYTES = 1 << 20
MAX_BYTES_AFTER_EXIT = 256 << 10
"""More than a PTY holds, so only a process that the child left behind can reach it."""

_OUTER_TERMINAL_NAMES = frozenset(
    {"COLORFGBG", "COLUMNS", "LINES", "STY", "TERMCAP", "TMUX", "TMUX_PANE", "WINDOW", "WINDOWID"}
)
_OUTER_TERMINAL_PREFIXES = (
    "ALACRITTY_", "GHOSTTY_", "GNOME_TERMINAL_", "ITERM_", "KITTY_", "KONSOLE_", "LC_TERMINAL",
    "TERM_", "TERMINAL_EMULATOR", "TERMINATOR_", "TILIX_", "VTE_", "WARP_", "WEZTERM_", "WT_",
    "XTERM_", "ZELLIJ",
)  # fmt: skip
_IUTF8 = 0x4000  # The same on Linux and macOS; the termios module only has it from Python 3.13.


def terminal_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Describe our terminal in place of the one that the panel runs in."""
    kept = {
        name: value
        for name, value in env.items()
        if name not in _OUTER_TERMINAL_NAMES and not name.startswith(_OUTER_TERMINAL_PREFIXES)
    }
    return kept | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}


def _take_terminal(terminal: int) -> None:
    os.login_tty(terminal)
    # Ignored signals survive exec, so under nohup the child would never feel its hangup.
    for name in ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGTSTP", "SIGTTIN", "SIGTTOU"):
        signal.signal(signal.Signals[name], signal.SIG_DFL)


class PtyProcess:
    """Runs a command as the leader of a new session. Raises OSError if it can't start."""

    def __init__(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], columns: int, rows: int
    ) -> None:
        self._loop = asyncio.get_running_loop()
        # Holding the child's end too keeps ours readable while the child has its own closed.
        self._master, self._slave = os.openpty()
        self._open = True
        self._unread = bytearray()
        self._steps: Iterator[object] = iter(())
        self._consume: Callable[[bytes], Iterator[object]] | None = None
        self._on_exit: Callable[[int], None] | None = None
        self._status: int | None = None
        self._bytes_after_exit = 0
        self._resting = False
        self._reaped = threading.Event()
        try:
            os.set_blocking(self._master, False)
            self.resize(columns, rows)
            attributes = termios.tcgetattr(self._slave)
            attributes[0] |= _IUTF8
            termios.tcsetattr(self._slave, termios.TCSANOW, attributes)
            self._child = subprocess.Popen(
                argv,
                cwd=cwd,
                env=terminal_environment(env),
                preexec_fn=lambda: _take_terminal(self._slave),
            )
        except BaseException:
            self._close()
            raise
        self.pid = self._child.pid
        threading.Thread(target=self._wait, name="pane-wait", daemon=True).start()

    def listen(
        self, consume: Callable[[bytes], Iterator[object]], on_exit: Callable[[int], None]
    ) -> None:
        """Start reading. `consume` yields wherever it can pause; `on_exit` follows all output."""
        self._consume, self._on_exit = consume, on_exit
        self._resume()

    def write(self, data: bytes) -> None:
        """Send input without ever blocking."""
        if self._open and data and len(self._unread) + len(data) <= MAX_UNREAD_BYTES:
            was_idle = not self._unread
            self._unread += data
            if was_idle:
                self._flush()
                if self._unread:
                    self._loop.add_writer(self._master, self._on_writable)

    def reply(self, data: bytes) -> None:
        """Answer a query, unless the child has long stopped reading."""
        if len(self._unread) < MAX_UNREAD_REPLY_BYTES:
            self.write(data)

    def resize(self, columns: int, rows: int) -> None:
        if self._open:
            termios.tcsetwinsize(self._master, (rows, columns))

    def stop(self) -> None:
        """Hang up, and kill the child if it is still there after the grace period."""
        if self._open:
            self._close()
            # Not a daemon: the kill must happen even if the panel is on its way out.
            threading.Thread(target=self._kill_after_grace, name="pane-kill", daemon=False).start()

    def _resume(self) -> None:
        self._resting = False
        if self._open:
            self._loop.add_reader(self._master, self._take_turn)
        self._take_turn()

    def _take_turn(self) -> None:
        if self._consume is None or self._resting:
            return
        deadline = time.monotonic() + TURN_SECONDS
        while time.monotonic() < deadline:
            for _ in self._steps:
                if time.monotonic() >= deadline:
                    break
            else:
                if data := self._read():
                    self._steps = self._consume(data)
                    continue
                if self._status is not None and self._on_exit is not None:
                    on_exit, self._on_exit = self._on_exit, None
                    self._close()
                    on_exit(self._status)
                return
        # A key needs many turns of the loop to reach the screen, so rest as long as we overran.
        self._resting = True
        if self._open:
            self._loop.remove_reader(self._master)
        overrun = time.monotonic() - deadline
        self._loop.call_later(overrun if overrun > TURN_SECONDS else 0, self._resume)

    def _read(self) -> bytes:
        if not self._open or self._bytes_after_exit > MAX_BYTES_AFTER_EXIT:
            return b""
        try:
            data = os.read(self._master, 4096)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        if not data:  # macOS revokes the terminal as its session ends.
            self._loop.remove_reader(self._master)
        if self._status is not None:
            self._bytes_after_exit += len(data)
        return data

    def _on_writable(self) -> None:
        self._flush()
        if not self._unread:
            self._loop.remove_writer(self._master)

    def _flush(self) -> None:
        try:
            del self._unread[: os.write(self._master, self._unread[:16384])]
        except BlockingIOError:
            pass
        except OSError:
            self._unread.clear()

    def _close(self) -> None:
        if self._open:
            self._open = False
            self._unread.clear()
            self._loop.remove_reader(self._master)
            self._loop.remove_writer(self._master)
            os.close(self._master)
            os.close(self._slave)

    def _wait(self) -> None:
        while os.WIFSTOPPED(status := os.waitpid(self.pid, os.WUNTRACED)[1]):
            # No shell stands above the child, so nobody else could ever continue it.
            self._signal_group(signal.SIGCONT)
        code = self._child.returncode = os.waitstatus_to_exitcode(status)
        self._reaped.set()
        try:
            self._loop.call_soon_threadsafe(self._exited, shell_status(code))
        except RuntimeError:  # The loop has closed.
            pass

    def _exited(self, status: int) -> None:
        self._status = status
        self._take_turn()

    def _kill_after_grace(self) -> None:
        if not self._reaped.wait(GRACE_SECONDS):
            self._signal_group(signal.SIGKILL)

    def _signal_group(self, number: int) -> None:
        try:
            os.killpg(self.pid, number)
        except (ProcessLookupError, PermissionError):  # macOS answers EPERM for a zombie.
            pass
