"""The host's own proxy, and how addresses are tried."""

import asyncio
import base64
import socket

import pytest
from proxy_support import certificates, pattern, proxy, resolved, socks_proxy, web_server
from support import linux_only

from enclave_tui.base.errors import EnclaveError
from enclave_tui.policy.build import build_policy
from enclave_tui.services.network import dial, relay, resolver
from enclave_tui.services.network.heads import Destination
from enclave_tui.services.network.launch import credential, proxy_variables
from enclave_tui.services.network.proxy import Client, ProxyContext
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.upstream import Upstreams, basic


@pytest.mark.parametrize(
    ("no_proxy", "host", "port", "direct"),
    [
        ("", "a.test", 443, False),
        ("*", "a.test", 443, True),
        ("x.test, A.test", "b.a.test", 8443, True),
        (".a.test", "a.test", 443, True),
        ("*.a.test", "b.a.test", 443, True),
        ("a.test", "nota.test", 443, False),
        ("a.test:8443", "a.test", 443, False),
        ("a.test:8443", "a.test", 8443, True),
        ("<local>,a/b,10.0.0.0/8", "10.1.2.3", 443, True),
        ("10.0.0.0/8", "2001:db8::1", 443, False),
        ("[2001:DB8:0::1]", "2001:db8::1", 443, True),
    ],
)
def test_no_proxy(no_proxy, host, port, direct):
    upstreams = Upstreams({"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy})
    assert (upstreams.choose(host, port) is None) == direct


def test_which_variable_applies():
    variables = {"https_proxy": "https://a.test/", "HTTPS_PROXY": "b.test", "ALL_PROXY": "c.test:1"}
    upstreams = Upstreams(variables)
    assert upstreams.choose("x.test", 443)[1:4] == ("https", "a.test", 443)
    assert upstreams.choose("x.test", 80, "http").variable == "ALL_PROXY"


def test_an_unusable_proxy_is_not_gone_round_or_quoted():
    with pytest.raises(EnclaveError, match="HTTPS_PROXY") as failure:
        Upstreams({"HTTPS_PROXY": "socks4://a:hunter2@b.test"}).choose("x.test", 443)
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_login_goes_to_the_hosts_proxy_alone(scratch, scheme):
    keys = certificates(scratch / "keys", "corp.test", "pypi.org")
    with web_server() as site, web_server(None, keys if scheme == "https" else None) as upstream:
        upstream.tunnel_to = site
        url = f"{scheme}://ann:p%40ss@corp.test:{upstream.server_port}"
        env = {"HTTPS_PROXY": url, "http_proxy": url, "NO_PROXY": "127.0.0.1"}
        env["SSL_CERT_FILE"] = str(keys / "ca.pem")
        settings = {"network.allowed_domains": [site.address]}
        with proxy(settings, env, names={"corp.test": ["127.0.0.1"]}) as connect:
            tunnel = connect()
            assert tunnel.get("pypi.org:443", method="CONNECT").status == 200
            assert tunnel.get("/bytes/3000000").body == pattern(3_000_000)
            assert connect().get("http://pypi.org/hello").body == b"hello"
            assert connect().get(f"http://{site.address}/hello").body == b"hello"
            login = f"Basic {base64.b64encode(b'ann:p@ss').decode()}"
            assert [(each[1], each[2]["Proxy-Authorization"]) for each in upstream.seen] == [
                ("pypi.org:443", login),
                ("http://pypi.org/hello", login),
            ]
            assert [each[2]["Proxy-Authorization"] for each in site.seen] == [None, None]

            upstream.tunnel_to = None
            response = connect().get("pypi.org:443", method="CONNECT")
            assert response.status == 502 and "HTTPS_PROXY: it answered 407" in response.reason
    assert resolved() == ["corp.test"]


def test_a_socks_proxy():
    with web_server() as site, socks_proxy(site) as (address, heard):
        env = {"ALL_PROXY": f"socks5h://ann:pw@{address}"}
        with proxy(env=env) as connect:
            assert connect().get("http://pypi.org/hello").body == b"hello"
    assert heard[1:] == [b"\1\3ann\2pw", b"\5\1\0\3\x08pypi.org\0\x50"]


def test_a_client_that_leaves_tls_to_its_proxy_gets_it_verified(scratch):
    keys = certificates(scratch / "keys")
    with web_server(None, keys) as site:
        settings, url = {"network.allowed_domains": [site.address]}, f"https://{site.address}/hello"
        with proxy(settings, {"SSL_CERT_FILE": str(keys / "ca.pem")}) as connect:
            assert connect().get(url).body == b"hello"
        with proxy(settings) as connect:
            assert "CERTIFICATE_VERIFY_FAILED" in connect().get(url).reason


@linux_only  # A Mac's loopback has only 127.0.0.1.
async def test_it_connects_to_a_checked_address_and_falls_back_among_them():
    asked = []

    async def resolve(name):
        asked.append(name)
        return ["127.0.0.5", "127.0.0.2", "127.0.0.3", "127.0.0.4"]

    with socket.create_server(("127.0.0.4", 0)) as good:
        port = good.getsockname()[1]
        with (
            socket.create_server(("127.0.0.5", port)),
            # With its backlog full, this one never answers.
            socket.create_server(("127.0.0.3", port), backlog=0),
            socket.create_connection(("127.0.0.3", port)),
        ):
            dialer = dial.Dialer(Upstreams({}), resolve, lambda _, found: found[1:], lambda _: None)
            with (await dialer.open(Destination("a.test", port))).socket as connection:
                assert (connection.getpeername()[0], asked) == ("127.0.0.4", ["a.test"])


async def test_the_resolver_also_works_as_a_new_interpreter(monkeypatch):
    monkeypatch.setattr(resolver, "_FORK_CAN_RESOLVE", False)
    resolve = resolver.Resolver()
    # A number, so that no name server is asked.
    assert await asyncio.gather(resolve("127.1"), resolve("127.1")) == [["127.0.0.1"]] * 2
    resolve.close()


async def test_on_macos_the_proxy_serves_only_its_own_sandbox(workspace):
    policy = build_policy(Settings(str(workspace), []))._replace(system="darwin")
    assert f"//{credential(policy)}@" in proxy_variables(policy)["https_proxy"]
    parts = ProxyContext(None, None, None, basic(credential(policy).encode()), basic(b"gh:y"), list)
    for login, status in ((b"", 407), (basic(b"enclave:x"), 407), (parts.authorization, 400)):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            theirs.setblocking(False)
            ours.sendall(b"GET / HTTP/1.0\r\nProxy-Authorization: %s\r\n\r\n" % login)
            ours.shutdown(socket.SHUT_WR)
            await Client(parts, theirs).serve()
            assert ours.recv(12) == b"HTTP/1.1 %d" % status


@pytest.mark.parametrize("splicing", [True, False])
async def test_the_relay_counts_and_gives_up_on_a_silent_half(monkeypatch, splicing):
    if not splicing:
        monkeypatch.setattr(relay._pipes, "borrow", lambda: None)
    (near, a), (b, far), counts = socket.socketpair(), socket.socketpair(), []
    with near, a, b, far:
        for each in (near, a, b, far):
            each.setblocking(False)
        joined = asyncio.create_task(relay.relay(a, b, lambda *moved: counts.append(moved)))
        loop, body, received = asyncio.get_running_loop(), pattern(3_000_000), b""
        sending = asyncio.create_task(loop.sock_sendall(near, body))
        while len(received) < len(body):
            received += await loop.sock_recv(far, 50_000)
        await sending
        monkeypatch.setattr(relay, "HALF_CLOSED_SECONDS", 0.01)
        near.shutdown(socket.SHUT_WR)
        await joined
        assert received == body and far.recv(1) == b""
        assert [sum(column) for column in zip(*counts, strict=True)] == [len(body), 0]


async def test_the_relay_gets_past_urgent_data():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        near, a = socket.create_connection(listener.getsockname()), listener.accept()[0]
    b, far = socket.socketpair()
    with near, a, b, far:
        near.send(b"before !", socket.MSG_OOB)
        near.sendall(b"after")
        for end, inner in ((near, a), (far, b)):
            end.shutdown(socket.SHUT_WR)
            inner.setblocking(False)
        await relay.relay(a, b)
        assert far.recv(99) == b"before after"
