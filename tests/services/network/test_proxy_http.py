"""What passes through the proxy of a real run, byte by byte."""

import random
import resource
import socket
import threading

import pytest
from proxy_support import pattern, proxy, resolved, web_server


@pytest.fixture
def site():
    with web_server() as server:
        yield server


@pytest.fixture
def connect(site):
    with proxy({"network.allowed_domains": [site.address]}) as connect:
        yield connect


def test_every_request_on_a_kept_connection_is_checked(site, connect):
    with web_server() as other:
        connection = connect()
        for _ in range(3):
            assert connection.get(f"http://{site.address}/hello").body == b"hello"
        assert len({client for *_, client in site.seen}) == 1
        assert connection.get(f"http://{other.address}/hello").status == 403

        pipelined = connect().request(f"http://{site.address}/hello")
        pipelined.request(f"http://{site.address}/bytes/9").request(f"http://{other.address}/")
        assert [pipelined.response().status for _ in range(3)] == [200, 200, 403]
        assert not other.seen


def test_the_server_gets_the_checked_host_and_nothing_meant_for_the_proxy(site, connect):
    headers, connection = ["Connection: X-Hop, Host", "X-Hop: 1", "X-Kept: 2"], connect()
    connection.login = connection.login or b"Proxy-Authorization: a\r\n"
    connection.get(f"HTTP://0x7f.1:{site.server_port}/hello/?a=%20", *headers)
    _, path, headers, _ = site.seen[0]
    assert (path, headers.items()) == ("/hello/?a=%20", [("Host", site.address), ("X-Kept", "2")])


def test_bodies_arrive_whole_in_both_directions(site, connect):
    connection, url, body = connect(), f"http://{site.address}", pattern(5_000_000)
    for size in (0, 1, 16_300, 5_000_000):
        assert connection.get(f"{url}/bytes/{size}").body == body[:size]
    head = connection.get(f"{url}/bytes/77", method="HEAD")
    assert (head.headers["Content-Length"], head.body) == ("77", b"")
    connection.request(url, "Content-Length: 5000000", "Connection: content-length", method="POST")
    assert connection.send(body).response().body == body
    connection.request(url, "Transfer-Encoding: chunked", "Expect: 100-continue", method="POST")
    assert connection.file.readline().startswith(b"HTTP/1.1 100") and connection.file.readline()
    assert connection.send("2\r\nab\r\n1\r\nc\r\n0\r\n\r\n").response().body == b"abc"


def test_each_way_of_ending_a_response(site, connect):
    connection, url = connect(), f"http://{site.address}/raw"
    for site.raw in (
        b"HTTP/1.0 200 OK\r\n\r\nabc",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\nX: y\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabcHTTP/1.1 500 smuggled\r\n\r\n",
    ):
        assert connection.get(f"{url}/stay" if b"1.1" in site.raw else url).body == b"abc"
    site.raw = b"HTTP/1.1 304 Same\r\nContent-Length: 3\r\n\r\n"
    assert connection.get(f"{url}/stay").status == 304
    assert connection.get(f"http://{site.address}/hello").body == b"hello"

    old = connect().send(f"GET http://{site.address}/hello HTTP/1.0\r\n\r\n")
    assert old.file.read().endswith(b"Connection: close\r\n\r\nhello")
    site.raw = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n"
    assert connect().request(url).file.read().endswith(b"3\r\nabc\r\n")
    site.raw = b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc"
    assert connect().request(url).file.read().endswith(b"\r\n\r\nabc")
    site.raw = b"SSH-2.0\r\n\r\n"
    assert connect().get(url).status == 502


def test_a_response_streams_before_it_ends(site, connect):
    site.raw = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nevent\n\r\n"
    assert b"event\n" in connect().request(f"http://{site.address}/raw/stay").file


def test_an_upgrade_and_a_tunnel_carry_early_data_and_half_close(site, connect):
    upgraded = connect().request(
        f"http://{site.address}/upgrade", "Connection: Upgrade", "Upgrade: echo"
    )
    tunnel = connect().send(f"CONNECT {site.address} HTTP/1.0\r\n\r\nGET /upgrade HTTP/1.1\r\n\r\n")
    for connection in (upgraded, tunnel):
        connection.send("early").socket.shutdown(socket.SHUT_WR)
        answer = connection.file.read()
        assert b"Upgrade: echo" in answer and answer.endswith(b"\r\n\r\nhi EARLY")


