"""Times the proxy while it ends TLS and adds a credential, and what that adds to a launch.

With sandbox-runtime's `srt` on PATH, it is timed beside it. All traffic stays on loopback.
"""

import json
import os
import shutil
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

ENCLAVE = str(Path(sys.executable).with_name("enclave"))
SECRET = "sk-made-up-0123456789abcdefghijklmnopqrstuvwxyz"
ROUNDS = 5
BULK_BYTES = 400 << 20
REQUESTS = 300
LAUNCHES = 20
# Random, since a search for the secret could skip through zeros.
BLOCK = os.urandom(1 << 20)


def serve(listener: socket.socket, context: ssl.SSLContext) -> None:
    """Answers GET /N with N bytes, if the request holds the secret."""

    def answer(plain: socket.socket) -> None:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), context.wrap_socket(plain, server_side=True) as connection:
            while SECRET.encode() in (request := connection.recv(4096)):
                size = int(request.split()[1][1:].partition(b"?")[0])
                head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size
                connection.sendall(head + BLOCK[: size % len(BLOCK)])
                for _ in range(size // len(BLOCK)):
                    connection.sendall(BLOCK)

    while True:
        threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()


def measure(wrapper: list[str], url: str) -> tuple[float, float]:
    """Returns the MB/s of a large body, and the median ms of small requests on one connection."""
    script = f"""curl -fsS --noproxy '' -H "Authorization: Bearer $TOKEN" -w '%{{time_total}}\\n' \
        -o /dev/null '{url}/1?[1-{REQUESTS}]' -o /dev/null {url}/{BULK_BYTES}"""
    done = subprocess.run([*wrapper, "sh", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *small, bulk = map(float, done.stdout.split())
    return BULK_BYTES / bulk / 1e6, statistics.median(small) * 1000


def compare(wrappers: dict[str, list[str]], url: str) -> None:
    """Subjects take turns, so that a busy moment slows them all alike."""
    rounds = [[measure(each, url) for each in wrappers.values()] for _ in range(ROUNDS)]
    columns = list(zip(*rounds, strict=True))
    times = [min(ms for _, ms in column) for column in columns]
    for title, cells in {
        "": list(wrappers),
        "bulk, MB/s": [f"{max(column)[0]:.0f}" for column in columns],
        "a request, ms": [f"{each:.2f}" for each in times],
        "added by the proxy, ms": [f"{each - times[0]:.2f}" for each in times],
    }.items():
        print(f"{title:<26}", *(f"{cell:>10}" for cell in cells), flush=True)


def launches() -> None:
    def once(**more: str) -> float:
        variables = {name: text for name, text in os.environ.items() if name != "SSL_CERT_FILE"}
        started = time.perf_counter()
        argv = [ENCLAVE, "run", '--set=agents=["claude"]', "--", "true"]
        subprocess.run(argv, env=variables | more, check=True)
        return (time.perf_counter() - started) * 1000

    pairs = [(once(), once(ANTHROPIC_API_KEY=SECRET)) for _ in range(LAUNCHES)]
    plain, keyed = map(min, zip(*pairs, strict=True))
    print(
        f"\nA launch takes {plain:.1f} ms with no credential, {keyed:.1f} ms with an agent's key."
    )


def main(home: Path) -> None:
    (home / "work").mkdir()
    os.chdir(home / "work")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench"
    rest = "-keyout key.pem -out root.pem -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{new} {rest}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("root.pem", "key.pem")
    root = os.path.abspath("root.pem")
    os.environ.update(TOKEN=SECRET, SSL_CERT_FILE=root, NODE_EXTRA_CA_CERTS=root)
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=[listener, context], daemon=True).start()
    target = f"127.0.0.1:{listener.getsockname()[1]}"
    table = f'{{hosts=["{target}"], variable="TOKEN", from_env="TOKEN"}}'
    wrappers = {
        "no proxy": [],
        "enclave": [ENCLAVE, "run", f"--set=credentials={{a={table}}}", "--"],
    }
    if shutil.which("srt"):
        masked = {"name": "TOKEN", "mode": "mask", "injectHosts": ["127.0.0.1"]}
        settings = {
            "network": {"allowedDomains": ["127.0.0.1"], "deniedDomains": [], "tlsTerminate": {}},
            "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []},
            "credentials": {"envVars": [masked]},
        }
        (home / ".srt-settings.json").write_text(json.dumps(settings))
        wrappers["srt"] = ["srt", "--"]
    compare(wrappers, f"https://{target}")
    launches()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=scratch, XDG_RUNTIME_DIR=scratch, PATH=path, LANG="C.UTF-8")
        main(Path(scratch))
