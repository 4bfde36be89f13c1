"""What RFC 9112 tells a proxy to tolerate, however the bytes are split."""

import asyncio
import socket
import sys

import h11
import pytest
from support import enclave, linux_only

from enclave_tui.services.network.peer import Peer

REQUEST = b"GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"
RESPONSE = (
    b"HTTP/1.1 103 Early\r\nLink : x\r\n\r\n"
    b"HTTP/1.1 200 OK\r\nContent-Length \t: 8\r\nNote: a : b\r\n\r\n\nbody : "
)


def events(role, data, size, count):
    class Dripping(Peer):
        async def read(self, _):
            return next(pieces, b"")

    async def read():
        with socket.socket() as unused:
            peer, found = Dripping(unused, role), []
            if role is h11.CLIENT:
                peer.expect_response(upgrade=False)
            for _ in range(count):
                while not isinstance(event := await peer.event(), h11.EndOfMessage):
                    found.append(event)
                peer.start_again(keep_unread=True)
            return found

    pieces = (data[start : start + size] for start in range(0, len(data), size))
    return asyncio.run(read())


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_blank_lines_may_come_before_a_request(size):
    requests = events(h11.SERVER, b"\r\n" + REQUEST + b"\r\n\n" + REQUEST, size, 2)
    assert [each.target for each in requests] == [b"http://a.test/"] * 2


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_a_space_before_a_colon_is_removed_from_a_response_head_only(size):
    early, final, *body = events(h11.CLIENT, RESPONSE, size, 1)
    assert list(early.headers) == [(b"link", b"x")]
    assert list(final.headers) == [(b"content-length", b"8"), (b"note", b"a : b")]
    assert b"".join(each.data for each in body) == b"\nbody : "


def test_a_request_with_such_a_space_is_still_refused():
    with pytest.raises(h11.RemoteProtocolError):
        events(h11.SERVER, REQUEST.replace(b"Host:", b"Host :"), 1000, 1)


OWN_SERVER = """
import http.server, socket, sys, threading, urllib.request
host = sys.argv[1]
class Server(http.server.HTTPServer):
    address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    def server_bind(self):
        self.socket.bind(self.server_address)
server = Server((host.strip("[]"), 8123), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f"http://{host}:8123/").status)
"""


@linux_only
@pytest.mark.parametrize("host", ["127.0.0.2", "[::1]"])
def test_a_sandbox_reaches_its_own_server_at_any_loopback_address(host):
    result = enclave("run", "--", sys.executable, "-c", OWN_SERVER, host)
    if "Errno 97" in result.stderr or "Errno 99" in result.stderr:
        pytest.skip("needs IPv6")
    assert result.stdout == "200\n", result.stderr
