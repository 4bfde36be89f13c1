"""Localhost both ways, in the real sandbox. Only Linux forwards ports: a Mac shares its own."""

import asyncio
import errno
import os
import resource
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager

import pytest
from ports_support import echoed, free_port, host_server, needs_ipv6, serve_inside
from support import PATIENCE, linux_only, live_shell, processes_with, sandboxed, wait_for

from enclave_tui.base.errors import EnclaveError
from enclave_tui.policy.build import build_policy
from enclave_tui.protocol import control_client
from enclave_tui.services.ports.forward import Forward
from enclave_tui.services.ports.launch import listen_on_host
from enclave_tui.settings.settings import Settings

REFUSAL = "refused" if sys.platform == "linux" else "not permitted"
HERE = ("127.0.0.1", 0)
# Only Apple's kernel is in doubt, so the lane needs few.
LAUNCHES = 3 if os.path.isdir("/.lane") else 50
MODES = pytest.mark.parametrize("mode", ["allowlist", "none"])


def read_from(port, address="127.0.0.1"):
    code = f"import socket; print(socket.create_connection(('{address}', {port})).recv(99))"
    return f'{sys.executable} -IS -c "{code}"'


@MODES
def test_only_a_listed_host_port_is_reachable(mode):
    with host_server() as listed, host_server() as unlisted:
        settings = {"network.mode": mode, "network.host_ports": [listed]}
        assert "from the host" in sandboxed(read_from(listed), settings).stdout
        assert REFUSAL in sandboxed(read_from(unlisted), settings).stderr
        assert "from the host" in sandboxed(read_from(unlisted), {"network.mode": "open"}).stdout


@linux_only
@needs_ipv6
@pytest.mark.parametrize(("server", "client"), [("::1", "127.0.0.1"), ("127.0.0.1", "::1")])
def test_a_host_port_works_whichever_address_each_side_chose(server, client):
    with host_server(server) as port:
        result = sandboxed(read_from(port, client), {"network.host_ports": [port]})
    assert "from the host" in result.stdout


@linux_only
def test_a_host_port_with_no_server_is_reset():
    port = free_port()
    assert "reset" in sandboxed(read_from(port), {"network.host_ports": [port]}).stderr


@linux_only
@MODES
def test_only_a_published_port_is_reachable_from_the_host(workspace, mode):
    published, private = free_port(), free_port()
    with live_shell({"network.mode": mode, "network.publish_ports": [published]}) as shell:
        assert echoed(published) is None
        for port in (published, private):
            serve_inside(shell, workspace, port)
        assert (echoed(published), echoed(private)) == (b"hello", None)
        code = f"import socket; socket.create_connection(('localhost', {private}))"
        assert shell(f'{sys.executable} -IS -c "{code}"').returncode == 0
        assert shell.finish() == ""
    assert echoed(published) is None


@linux_only
@needs_ipv6
@pytest.mark.parametrize("bound", ["::1", "0.0.0.0", "::"])
def test_a_published_port_is_on_both_loopback_addresses_and_no_other(workspace, bound):
    port = free_port()
    with live_shell({"network.publish_ports": [port]}) as shell:
        serve_inside(shell, workspace, port, bound)
        assert [echoed(port, address=each) for each in ("127.0.0.1", "::1")] == [b"hello"] * 2
        # A listener on 0.0.0.0 would be in the way.
        socket.create_server(("127.0.0.2", port)).close()


@MODES
def test_a_published_port_is_reachable_from_both_sides(workspace, mode):
    port = free_port()
    with live_shell({"network.mode": mode, "network.publish_ports": [port]}) as shell:
        serve_inside(shell, workspace, port)
        code = f"import socket; socket.create_connection(('127.0.0.1', {port}))"
        assert shell(f'{sys.executable} -IS -c "{code}"').returncode == 0
        assert echoed(port) == b"hello"


@pytest.mark.skipif(sys.platform != "darwin", reason="only Seatbelt filters by port number")
@pytest.mark.parametrize("more", [{}, {"network.loopback": "all"}])
def test_the_port_filter_holds_whatever_the_numbers(more):
    """Seatbelt's filters have been seen to hold for some port numbers, and not for others."""
    code = "import socket, sys\nfor port in sys.argv[1:]:\n"
    code += "  print(socket.socket().connect_ex(('127.0.0.1', int(port))))"
    wrong = []
    for _ in range(LAUNCHES):
        with socket.create_server(HERE) as first, socket.create_server(HERE) as second:
            listed, unlisted = first.getsockname()[1], second.getsockname()[1]
            script = f'{sys.executable} -IS -c "{code}" {listed} {unlisted}'
            said = sandboxed(script, {"network.host_ports": [listed], **more}).stdout
        if said.split() != ["0", str(errno.EPERM)]:
            wrong.append((listed, unlisted, said))
    assert wrong == []


def test_many_connections_arrive_whole_and_a_killed_run_leaves_nothing(workspace):
    port, payloads = free_port(), [os.urandom(30_000) for _ in range(100)]
    with live_shell({"network.publish_ports": [port]}) as shell:
        serve_inside(shell, workspace, port)
        with ThreadPoolExecutor(20) as pool:
            assert list(pool.map(lambda data: echoed(port, data), payloads)) == payloads
        assert processes_with(f"publish_ports=[{port}]")
    wait_for(lambda: not processes_with(f"publish_ports=[{port}]"), "the run's helpers to go")
    socket.create_server(("127.0.0.1", port)).close()


