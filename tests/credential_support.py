"""A TLS server that wants a made-up secret. A loopback proxy leads every name to it."""

import gzip
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from proxy_support import certificates, web_server
from support import PATIENCE, LoopbackServer, serving, write

SECRET = "sk-made-up/0123456789+abcdefghijklmnopqrstuvwxyz"
HOST, OTHER = "api.example.test", "other.example.test"
URL = f"https://{HOST}"
CURL = 'curl -sS -H "Authorization: Bearer $SHOP_TOKEN"'


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {
            "Content_Length": len(body),
            "Content_Type": "text/html",
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def chunks(self, pieces):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for piece in pieces:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def events(self):
        yield b"data: first\n\n"
        assert self.server.go_on.wait(PATIENCE)
        yield b"data: second\n\n"

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)) >= 0:
            self.body += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        self.server.seen.append(self.__dict__.copy())
        said = self.headers["Authorization"] or ""
        echo = f"<{said}>".encode()
        match self.path.partition("?")[0]:
            case path if path in self.server.private:
                known = said == self.server.login
                self.reply(*((self.server.private[path], 200) if known else (b"{}", 401)))
            case "/echo":
                self.reply(echo, X_Echo=said)
            case "/bytewise":
                self.chunks(bytes([each]) for each in echo)
            case "/gzip":
                self.reply(
                    gzip.compress(echo[:20]) + gzip.compress(echo[20:]), Content_Encoding="gzip"
                )
            case "/brotli":
                self.reply(echo, Content_Encoding="br")
            case "/until-closed":
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + echo)
                self.close_connection = True
            case "/events":
                self.chunks(self.events())
            case "/redirect":
                self.reply(b"", 302, Location=f"https://{OTHER}/landed")
            case "/expired":
                self.reply(b"{}", 401)
            case "/socket":
                self.wfile.write(
                    b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
                )
                echo += self.rfile.read(4)
                for first, part in ((0x01, echo[:20]), (0x80, echo[20:])):
                    self.wfile.write(bytes([first, len(part)]) + part)
                self.close_connection = True
            case _:
                self.reply(self.body or b"hello")

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET


class Site(LoopbackServer):
    def __init__(self):
        super().__init__(Handler)
        self.seen, self.go_on = [], threading.Event()
        # The paths that need `login`, each with its body.
        self.private, self.login = {}, f"Bearer {SECRET}"

    def handle_error(self, *_):
        pass

    def got(self, header="Authorization"):
        return [each["headers"][header] for each in self.seen]


@contextmanager
def behind_every_name(server, folder, monkeypatch, *names):
    """Serves over TLS, as the server that the host's proxy finds for any name."""
    certificates(folder, *names)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "key.pem")
    server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    with serving(server), web_server() as upstream:
        upstream.tunnel_to, server.upstream = server, upstream
        monkeypatch.setenv("HTTPS_PROXY", upstream.url)
        monkeypatch.setenv("HTTP_PROXY", upstream.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(folder / "ca.pem"))
        yield server


def table(**changes):
    """A credential's settings, as TOML."""
    fields = {"hosts": [HOST], "variable": "SHOP_TOKEN", "from_env": "REAL"} | changes
    lines = [f"{key} = {json.dumps(value)}" for key, value in fields.items() if value]
    return "\n".join(["[credentials.shop]", *lines, ""])


@pytest.fixture
def configure(home):
    def configure(**changes):
        others = f'network.allowed_domains = ["{OTHER}", "{HOST}:8443"]\n'
        write(home / ".config/enclave/config.toml", others + table(**changes))

    return configure


@pytest.fixture
def site(scratch, monkeypatch, configure):
    monkeypatch.setenv("REAL", SECRET)
    configure()
    with behind_every_name(Site(), scratch / "tls", monkeypatch, HOST, OTHER) as server:
        yield server
