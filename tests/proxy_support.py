"""Loopback servers for the proxy's tests, and runs that can resolve no real name."""

import base64
import hashlib
import http.client
import json
import os
import re
import select
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

from support import PATIENCE, LoopbackServer, flags, serving

# `enclave`, with a resolver that notes each name and knows only those in $NAMES.
ENCLAVE_WITH_A_STAND_IN = """
import json, os, socket, sys
def look_up(name, *_, **__):
    with open(os.path.expanduser("~/resolved"), "ab") as file:
        file.write(name + b"\\n")
    if not (found := json.loads(os.environ.get("NAMES", "{}")).get(name.decode())):
        raise socket.gaierror(socket.EAI_NONAME, "no such name")
    return [(0, 0, 0, "", (address, 0)) for address in found]
socket.getaddrinfo = look_up
if sys.platform == "darwin":
    # There the resolver is a new interpreter, which would lack the stand-in.
    from enclave_tui.services.network import resolver
    resolver._FORK_CAN_RESOLVE = True
from enclave_tui.cli import main
sys.exit(main())
"""
# Inside the sandbox: connects to the proxy on demand, and hands the socket out to the test.
DOOR = """
import os, socket
test = socket.socket(fileno=0)
while test.recv(1):
    with socket.create_connection(("127.0.0.1", os.environ["HTTP_PROXY"].split(":")[-1])) as made:
        socket.send_fds(test, [os.environb[b"HTTP_PROXY"]], [made.fileno()])
"""


def run_argv(settings, *command):
    return [sys.executable, "-c", ENCLAVE_WITH_A_STAND_IN, "run", *flags(settings), "--", *command]


def resolved():
    path = Path.home() / "resolved"
    return path.read_text().split() if path.exists() else []


def pattern(size):
    """Bytes in which a lost, doubled or moved piece shows."""
    return hashlib.shake_128(b"body").digest(size)


def join(a, b):
    others = {a: b, b: a}
    with suppress(OSError):
        while others:
            waiting = [each for each in others if getattr(each, "pending", int)()]
            for source in waiting or select.select(list(others), [], [])[0]:
                if data := source.recv(1 << 16):
                    others[source].sendall(data)
                else:
                    socket.socket.shutdown(others.pop(source), socket.SHUT_WR)


@contextmanager
def socks_proxy(server):
    """Joins one client with a login to `server`. Yields its address, and what the client said."""
    heard = []

    def serve():
        with listener.accept()[0] as client, socket.socket() as onward:
            for reply in (b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6)):
                heard.append(client.recv(999))
                client.sendall(reply)
            onward.connect(("127.0.0.1", server.server_port))
            join(client, onward)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", heard


class Handler(SimpleHTTPRequestHandler):
    """A web server, and a proxy that takes every host to be `server.tunnel_to`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def parse_request(self):
        if parsed := super().parse_request():
            self.server.seen.append((self.command, self.path, self.headers, self.client_address))
            if self.path.startswith("http://"):
                self.path = "/" + self.path.split("/", 3)[3]
        return parsed

    def reply(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def do_GET(self):
        _, name, *rest = self.path.split("/")
        if name == "bytes":
            self.reply(pattern(int(rest[0])))
        elif name == "raw":
            self.wfile.write(self.server.raw)
            self.close_connection = rest != ["stay"]
        elif name == "upgrade":
            self.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\nhi ")
            self.wfile.write(self.rfile.read().upper())
            self.close_connection = True
        elif name == "hello":
            self.reply(b"hello")
        elif self.command == "HEAD":
            super().do_HEAD()
        else:
            super().do_GET()

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"]:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        self.reply(body)

    def do_CONNECT(self):
        if not self.server.tunnel_to:
            return self.reply(b"", 407)
        plain = self.path.endswith(":80")
        port = self.server.server_port if plain else self.server.tunnel_to.server_port
        with socket.create_connection(("127.0.0.1", port)) as onward:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            join(self.connection, onward)
        self.close_connection = True
        return None


class Server(LoopbackServer):
    request_queue_size = 128
    raw = b""
    tunnel_to = None

    def __init__(self, folder):
        super().__init__(lambda *given: Handler(*given, directory=folder))
        self.seen = []

    def handle_error(self, *_):
        pass


def web_server(folder=None, certificate=None):
    server = Server(folder)
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate / "server.pem", certificate / "key.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    return serving(server)


def certificates(folder, *names):
    """Makes ca.pem, and server.pem and key.pem for 127.0.0.1 and the names."""
    folder.mkdir()
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    others = ",".join(["IP:127.0.0.1", *(f"DNS:{name}" for name in names)])
    for rest in (
        "-subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=server -keyout key.pem -out server.pem -CA ca.pem -CAkey ca.key "
        f"-addext basicConstraints=CA:FALSE -addext subjectAltName={others}",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=folder, check=True, capture_output=True)
    return folder


class Connection:
    """To the proxy, from inside the sandbox. On a Mac, its requests carry the password."""

    def __init__(self, descriptor, url):
        login = urlsplit(url).netloc.rpartition(b"@")[0]
        self.login = login and b"Proxy-Authorization: Basic %s\r\n" % base64.b64encode(login)
        self.socket = socket.socket(fileno=descriptor)
        self.socket.settimeout(PATIENCE)
        self.file = self.socket.makefile("rb")

    def send(self, data):
        data = data.encode() if isinstance(data, str) else data
        if first_line := re.match(rb"[A-Z]+ \S+ HTTP/1\.[01]\r\n", data):
            data = data[: first_line.end()] + self.login + data[first_line.end() :]
        self.socket.sendall(data)
        if data.startswith(b"CONNECT "):
            self.login = b""  # What follows is for the server.
        return self

    def request(self, target, *headers, method="GET"):
        return self.send("\r\n".join([f"{method} {target} HTTP/1.1", "Host: x", *headers, "", ""]))

    def response(self, method="GET"):
        response = http.client.HTTPResponse(self.socket, method=method)
        # One buffer for every response on the connection.
        response.fp.close()
        response.fp, response._close_conn = self.file, lambda: setattr(response, "fp", None)
        response.begin()
        response.body = b"" if method == "CONNECT" and response.status == 200 else response.read()
        response.fp = None
        return response

    def get(self, target, *headers, method="GET"):
        return self.request(target, *headers, method=method).response(method)

    def close(self):
        self.file.close()
        self.socket.close()


@contextmanager
def proxy(settings=None, env=None, names=None, **options):
    """A real run. Yields a function that opens a Connection; its `process` is the run."""
    ours, theirs = socket.socketpair()
    ours.settimeout(PATIENCE)
    opened = []

    def connect():
        ours.send(b".")
        url, [descriptor], *_ = socket.recv_fds(ours, 999, 1)
        opened.append(Connection(descriptor, url))
        return opened[-1]

    with theirs:
        connect.process = subprocess.Popen(
            run_argv(settings, sys.executable, "-ISc", DOOR),
            env={**os.environ, **(env or {}), "NAMES": json.dumps(names or {})},
            stdin=theirs,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **options,
        )
    try:
        yield connect
    finally:
        ours.close()
        errors = connect.process.communicate(timeout=PATIENCE)[1]
        for connection in opened:
            connection.close()
    assert "Traceback" not in errors and "never retrieved" not in errors, errors
    assert connect.process.returncode == 0, errors