@linux_only
def test_past_the_limit_callers_wait_and_requests_are_still_answered(workspace):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    port = free_port()
    settings = {"network.publish_ports": [port], "unboxexec_allowed_commands": ["true"]}
    with live_shell(settings, preexec_fn=few_descriptors) as shell, ExitStack() as stack:
        serve_inside(shell, workspace, port)
        callers = [socket.create_connection(("127.0.0.1", port), PATIENCE) for _ in range(150)]
        for caller in callers:
            stack.enter_context(caller).sendall(b"x")
        assert shell("enclave unboxexec true").returncode == 0
        for caller in callers:
            assert caller.recv(1) == b"x"
            caller.close()


@pytest.mark.parametrize("address", ["127.0.0.1", pytest.param("::1", marks=needs_ipv6)])
def test_a_busy_port_stops_the_launch(workspace, address):
    with host_server(address) as port:
        result = sandboxed(": >marker", {"network.publish_ports": [port]})
    assert result.returncode == 125 and not (workspace / "marker").exists()
    assert f"network.publish_ports: Port {port} is in use" in result.stderr


def test_with_no_network_the_proxys_port_is_a_port_like_any_other(workspace):
    policy = build_policy(Settings(str(workspace), ()))._replace(proxy_port=free_port())
    with pytest.raises(EnclaveError, match="proxy"):
        listen_on_host(policy, policy.proxy_port)
    for descriptor in listen_on_host(policy._replace(network="none"), policy.proxy_port):
        os.close(descriptor)


@linux_only
def test_a_port_in_both_lists_is_refused():
    ports = [free_port()]
    result = sandboxed("true", {"network.publish_ports": ports, "network.host_ports": ports})
    assert result.returncode == 125 and "one list" in result.stderr


@linux_only
def test_a_custom_profile_without_network_is_not_loosened_by_a_port():
    profile = "(version 1)(allow default)(deny network*)"
    result = sandboxed("true", {"sandbox_profile": profile, "network.host_ports": [free_port()]})
    assert result.returncode == 125 and "network.host_ports" in result.stderr


class Watcher:
    def __init__(self):
        self.run, self.rows = None, []

    def on_event(self, event):
        if isinstance(event, control_client.RunAttached):
            self.run = event.run.id
        elif isinstance(event, control_client.Updated) and event.topic == "ports":
            self.rows = [(row["port"], row["program"], row["published"]) for row in event.data]

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE):
            while not condition():
                await asyncio.sleep(0.02)

    async def call(self, verb, port):
        return await control_client.call_run(self.run, {"op": f"ports.{verb}", "port": port})


@asynccontextmanager
async def watching():
    watcher = Watcher()
    task = asyncio.create_task(control_client.watch_runs(watcher.on_event))
    try:
        await watcher.until(lambda: watcher.run)
        yield watcher
    finally:
        task.cancel()


@linux_only
async def test_a_new_listener_is_listed_published_and_unpublished(workspace):
    port, python = free_port(), os.path.basename(sys.executable)
    with host_server() as database, live_shell({"network.host_ports": [database]}) as shell:
        async with watching() as panel:
            serve_inside(shell, workspace, port)
            await panel.until(lambda: panel.rows)
            assert panel.rows == [(port, python, False)] and echoed(port) is None
            await panel.call("publish", port)
            await panel.until(lambda: panel.rows == [(port, python, True)])
            with socket.create_connection(("127.0.0.1", port), PATIENCE) as held:
                held.sendall(b"x")
                assert held.recv(1) == b"x"
                await panel.call("unpublish", port)
                assert held.recv(1) == b"" and echoed(port) is None
            await panel.call("publish", port)
            assert echoed(port) == b"hello"
            await panel.call("unpublish", port)
            (workspace / f"stop-{port}").touch()
            await panel.until(lambda: not panel.rows)
        assert shell.finish() == ""


@linux_only
async def test_a_port_from_the_settings_is_listed_and_can_be_unpublished_before_any_call():
    port = free_port()
    with live_shell({"network.publish_ports": [port]}):
        async with watching() as panel:
            await panel.until(lambda: panel.rows == [(port, "", True)])
            await panel.call("unpublish", port)
            socket.create_server(("127.0.0.1", port)).close()


async def test_closing_a_port_as_a_caller_arrives_prints_no_traceback(caplog):
    listener = socket.create_server(("127.0.0.1", 0))
    address = listener.getsockname()
    forward = Forward(address[1], [listener.detach()], socket.socket)
    for _ in range(5):
        await asyncio.sleep(0)
    with socket.create_connection(address):
        # The loop sees the caller, and runs this task before it accepts.
        await asyncio.sleep(0)
        await forward.close(hang_up=True)
    assert not caplog.records and echoed(address[1]) is None


@linux_only
async def test_what_cannot_be_published_is_refused_with_its_reason():
    listed = free_port()
    with host_server() as busy, live_shell({"network.host_ports": [listed]}) as shell:
        proxy = int(shell("echo $https_proxy").stdout.strip().rstrip("/").rpartition(":")[2])
        reasons = {busy: "in use", listed: "host_ports", proxy: "proxy", 0: "1 to", "80": "1 to"}
        async with watching() as panel:
            for port, reason in reasons.items():
                with pytest.raises(EnclaveError, match=reason):
                    await panel.call("publish", port)


def test_the_sandbox_cannot_publish_a_port_itself():
    port = free_port()
    query = f'{{"query": "ports.publish", "op": "ports.publish", "port": {port}}}'
    code = (
        "import os, socket; s = socket.socket(socket.AF_UNIX); "
        f"s.connect(os.environ['ENCLAVE_UNBOXEXEC_SOCK']); s.send({query.encode()!r}); "
        "print(s.recv(999))"
    )
    with live_shell() as shell:
        assert "no such query" in shell(f"{sys.executable} -IS - <<'E'\n{code}\nE").stdout
        socket.create_server(("127.0.0.1", port)).close()
