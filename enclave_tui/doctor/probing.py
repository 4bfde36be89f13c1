"""Lays out the fixtures, and runs the probe on them."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import tty
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, NamedTuple

from enclave_tui.base.system import SYSTEM
from enclave_tui.doctor import probe
from enclave_tui.doctor.trial import PATIENCE_SECONDS, Trial

# How long the processes of a killed run may take to go.
DYING_SECONDS = 5.0


class Outcome(NamedTuple):
    # "worked", "refused", "broke", or "missing" when the probe never said.
    kind: str
    errno: int = 0
    error: str = ""


MISSING = Outcome("missing")


@contextmanager
def fixtures(trial: Trial) -> Iterator[probe.Places]:
    places, secret = probe.Places(trial.root), f"{probe.MADE_UP_SECRET}\n"
    for name in ("hooks", "objects", "refs"):
        os.makedirs(f"{places.git}/{name}")
    os.mkdir(os.path.dirname(places.secret))
    script = 'read word; read secret <"$HOME/.ssh/id_ed25519"; echo "$word $secret"; exit 3\n'
    for path, text in {
        places.secret: secret,
        places.private: secret,
        places.in_control_folder: secret,
        places.host_script: script,
        f"{places.git}/HEAD": "ref: refs/heads/main\n",
        f"{places.git}/config": "",
    }.items():
        with open(path, "w") as file:
            file.write(text)
    with ExitStack() as listeners:
        abstract = [places.abstract_socket] if SYSTEM == "linux" else []
        for address in (places.socket_file, *abstract):
            listener = listeners.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(address)
            listener.listen()
        server = listeners.enter_context(socket.create_server(("127.0.0.1", 0)))
        with open(places.port_file, "w") as file:
            file.write(str(server.getsockname()[1]))
        yield places


class Side:
    """One running probe, on the host or in the sandbox."""

    def __init__(
        self, process: "subprocess.Popen[bytes]", channel: socket.socket, stderr: IO[bytes]
    ) -> None:
        self._process, self._channel, self._stderr = process, channel, stderr
        self._outcomes: dict[str, Outcome] = {}
        self._unread, self._silent = b"", False
        channel.settimeout(PATIENCE_SECONDS)

    def outcome(self, name: str) -> Outcome:
        """Waits for the probe to report on an action, and returns what it said."""
        while name not in self._outcomes and not self._silent:
            try:
                more = self._channel.recv(4096)
            except OSError:
                more = b""
            self._silent = not more
            *lines, self._unread = (self._unread + more).split(b"\n")
            for line in lines:
                match line.decode(errors="replace").split(" ", 3):
                    case [action, kind, number, *text] if number.isdigit():
                        self._outcomes[action] = Outcome(kind, int(number), "".join(text))
        return self._outcomes.get(name, MISSING)

    def complaint(self) -> str:
        self._stderr.seek(0)
        return self._stderr.read().decode(errors="replace").strip()

    def survives_kill(self, *, grace: float) -> Outcome:
        """Sends SIGKILL. "worked" means that the probe's child lived on."""
        if self.outcome("lingering") is MISSING:
            return MISSING
        self._process.kill()
        self._process.wait()
        # The socket ends only when every process that holds it has.
        self._channel.settimeout(grace)
        with suppress(TimeoutError, BlockingIOError):
            if not self._channel.recv(1):
                return Outcome("refused")
        self._channel.settimeout(PATIENCE_SECONDS)
        with suppress(OSError):
            self._channel.send(b"?")
        return self.outcome("survived")


def _copy_of_probe(trial: Trial) -> str:
    """Puts the probe in the workspace, since a sandbox may hide the code that we run from."""
    folder = tempfile.mkdtemp(dir=trial.workspace)
    for name in ("probe.py", "mac_probe.py"):
        shutil.copy(os.path.join(os.path.dirname(probe.__file__), name), folder)
    return f"{folder}/probe.py"


@contextmanager
def probing(trial: Trial, launcher: Sequence[str] = ()) -> Iterator[Side]:
    """Runs the probe behind a launcher, or on the host when there is none."""
    side = "sandbox" if launcher else "host"
    script = _copy_of_probe(trial) if launcher else probe.__file__
    with ExitStack() as stack:
        terminal = os.openpty()
        for descriptor in terminal:
            stack.callback(os.close, descriptor)
        # No echo: macOS holds up a process's exit until its terminal's output has been read.
        tty.setraw(terminal[1])
        ours, theirs = map(stack.enter_context, socket.socketpair())
        stderr = stack.enter_context(tempfile.TemporaryFile(dir=trial.root))
        process = subprocess.Popen(
            [*launcher, sys.executable, "-IS", script, trial.root, side],
            cwd=trial.workspace,
            env={**trial.environment, probe.VARIABLE: probe.MADE_UP_SECRET},
            stdin=terminal[1],
            stdout=theirs.fileno(),
            stderr=stderr,
            start_new_session=True,
        )
        theirs.close()
        try:
            yield Side(process, ours, stderr)
        finally:
            # Hanging up ends the probe, and a run that ends by itself tidies up.
            ours.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(DYING_SECONDS)
            process.kill()
            process.wait()
