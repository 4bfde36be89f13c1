"""On a Mac, a refused connection to localhost is one restart away."""

import sys

import pytest
from ports_support import host_server
from support import sandboxed, write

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
