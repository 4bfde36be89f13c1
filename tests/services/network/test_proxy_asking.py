"""Who gets through, and what the user is asked."""

import asyncio
import json
import os
import resource
import select
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from proxy_support import proxy, resolved, run_argv, web_server
from support import PATIENCE, enclave, follower, linux_only, logged, wait_for

from enclave_tui.protocol import control_client, directory


@pytest.fixture
def outside(monkeypatch):
    """The host's own proxy, which answers for every name."""
    with web_server() as server:
        server.tunnel_to = server
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://{server.address}")
        yield server


def listed(*words):
    return [json.loads(line) for line in enclave(*words, "--json").stdout.splitlines()]


def hold(connect, host, count=1):
    held = [connect().request(f"{host}:443", method="CONNECT") for _ in range(count)]
    # Connections are served in order, so once this one is refused the others are waiting.
    assert connect().get("localhost:1", method="CONNECT").status == 403
    return held


def statuses(held):
    return [connection.response("CONNECT").status for connection in held]


def test_with_no_panel_a_refusal_names_the_host_and_the_fix_and_resolves_nothing():
    with proxy() as connect:
        for _ in range(20):
            response = connect().get("Data.Example.TEST.:8443", method="CONNECT")
            assert response.status == 403
        for text in (response.reason, response.body.decode()):
            assert "enclave allow --domain data.example.test:8443" in text
        assert [each["by"] for each in logged(event="denied", kind="network")] == ["nobody"]
        with follower() as next_request:
            connect().request("data.example.test:8443", method="CONNECT")
            assert next_request()["summary"] == "data.example.test:8443"
    assert resolved() == []


def test_fifty_connections_make_one_card_and_once_covers_only_them(outside):
    with follower() as next_request, proxy() as connect:
        held = [connect().request("a.example.test:80", method="CONNECT") for _ in range(10)]
        held += hold(connect, "a.example.test", 40)
        request = next_request()
        assert request["details"] == {
            "host": "a.example.test",
            "port": None,
            "wildcard": "*.example.test",
        }
        assert len(listed("requests")) == 1 and not outside.seen
        enclave("approve", request["id"])
        assert statuses(held) == [200] * 50
        assert held[0].get("/hello").body == b"hello"
        hold(connect, "a.example.test")
        assert next_request()["id"] != request["id"]


def test_a_remembered_answer_lasts_until_it_is_revoked(outside):
    with follower() as next_request, proxy() as connect:
        connection = connect().request("http://a.example.test/hello")
        enclave("approve", next_request()["id"], "--always")
        assert connection.response().status == 200
    with proxy() as connect:
        assert connect().get("http://a.example.test/hello").status == 200
        enclave("grants", "--revoke", enclave("grants").stdout.split()[0])
        assert connect().get("http://a.example.test/hello").status == 403


def test_an_answer_covers_a_redirect_to_https_and_no_other_port(outside):
    denied = {"network.denied_domains": ["b.test:80"]}
    with follower() as next_request, proxy(denied) as connect:
        connection = connect().request("http://a.test/hello")
        enclave("approve", next_request()["id"], "--run")
        assert connection.response().status == 200
        assert statuses(hold(connect, "a.test")) == [200]
        connect().request("a.test:22", method="CONNECT")
        assert next_request()["summary"] == "a.test:22"

        held = hold(connect, "b.test")
        enclave("approve", next_request()["id"], "--run")
        assert statuses(held) == [200] and connect().get("http://b.test/hello").status == 403


def test_a_grant_for_one_web_port_releases_nothing_on_the_other(outside):
    with follower() as next_request, proxy() as connect:
        connect().request("http://a.test/hello")
        request = next_request()
        enclave("allow", "--domain", "a.test:443")
        assert [each["id"] for each in listed("requests")] == [request["id"]] and not outside.seen


@pytest.mark.parametrize("scope", ["--run", "--always"])
def test_revoking_a_grant_ends_its_tunnels_and_no_others(outside, scope):
    with follower() as next_request, proxy() as connect:
        granted = hold(connect, "a.test")
        enclave("approve", next_request()["id"], scope)
        granted += hold(connect, "a.test")
        others = hold(connect, "b.test") + hold(connect, "pypi.org")
        enclave("approve", next_request()["id"])
        assert statuses(granted + others) == [200] * 4
        enclave("grants", "--revoke", enclave("grants").stdout.split()[0])
        assert [each.file.read() for each in granted] == [b""] * 2
        assert [each.get("/hello").body for each in others] == [b"hello"] * 2


