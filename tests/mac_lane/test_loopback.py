"""On a Mac, a refused connection to localhost is one restart away."""

import select
import socket
import sys

import pytest
from panel_support import open_panel
from ports_support import host_server
from restart_support import grant_scopes, in_terminal, install_agent, started, succeeds
from support import enclave, logged, sandboxed, wait_for, write

from enclave_tui.base.errors import EnclaveError
from enclave_tui.sandbox.macos.listeners import prove_closed

# What a test suite does: it serves on a random port, and calls itself there.
SUITE = """
import socket
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname())
print("suite passed")
"""


@pytest.fixture
def suite():
    return f"{sys.executable} -IS {write('suite.py', SUITE)}"


def read_from(port):
    return f"bash -c 'cat </dev/tcp/127.0.0.1/{port}'"


@pytest.mark.parametrize("mode", ["allowlist", "none"])
def test_all_admits_new_servers_and_listed_ports_but_not_the_hosts_others(suite, mode):
    assert sandboxed(suite, {"network.mode": mode}).returncode
    with host_server() as closed, host_server() as listed:
        settings = {"network.mode": mode, "network.loopback": "all", "network.host_ports": [listed]}
        result = sandboxed(f"{suite}; {read_from(listed)}; {read_from(closed)}", settings)
    assert result.stdout == "suite passed\nfrom the host" and "not permitted" in result.stderr


def test_a_port_that_stays_open_is_named_and_its_server_gets_no_connection():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        profile = '(version 1)(allow default)(deny network-outbound (remote tcp "*:1"))'
        with pytest.raises(EnclaveError, match=rf"1 of the 2 ports .* \({port}\)"):
            prove_closed(["/usr/bin/sandbox-exec", "-p", profile], [1, port])
        assert not select.select([server], [], [], 0)[0]


def test_a_port_of_the_host_is_named_and_allowed_by_a_restart(monkeypatch):
    install_agent(monkeypatch)
    settings = {"network.loopback": "all"}
    with host_server() as port, in_terminal("gemini", settings=settings) as terminal:
        started(terminal)
        (row,) = wait_for(lambda: succeeds(terminal, read_from(port)) or logged(event="refused"))
        assert row["data"]["proposal"] == f"localhost:{port}" and row["data"]["program"]
        assert "restarts now" in enclave("allow", "--port", port).stdout
        assert started(terminal)[0] == "--resume"
        assert succeeds(terminal, read_from(port)) and grant_scopes() == ["run"]


async def test_one_key_admits_a_test_suites_own_servers(suite, monkeypatch):
    install_agent(monkeypatch)
    async with open_panel(["gemini"]) as panel:
        await panel.sees("started: --session-id")
        await panel.enter(f"until {suite} 2>/dev/null; do sleep 0.5; done")
        await panel.allow("allows  localhost:*", "home")
        await panel.sees("Allowing restarts gemini")
        await panel.delay_passed()
        await panel.press("a")
        await panel.sees("started: --resume")
        await panel.press("escape")
        await panel.enter(suite)
        await panel.sees("suite passed")
