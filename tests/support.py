"""Drives the real `enclave`, as a user's shell would."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import threading
import time
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from enclave_tui.base.locations import control_folder

ENCLAVE = str(Path(sys.executable).with_name("enclave"))
PATIENCE = 30

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")


def enclave(*words, input="", env=None, **options):
    result = subprocess.run(
        [ENCLAVE, *map(str, words)],
        input=input,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=isinstance(input, str),
        timeout=90,
        start_new_session=True,
        **options,
    )
    # A crash of ours must never pass for a refusal.
    assert not re.search(r'File "[^"]*/enclave_tui/', str(result.stderr)), result.stderr
    return result


def flags(settings):
    """{"filesystem.deny_read": ["x"]} as --set flags."""
    return [
        f"--set={key}={json.dumps(value, default=str, ensure_ascii=False)}"
        for key, value in (settings or {}).items()
    ]


def sandboxed(script, settings=None, **options):
    """Runs a shell script under `enclave run`."""
    return enclave("run", *flags(settings), "--", "sh", "-c", script, **options)


def on_host(script, **options):
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, **options)


def need_unshare():
    """Skips the test where only bubblewrap may use user namespaces, as on Ubuntu 24.04."""
    if on_host("unshare -Urm true").returncode:
        pytest.skip("needs unshare")


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def logged(*words, **wanted):
    """The entries that `enclave log` lists, with these fields."""
    entries = map(json.loads, enclave("log", "--json", *words).stdout.splitlines())
    return [entry for entry in entries if wanted.items() <= entry.items()]


class LoopbackServer(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def server_bind(self):
        # Its parent's would look the address up.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"


@contextmanager
def serving(server):
    """Runs any `socketserver` in a thread."""
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def write(path, text="", mode=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if mode:
        path.chmod(mode)
    return path


def repository(folder):
    """A git repository with one commit, and an identity in the scratch home."""
    write(Path.home() / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    write(Path(folder) / "README", "hello\n")
    made = on_host("git init -q -b main && git add -A && git commit -qm first", cwd=folder)
    assert made.returncode == 0, made.stderr
    return Path(folder)


@contextmanager
def background(*words, **options):
    """An `enclave` process with pipes, killed at the end if it still runs."""
    process = subprocess.Popen(
        [ENCLAVE, *map(str, words)],
        **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        | options,
        text=True,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            with suppress(BrokenPipeError):
                pipe.close()


class LiveShell:
    """A shell in a live run, for what must happen while the host does something else."""

    def __init__(self, process):
        self.process = process

    def send(self, script):
        self.process.stdin.write(f'({script}\n) </dev/null 2>&1; printf "\\n@@%s\\n" $?\n')
        self.process.stdin.flush()

    def result(self):
        lines = []
        while not (line := self.process.stdout.readline()).startswith("@@"):
            assert line, f"the run ended: {self.process.stderr.read()}"
            lines.append(line)
        return subprocess.CompletedProcess([], int(line[2:]), "".join(lines)[:-1])

    def __call__(self, script):
        self.send(script)
        return self.result()

    def finish(self):
        """Ends the run, and returns what it wrote to standard error."""
        return self.process.communicate(timeout=PATIENCE)[1]


@contextmanager
def live_shell(settings=None, *more, **options):
    with background("run", *flags(settings), *more, "--", "sh", **options) as process:
        shell = LiveShell(process)
        assert shell("true").returncode == 0
        yield shell


@contextmanager
def follower():
    """An attached `enclave requests --follow`. Yields a function that waits for a request."""
    control = Path(control_folder())
    before = set(control.glob("*.panel"))
    with background("requests", "--follow", "--json") as process:
        wait_for(lambda: set(control.glob("*.panel")) - before, "the follower to attach")
        yield lambda: json.loads(process.stdout.readline())


def processes_with(marker):
    listing = subprocess.run(["ps", "-axww", "-o", "pid=,command="], capture_output=True, text=True)
    return [line for line in listing.stdout.splitlines() if marker in line]


class Terminal:
    """A program on a real pseudo-terminal."""

    def __init__(self, *argv):
        self.pid, self.descriptor = pty.fork()
        if self.pid == 0:
            try:
                os.execvp(argv[0], argv)
            finally:
                os._exit(127)
        self._unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.descriptor)
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)

    def type(self, text):
        os.write(self.descriptor, text.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.descriptor, (rows, columns))

    def expect(self, pattern):
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, self._unread)):
            assert time.monotonic() < deadline, f"no {pattern!r} in {self._unread!r}"
            if select.select([self.descriptor], [], [], 0.1)[0]:
                with suppress(OSError):
                    self._unread += os.read(self.descriptor, 1 << 16).decode(errors="replace")
        self._unread = self._unread[found.end() :]
        return found

    def keep_reading(self):
        """For a program whose output doesn't matter, and must not block it."""

        def read():
            with suppress(OSError):
                while os.read(self.descriptor, 1 << 16):
                    pass

        threading.Thread(target=read, daemon=True).start()

    def status(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