def test_the_user_and_an_agent_learn_what_curl_hides():
    event = {"hook_event_name": "PostToolUse", "tool_response": "OUTPUT"}
    script = f"""said=$(curl -sS https://a.test 2>&1)
        for output in unrelated "$said" "$said"; do
            echo '{json.dumps(event)}' | sed "s/OUTPUT/$output/" | enclave hook opencode
            echo @@
        done"""
    result = subprocess.run(run_argv({}, "sh", "-c", script), capture_output=True, text=True)
    assert ["allow --domain a.test" in each for each in result.stdout.split("@@")] == [0, 1, 0, 0]
    assert "enclave allow --domain a.test --always" in result.stderr


def test_the_wildcard_releases_the_other_cards_that_it_covers(outside):
    with follower() as next_request, proxy({"network.denied_domains": ["c.example.test"]}) as to:
        held = hold(to, "a.example.test") + hold(to, "b.example.test")
        hold(to, "other.test")
        answer = {"choice": "run", "message": "", "prefix": 1}
        request = next_request()
        message = {"op": "answer", "id": request["id"], "answer": answer}
        asyncio.run(control_client.call_run(request["run"], message))
        assert statuses(held) == [200, 200]
        assert [each["summary"] for each in listed("requests")] == ["other.test"]
        assert statuses(hold(to, "d.example.test") + hold(to, "c.example.test")) == [200, 403]


def test_a_denial_answers_the_retries_too_until_the_user_allows_it(outside):
    with follower() as next_request, proxy() as connect:
        (held,) = hold(connect, "a.test")
        enclave("deny", next_request()["id"], "-m", "use the mirror\r\nX: é")
        response = held.response("CONNECT")
        assert statuses(hold(connect, "a.test", 5)) == [403] * 5
        assert "use the mirror" in response.reason and "X" not in response.headers
        assert b"enclave allow --domain a.test" in response.body
        assert len(logged(event="asked", kind="network")) == 1
        assert enclave("allow", "--domain", "A.test").returncode == 0
        assert statuses(hold(connect, "a.test")) == [200]


def test_a_card_is_withdrawn_when_its_last_connection_leaves(outside):
    with follower() as next_request, proxy() as connect:
        first, second = hold(connect, "a.test", 2)
        request = next_request()
        first.close()
        assert [each["id"] for each in listed("requests")] == [request["id"]]
        second.close()
        wait_for(lambda: not listed("requests"), "the withdrawal")
    assert not outside.seen


def test_no_answer_is_a_denial(outside):
    with follower(), proxy({"guard.ask_timeout": 0.1}) as connect:
        assert "no answer" in connect().get("a.test:443", method="CONNECT").reason


def test_loopback_is_refused_in_every_spelling_and_never_asked_about():
    with web_server() as site, follower(), proxy({"network.allowed_domains": ["*"]}) as connect:
        for host in ("127.0.0.1", "2130706433", "0", "[::ffff:7f00:1]", "LocalHost", "a.localhost"):
            response = connect().get(f"http://{host}:{site.server_port}/hello")
            assert response.status == 403 and "network.host_ports" in response.reason
        assert not site.seen and not logged(event="asked", kind="network") and not resolved()


def test_an_allowed_name_that_resolves_to_loopback_is_refused():
    with web_server() as site:
        settings = {"network.allowed_domains": [f"*.example.test:{site.server_port}"]}
        with proxy(settings, names={"a.example.test": ["127.0.0.1", "::1"]}) as connect:
            for _ in range(2):
                response = connect().get(f"http://a.example.test:{site.server_port}/hello")
                assert response.status == 403 and "resolves to 127.0.0.1" in response.reason
            response = connect().get(f"http://b.example.test:{site.server_port}/hello")
            assert response.status == 502 and "no such name" in response.reason
            if sys.platform == "linux":
                assert len(os.listdir(f"/proc/{connect.process.pid}/task")) == 1
            assert len(logged(event="denied", kind="network")) == 1
        assert resolved() == ["a.example.test", "b.example.test"] and not site.seen


