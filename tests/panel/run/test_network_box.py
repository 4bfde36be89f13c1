"""The Network box, against servers on loopback."""

import sys

from panel_support import CROSS, NARROW, OutsideRun, open_panel
from ports_support import SERVER, echoed, free_port, host_server
from support import flags, linux_only

pytestmark = linux_only

TUNNEL = """
import os, socket, sys, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
for _ in range(2):
    with socket.create_connection((proxy.hostname, proxy.port)) as connection:
        connection.sendall(f"CONNECT {sys.argv[1]} HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n".encode())
        while connection.recv(1000):
            pass
input()
"""


async def test_a_port_inside_is_published_and_withdrawn():
    port = free_port()
    server = [sys.executable, "-IS", "-c", SERVER, "127.0.0.1", str(port)]
    async with open_panel(server, size=NARROW) as panel:
        await panel.sees(f"port {port} listens inside")
        await panel.press(CROSS, "N")
        await panel.sees(f"port {port} python", "only inside the sandbox")
        assert echoed(port) is None
        await panel.delay_passed()
        await panel.press("p")
        await panel.sees(f"localhost:{port}", "p withdraw")
        assert echoed(port) == b"hello"
        await panel.enter("/withdraw port")
        await panel.sees("p publish")
        assert echoed(port) is None


async def test_a_port_that_is_taken_on_the_host_says_so():
    with host_server() as port:
        server = [sys.executable, "-IS", "-c", SERVER, "127.0.0.1", str(port)]
        async with open_panel(server) as panel:
            await panel.click(f"port {port} ")
            await panel.delay_passed()
            await panel.press("p")
            await panel.sees("Not published")


async def test_hosts_are_counted_and_outlast_their_run():
    with host_server() as port:
        allowed = flags({"network.allowed_domains": [address := f"127.0.0.1:{port}"]})
        async with open_panel() as panel:
            await panel.press("N")
            await panel.sees("No connections yet")
            with OutsideRun(sys.executable, "-c", TUNNEL, address, flags=allowed):
                await panel.sees(address, "×2", "0 B sent, 26 B received")
            await panel.sees(address, "which has ended")