def test_stalled_readers_hold_nobody_up_and_lose_nothing(site, connect):
    body = pattern(8_000_000)
    stalled = [connect().request(f"http://{site.address}/bytes/{len(body)}") for _ in range(12)]
    for connection in stalled:
        connection.file.peek(1)
    assert connect().get(f"http://{site.address}/bytes/{len(body)}").body == body
    assert all(connection.response().body == body for connection in stalled)


def test_a_refusal_survives_a_body_that_nobody_reads(connect):
    connection = connect().request("http://a.test/", "Content-Length: 4000000", method="POST")
    sender = threading.Thread(target=connection.send, args=[bytes(4_000_000)])
    sender.start()
    assert connection.response().status == 403
    sender.join()


def test_bad_requests_are_told_why(site, connect):
    url = f"http://{site.address}/"
    both = "Content-Length: 1\r\nTransfer-Encoding: chunked"
    for head, status, words in [
        ("GET / HTTP/1.1\r\nHost: pypi.org", 400, "this is a proxy"),
        ("GET ftp://pypi.org/ HTTP/1.0", 400, "this is a proxy"),
        (f"GET http://pypi.org@{site.address}/ HTTP/1.0", 400, "user name"),
        ("CONNECT pypi.org HTTP/1.0", 400, "host:port"),
        ("CONNECT *.pypi.org:443 HTTP/1.0", 400, "not a host"),
        ("CONNECT pypi.org:65979 HTTP/1.0", 400, "port"),
        (f"POST {url} HTTP/1.1\r\nHost: x\r\n{both}", 400, "both"),
        (f"GET {url} HTTP/1.0\r\nX: {'x' * 200_000}", 431, "128 KiB"),
        ("\x16\x03\x01", 400, "not valid HTTP"),
    ]:
        response = connect().send(f"{head}\r\n\r\n").response()
        assert response.status == status and words in response.reason, head[:80]
    assert not site.seen


def test_a_server_that_is_down_is_a_502(site, connect):
    site.shutdown()
    site.server_close()
    response = connect().get(site.address, method="CONNECT")
    assert response.status == 502 and "refused" in response.reason


def test_mangled_requests_never_reach_an_unlisted_server(site):
    with web_server() as unlisted:
        seeds = [
            f"GET http://{site.address}/hello HTTP/1.1\r\nHost: {unlisted.address}\r\n\r\n",
            f"GET http://{unlisted.address}/hello HTTP/1.1\r\nHost: {site.address}\r\n\r\n",
            f"CONNECT {unlisted.address} HTTP/1.1\r\nHost: {site.address}\r\n\r\n",
            f"POST http://{site.address}/ HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n"
            "Connection: upgrade\r\nUpgrade: x\r\n\r\n1\r\na\r\n0\r\n\r\n",
        ]
        dice = random.Random(6)
        settings = {"network.allowed_domains": [site.address], "network.default_domains": False}
        with proxy(settings) as connect:
            for _ in range(400):
                data = bytearray("".join(dice.choices(seeds, k=2)).encode())
                for _ in range(dice.randrange(4)):
                    at = dice.randrange(len(data))
                    data[at : at + dice.randrange(3)] = dice.choices(b"\0\r\n @#:[]%/\\.0\xff", k=1)
                connection = connect().send(data)
                connection.socket.shutdown(socket.SHUT_WR)
                assert connection.file.read()[:9] in (b"", b"HTTP/1.1 ")
                connection.close()
        assert site.seen and not unlisted.seen and not resolved()


def test_the_limit_on_connections_is_stated(site):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 256))

    with proxy({"network.allowed_domains": [site.address]}, preexec_fn=few_descriptors) as connect:
        statuses = [connect().get(site.address, method="CONNECT").status for _ in range(96)]
        assert statuses == [200] * 96
        response = connect().response()
        assert response.status == 503 and "96 connections" in response.reason