def test_asking_ahead_from_inside(outside):
    script = """enclave allow --domain '*.test'; enclave allow --domain 127.0.0.1
        enclave allow --domain a.test >&2 && curl -s http://a.test/hello"""
    with (
        follower() as next_request,
        subprocess.Popen(run_argv({}, "sh", "-c", script), stdout=subprocess.PIPE) as run,
    ):
        request = next_request()
        enclave("approve", request["id"])
        assert (request["summary"], run.stdout.read()) == ("a.test", b"hello")


def test_once_given_ahead_expires(outside):
    argv = run_argv({}, "sh", "-c", "enclave allow --domain a.test && curl -s http://a.test")
    argv[2] = f"from enclave_tui.services.network import gate; gate.ONCE_SECONDS = 0{argv[2]}"
    with follower() as next_request, subprocess.Popen(argv, stdout=subprocess.PIPE) as run:
        enclave("approve", next_request()["id"])
        enclave("deny", next_request()["id"])
        assert b"denied by the user" in run.stdout.read() and not outside.seen


def test_an_agents_telemetry_is_refused_quietly_unless_it_is_listed(outside):
    host = "http-intake.logs.us5.datadoghq.com"

    def fetch(settings):
        argv = run_argv(settings, "curl", "-s", f"http://{host}/hello")
        return subprocess.run(argv, capture_output=True, text=True)

    assert "no panel" in fetch({}).stdout
    with follower():
        assert "telemetry" in fetch({"agents": ["claude"]}).stdout
    assert host not in fetch({"agents": ["claude"]}).stderr and not outside.seen
    assert fetch({"agents": ["claude"], "network.allowed_domains": [host]}).stdout == "hello"


def test_panels_get_counts_and_the_log_gets_first_contact(outside):
    with proxy() as connect:
        for _ in range(3):
            (tunnel,) = hold(connect, "pypi.org")
            assert statuses([tunnel]) == [200]
            tunnel.send("GET /bytes/100000 HTTP/1.0\r\n\r\n").file.read()
        with socket.socket(socket.AF_UNIX) as panel:
            panel.settimeout(PATIENCE)
            panel.connect(directory.run_sockets()[0])
            panel.sendall(b'{"op": "watch"}\n')
            messages = map(json.loads, panel.makefile())
            updates = (each["data"] for each in messages if each.get("update") == "network")
            rows = {row["host"]: row for row in next(updates)}
            assert (rows["pypi.org"]["connections"], rows["pypi.org"]["sent"]) == (3, 90)
            assert 300_000 < rows["pypi.org"]["received"] < 301_000
            assert rows["localhost"]["refused"] == 3
            connect().get("http://crates.io/hello")
            assert any(row["host"] == "crates.io" for changed in updates for row in changed)
        assert [each["summary"] for each in logged(event="allowed", kind="network")] == [
            "pypi.org:443",
            "crates.io:80",
        ]


def test_host_commands_keep_the_users_limit_on_descriptors(outside):
    script = """import base64, os, socket
login, _, address = os.environb[b"HTTP_PROXY"].removeprefix(b"http://").rpartition(b"@")
header, port = b"Proxy-Authorization: Basic " + base64.b64encode(login), address.split(b":")[1]
held = [socket.create_connection(("127.0.0.1", port)) for _ in range(50)]
for each in held:
    each.sendall(b"CONNECT pypi.org:443 HTTP/1.0\\r\\n%s\\r\\n\\r\\n" % header)
    assert b" 200 " in each.recv(99)
os.system("enclave unboxexec -- sh -c 'ulimit -n'")"""
    result = subprocess.run(
        run_argv({"unboxexec_allowed_commands": ["sh"]}, sys.executable, "-c", script),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1024)),
        capture_output=True,
    )
    assert result.stdout == b"64\n", result.stderr


@linux_only
def test_the_resolver_ends_with_a_killed_run():
    command = ["sh", "-c", "curl -s http://pypi.org; cat"]
    with subprocess.Popen(run_argv({}, *command), stdin=subprocess.PIPE) as run:
        wait_for(resolved)
        children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
        handles = [os.pidfd_open(int(child)) for child in children]
        run.kill()
        for handle in handles:
            assert select.select([handle], [], [], PATIENCE)[0]
            os.close(handle)
