"""Makes a command in a process group of its own behave as if the shell had started it."""

import os
import time
from collections.abc import Callable

from enclave_tui.base.fast_imports import signal
from enclave_tui.process.children import shell_status

_FORWARDED = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGTSTP, signal.SIGWINCH, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM),
)
_ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
# A command that goes on for longer after such a signal has taken it for something else.
_ENDING_SECONDS = 30
_WANTS_TERMINAL = (signal.SIGTTIN, signal.SIGTTOU)


class JobControl:
    def __init__(self, tell_reaper: Callable[..., None]) -> None:
        self._tell_reaper = tell_reaper
        try:
            self._terminal = os.open("/dev/tty", os.O_RDWR)
        except OSError:
            self._terminal = -1
        # In a pipeline, a pager may need the terminal: the command gets it only once it asks.
        self._command_wants_terminal = os.isatty(0) and os.isatty(1)
        self._in_foreground = False
        self._interrupted = self._ended_with_terminal = False
        # The last signal that asks for the end, and when it came.
        self._ending = (0, 0.0)
        self.ignored = [int(n) for n in _FORWARDED if signal.getsignal(n) == signal.SIG_IGN]

        self.wakeups, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (*_FORWARDED, *_WANTS_TERMINAL, signal.SIGCONT, signal.SIGCHLD):
            if number not in self.ignored:
                signal.signal(number, _wake_only)

    def _foreground_group(self) -> int | None:
        try:
            return os.tcgetpgrp(self._terminal)
        except OSError:
            return None

    def should_foreground(self) -> bool:
        """Say whether the command should become the foreground process group now."""
        wanted = self._command_wants_terminal and self._foreground_group() == os.getpgrp()
        self._in_foreground |= wanted
        return wanted

    def on_signal(self, number: int) -> None:
        if number == signal.SIGCONT:
            self._resume()
        elif number in _WANTS_TERMINAL:
            if self._in_foreground:
                # A neighbour in our pipeline was stopped for using the terminal.
                self._command_wants_terminal = False
                self._take_terminal()
                os.killpg(0, signal.SIGCONT)
        elif number in _FORWARDED:
            self._interrupted |= number == signal.SIGINT
            if number in _ENDING:
                self._ending = (number, time.monotonic())
            self._tell_reaper("signal", number)

    def on_command_stopped(self, number: int) -> None:
        if self._foreground_group() is None:
            return  # With no shell to resume us, stopping would only silence the run.
        if number in _WANTS_TERMINAL:
            self._command_wants_terminal = True
            if self._foreground_group() == os.getpgrp():
                self._resume()
            else:
                _raise_on(os.getpid(), number)
            return
        # Ctrl-Z reached only the command's group; a script around us must stop as well.
        target = 0 if self._in_foreground else os.getpid()
        self._take_terminal()
        _raise_on(target, signal.SIGTSTP)
        # Where no shell does job control, the kernel drops the signal and nobody sends SIGCONT.
        self._resume()

    def _resume(self) -> None:
        if self.should_foreground():
            self._tell_reaper("foreground")
        self._tell_reaper("signal", int(signal.SIGCONT))

    def _take_terminal(self) -> None:
        if self._in_foreground:
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
            try:
                os.tcsetpgrp(self._terminal, os.getpgrp())
            except OSError:
                pass  # The terminal has hung up.
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._in_foreground = False

    def on_command_ended(self) -> None:
        self._ended_with_terminal = self._in_foreground
        self._take_terminal()

    def may_restart(self) -> bool:
        """Say whether no signal has asked for the end since the command's. Later ones end us."""
        for number in _ENDING:
            if number not in self.ignored:
                signal.signal(number, signal.SIG_DFL)
        os.set_blocking(self.wakeups, False)
        try:
            return set(os.read(self.wakeups, 1 << 16)).isdisjoint(_ENDING)
        except BlockingIOError:
            return True

    def logged_status(self, status: int | None) -> int | None:
        """Name the signal or hang-up that ended a command, even if that then exited with 0."""
        number, when = self._ending
        if status == 0 and number and time.monotonic() < when + _ENDING_SECONDS:
            return -number
        if status == 0 and self._ended_with_terminal and self._foreground_group() is None:
            return -signal.SIGHUP
        return status

    def exit_status(self, status: int) -> int:
        """Return our own status, or die of Ctrl-C: only then does a shell leave a loop."""
        under_a_shell = self._foreground_group() == os.getpgrp() and os.getsid(0) != os.getpid()
        if status == -signal.SIGINT and under_a_shell:
            if self._ended_with_terminal:
                _raise_on(0, signal.SIGINT)
            elif self._interrupted:
                _raise_on(os.getpid(), signal.SIGINT)
        return shell_status(status)


def _wake_only(*_: object) -> None:
    """Does nothing, since the signal's number arrives through the wakeup pipe."""


def _raise_on(target: int, number: int) -> None:
    handler = signal.signal(number, signal.SIG_DFL)
    os.kill(target, number)
    signal.signal(number, handler)
