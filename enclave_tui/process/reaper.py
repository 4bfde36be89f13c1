"""The reaper starts a command, reports how it stops or ends, and kills it if the run goes away.

The reaper is process 1 under bubblewrap, and a fork of the run otherwise. Like all that starts
inside a sandbox, it imports little: `signal` and `typing` would each double its start-up time.

From the run:  ("start", job), then ("signal", number) or ("foreground",)
To the run:    ("holding", problem) and a listener, for a job that holds its commands;
               ("stopped", signal); then ("exited", status), which is negative for a signal
"""

import errno
import os
import select
import sys

from enclave_tui.process.channel import receive, send, send_fd

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
    from typing import NoReturn, TypedDict

    class Job(TypedDict):
        # Where to look for the program, best first.
        programs: list[str]
        argv: list[str]
        environment: dict[str, str]
        # A real path.
        folder: str
        # Whether the command starts with the terminal.
        foreground: bool
        ignored_signals: list[int]
        # Whether what the command leaves running may stay, once it has ended by itself.
        spare_helpers: bool
        # Whether each execve waits for the run.
        hold: bool

else:
    import _signal as signal


def run_reaper(channel: int, prepare: "Callable[[], None]" = lambda: None) -> "NoReturn":
    # Until this message comes nothing runs, so a run killed during start-up leaves nothing.
    message = receive(channel)
    if message:
        prepare()
        if message[1]["hold"]:
            _hold_commands(channel)
        _Reaper(channel, message[1]).wait()
    os._exit(0)


def _hold_commands(channel: int) -> None:
    from enclave_tui.process.linux import exec_filter

    try:
        listener = exec_filter.install()
    except OSError as error:
        send(channel, "holding", error.strerror)
        os._exit(0)
    send(channel, "holding", "")
    send_fd(channel, listener)


class _Reaper:
    def __init__(self, channel: int, job: "Job") -> None:
        self.channel, self.job = channel, job
        try:
            self.terminal = os.open("/dev/tty", os.O_RDWR)
        except OSError:
            self.terminal = -1
        self.wakeups, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
        self.command = os.fork()
        if self.command == 0:
            try:
                self._become_command()
            finally:
                os._exit(125)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        try:
            os.setpgid(self.command, self.command)
        except OSError:
            pass  # The command was quicker.

    def _become_command(self) -> None:
        job = self.job
        os.setpgid(0, 0)
        if job["foreground"]:
            self._give_terminal(os.getpid())
        for number in set(range(1, 32)) - {signal.SIGKILL, signal.SIGSTOP}:
            ignored = number in job["ignored_signals"]
            signal.signal(number, signal.SIG_IGN if ignored else signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        try:
            os.chdir(job["folder"])
            if os.getcwd() != job["folder"] and not _is_respelled(job["folder"]):
                raise OSError(0, "it has been replaced by a link")
        except OSError as error:
            _fail(125, f"can't start in {job['folder']!r}: {error.strerror}")
        _execute(job)

    def _give_terminal(self, group: int) -> None:
        try:
            os.tcsetpgrp(self.terminal, group)
        except OSError:
            pass  # The terminal has hung up.

    def wait(self) -> None:
        while True:
            readable, _, _ = select.select([self.channel, self.wakeups], [], [])
            if self.wakeups in readable:
                os.read(self.wakeups, 4096)
                status = self._reap()
                if status is not None:
                    if not self.job["spare_helpers"]:
                        self._kill_all()
                    send(self.channel, "exited", status)
                    return
            if self.channel in readable:
                match receive(self.channel):
                    case ("signal", number):
                        self._signal(number)
                    case ("foreground",):
                        self._give_terminal(self.command)
                    case _:
                        self._kill_all()
                        return

    def _reap(self) -> int | None:
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
            if pid == 0:
                return None
            if pid == self.command:
                if not os.WIFSTOPPED(status):
                    return os.waitstatus_to_exitcode(status)
                send(self.channel, "stopped", os.WSTOPSIG(status))

    def _signal(self, number: int) -> None:
        # These mean something only to a program that expects them; its children would die.
        alone = number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)
        for target in (self.command if alone else -self.command, self.command):
            try:
                return os.kill(target, number)
            except OSError:
                continue  # The command may have moved to another group.
        return None

    def _kill_all(self) -> None:
        if os.getpid() == 1:
            return  # The kernel empties the namespace when we exit.
        try:
            os.killpg(self.command, signal.SIGKILL)
        except OSError:
            pass
        if sys.platform == "linux":
            from enclave_tui.process.linux.processes import kill_descendants

            kill_descendants()


def _execute(job: "Job") -> "NoReturn":
    argv, environment = job["argv"], job["environment"]
    failure = None
    for program in job["programs"]:
        try:
            try:
                os.execve(program, argv, environment)
            except OSError as error:
                if error.errno != errno.ENOEXEC:
                    raise
                # As shells do, for a script without #!.
                os.execve("/bin/sh", ["sh", program, *argv[1:]], environment)
        except OSError as error:
            if os.path.lexists(program):
                failure = failure or error
    if not failure:
        _fail(127, f"{argv[0]!r}: command not found")
    if failure.errno == errno.ENOENT:
        _fail(127, f"{argv[0]!r}: its interpreter, or what it links to, is missing or hidden")
    _fail(126, f"{argv[0]!r}: {failure.strerror}")


def _is_respelled(folder: str) -> bool:
    """Tells whether the kernel only spells the current folder in another way."""
    from enclave_tui.base.paths import same_path

    return same_path(os.getcwd(), folder)


def _fail(status: int, problem: str) -> "NoReturn":
    os.write(2, f"enclave: {problem}\n".encode(errors="replace"))
    os._exit(status)
