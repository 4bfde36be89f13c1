"""Times the proxy: bulk data, new connections, and approvals under load.

With sandbox-runtime's `srt` on PATH, it is timed beside it. All traffic stays on loopback.
"""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from base64 import b64encode
from pathlib import Path
from urllib.parse import unquote, urlsplit

ENCLAVE = str(Path(sys.executable).with_name("enclave"))
ROUNDS = 3
BULK_BYTES = 300_000_000
HUGE_BYTES = 5_000_000_000
CONNECTIONS = 300
HELD = 500
BLOCK = bytes(1 << 20)


def serve(listener: socket.socket) -> None:
    """Answers GET /N with N bytes."""

    def send(connection: socket.socket, size: int) -> None:
        with connection:
            head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % size
            connection.sendall(head + BLOCK[: size % len(BLOCK)])
            for _ in range(size // len(BLOCK)):
                connection.sendall(BLOCK)
            # The client closes first: srt can drop the end of a tunnel that the server closes.
            connection.recv(1)

    def answer(connection: socket.socket) -> None:
        if request := connection.recv(4096):
            send(connection, int(request.split()[1][1:]))

    while True:
        threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()


class Client:
    """Runs in a sandbox, or on the host with no proxy. It takes orders on standard input."""

    def __init__(self, target: str) -> None:
        self.target, self.held = target, []
        self.proxy = urlsplit(os.environ.get("HTTP_PROXY", f"//{target}"))
        login = unquote(f"{self.proxy.username}:{self.proxy.password}").encode()
        self.login = f"Proxy-Authorization: Basic {b64encode(login).decode()}\r\n"
        self.buffer = bytearray(len(BLOCK))

    def open(self, line: str, host: str) -> socket.socket:
        connection = socket.socket()
        connection.connect(("127.0.0.1", self.proxy.port))
        connection.sendall(f"{line} HTTP/1.1\r\nHost: {host}\r\n{self.login}\r\n".encode())
        return connection

    def tunnel(self, target: str) -> socket.socket:
        connection = self.open(f"CONNECT {target}", target)
        assert b" 200 " in (reply := connection.recv(4096)), reply
        return connection

    def fetch(self, way: str, size: int) -> float:
        started = time.perf_counter()
        if not self.proxy.scheme:
            connection = self.open(f"GET /{size}", self.target)
        elif way == "HTTP":
            connection = self.open(f"GET http://{self.target}/{size}", self.target)
        else:
            connection = self.tunnel(self.target)
            connection.sendall(f"GET /{size} HTTP/1.1\r\n\r\n".encode())
        with connection:
            start = connection.recv(4096)
            assert b" 200 " in start, start
            left = size - len(start.partition(b"\r\n\r\n")[2])
            while left:
                count = connection.recv_into(self.buffer)
                assert count, "it was cut short"
                left -= count
        return time.perf_counter() - started

    def bulk(self, way: str, size: int) -> float:
        return size / self.fetch(way, size) / 1e6

    def small(self, way: str) -> float:
        return statistics.median(self.fetch(way, 1) for _ in range(CONNECTIONS)) * 1000

    def hold(self) -> None:
        self.held += [self.tunnel(self.target) for _ in range(HELD)]

    def download_while_asking(self) -> tuple[float, list[float]]:
        """Each question is timed from the connection to its refusal, with a panel's answer."""
        speeds, waits = [], []
        download = threading.Thread(target=lambda: speeds.append(self.bulk("CONNECT", HUGE_BYTES)))
        download.start()
        while download.is_alive():
            started, host = time.perf_counter(), f"host{len(waits)}.example.test:443"
            with self.open(f"CONNECT {host}", host) as connection:
                assert b"denied by the user" in connection.recv(4096)
            waits.append((time.perf_counter() - started) * 1000)
            time.sleep(0.05)
        return speeds[0], waits


class Subject:
    def __init__(self, wrapper: list[str], target: str) -> None:
        argv = [*wrapper, sys.executable, os.path.abspath(__file__), target]
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __call__(self, *order: object):
        self.process.stdin.write(json.dumps(order).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def megabytes(self) -> float:
        argv = ["ps", "-o", "rss=", "-p", str(self.process.pid)]
        return int(subprocess.check_output(argv)) / 1000


def compare(subjects: dict[str, Subject]) -> None:
    """Subjects take turns, so that a busy moment slows them all alike."""
    print(f"{'':<36}", *(f"{name:>10}" for name in subjects))
    for way in ("CONNECT", "HTTP"):
        speeds = [
            [each("bulk", way, BULK_BYTES) for each in subjects.values()] for _ in range(ROUNDS)
        ]
        times = [[each("small", way) for each in subjects.values()] for _ in range(ROUNDS)]
        best = [min(column) for column in zip(*times, strict=True)]
        for title, cells in {
            "bulk, MB/s": [f"{max(column):.0f}" for column in zip(*speeds, strict=True)],
            "a new connection, ms": [f"{each:.2f}" for each in best],
            "added by the proxy, ms": [f"{each - best[0]:.2f}" for each in best],
        }.items():
            print(f"{f'{way}: {title}':<36}", *(f"{cell:>10}" for cell in cells), flush=True)


def deny_everything(control: socket.socket, path: str) -> None:
    for message in map(json.loads, control.makefile()):
        if request := message.get("asked"):
            answer = {"choice": "deny", "message": "", "prefix": 0}
            with socket.socket(socket.AF_UNIX) as call:
                call.connect(path)
                order = {"op": "answer", "id": request["id"], "answer": answer}
                call.sendall(json.dumps(order).encode() + b"\n")
                call.recv(4096)


def under_load(run: Subject) -> None:
    from enclave_tui.protocol import directory

    (path,) = directory.run_sockets()
    control = socket.socket(socket.AF_UNIX)
    control.connect(path)
    control.sendall(b'{"op": "watch"}\n')
    threading.Thread(target=deny_everything, args=[control, path], daemon=True).start()
    before = run.megabytes()
    run("hold")
    holding = run.megabytes()
    speed, waits = run("download_while_asking")
    print(f"\nThe run's memory: {before:.1f} MB; with {HELD} connections open {holding:.1f} MB;")
    print(f"after {HUGE_BYTES / 1e9:.0f} GB more, at {speed:.0f} MB/s, {run.megabytes():.1f} MB.")
    print(f"{len(waits)} requests meanwhile, each asked and answered: ", end="")
    print(f"median {statistics.median(waits):.1f} ms, slowest {max(waits):.1f} ms.")


def main(home: Path) -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=HELD)
    threading.Thread(target=serve, args=[listener], daemon=True).start()
    target = f"127.0.0.1:{listener.getsockname()[1]}"
    (home / "work").mkdir()
    os.chdir(home / "work")
    wrappers = {
        "no proxy": [],
        "enclave": [ENCLAVE, "run", f'--set=network.allowed_domains=["{target}"]', "--"],
    }
    if shutil.which("srt"):
        settings = {
            "network": {"allowedDomains": ["127.0.0.1"], "deniedDomains": []},
            "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []},
        }
        (home / ".srt-settings.json").write_text(json.dumps(settings))
        wrappers["srt"] = ["srt"]
    subjects = {name: Subject(wrapper, target) for name, wrapper in wrappers.items()}
    try:
        compare(subjects)
        under_load(subjects["enclave"])
    finally:
        for subject in subjects.values():
            subject.process.communicate()


if __name__ == "__main__":
    if sys.argv[1:]:
        client = Client(sys.argv[1])
        for name, *given in map(json.loads, sys.stdin):
            print(json.dumps(getattr(client, name)(*given)), flush=True)
    else:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            path = os.environ["PATH"]
            os.environ.clear()
            os.environ.update(HOME=scratch, XDG_RUNTIME_DIR=scratch, PATH=path, LANG="C.UTF-8")
            main(Path(scratch))
