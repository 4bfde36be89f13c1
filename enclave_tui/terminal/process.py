"""A child process on its own pseudo-terminal. Nothing here blocks."""

import os
import signal
import subprocess
import termios
from collections.abc import Mapping, Sequence

from enclave_tui.process.children import shell_status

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
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], size: tuple[int, int]
    ) -> None:
        # Holding the child's end too keeps ours readable while the child has its own closed.
        self.master, self._slave = os.openpty()
        self.is_open = self.has_output = True
        self.unread = bytearray()
        self.status: int | None = None
        self._bytes_after_exit = 0
        os.set_blocking(self.master, False)
        self.resize(*size)
        attributes = termios.tcgetattr(self._slave)
        attributes[0] |= _IUTF8
        termios.tcsetattr(self._slave, termios.TCSANOW, attributes)
        self._child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=terminal_environment(env),
            preexec_fn=lambda: _take_terminal(self._slave),
        )
        self.pid = self._child.pid

    def read(self, limit: int) -> bytes:
        """Return the output that is ready, up to the limit."""
        data = bytearray()
        while self.has_output and len(data) < limit:
            try:
                more = os.read(self.master, limit - len(data))
            except BlockingIOError:
                self.has_output = self.status is None
                break
            except OSError:
                more = b""
            data += more
            if self.status is not None:
                self._bytes_after_exit += len(more)
            # macOS revokes the terminal as its session ends.
            self.has_output = bool(more) and self._bytes_after_exit <= MAX_BYTES_AFTER_EXIT
        return bytes(data)

    def write(self, data: bytes) -> None:
        if self.is_open and len(self.unread) + len(data) <= MAX_UNREAD_BYTES:
            self.unread += data
            self.flush()

    def reply(self, data: bytes) -> None:
        """Answer a query, unless the child has long stopped reading."""
        if len(self.unread) < MAX_UNREAD_REPLY_BYTES:
            self.write(data)

    def flush(self) -> None:
        try:
            del self.unread[: os.write(self.master, self.unread[:16384])]
        except BlockingIOError:
            pass
        except OSError:
            self.unread.clear()

    def resize(self, columns: int, rows: int) -> None:
        if self.is_open:
            termios.tcsetwinsize(self.master, (rows, columns))

    def hang_up(self) -> None:
        if self.is_open:
            self.is_open = self.has_output = False
            self.unread.clear()
            os.close(self.master)
            os.close(self._slave)

    def check(self) -> None:
        """Note whether the child has ended."""
        while (
            self.status is None and (change := os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED))[0]
        ):
            if os.WIFSTOPPED(change[1]):
                # No shell stands above the child, so nobody else could ever continue it.
                self.signal(signal.SIGCONT)
            else:
                code = self._child.returncode = os.waitstatus_to_exitcode(change[1])
                self.status = shell_status(code)

    def signal(self, number: int) -> None:
        try:
            if self.status is None:
                os.killpg(self.pid, number)
        except (ProcessLookupError, PermissionError):  # macOS answers EPERM for a zombie.
            pass
