"""A server of the host's is one key away."""

import json
import os

import pytest
from panel_support import NARROW, open_panel
from ports_support import free_port, host_server, needs_ipv6, serve_inside
from restart_support import grant_scopes, install_agent
from support import enclave, follower, linux_only, live_shell, logged, sandboxed

from enclave_tui.blocked.suggestion import advice_for_run
from enclave_tui.settings.scopes import Selection, load_settings

pytestmark = linux_only


def read_from(port, address="127.0.0.1"):
    return f"bash -c 'cat </dev/tcp/{address}/{port}'"


@pytest.mark.parametrize("address", ["127.0.0.1", pytest.param("::1", marks=needs_ipv6)])
def test_only_a_refusal_where_the_host_listens_is_listed_with_its_program(address):
    # Allowing the second one wouldn't help, because localhost doesn't lead to it.
    with host_server(address) as port, host_server("127.0.0.2") as aside:
        others = f"{read_from(free_port())}; {read_from(aside)}"
        said = sandboxed(f"{others}; {read_from(port, address)}").stderr
    with open("/proc/self/cmdline") as file:
        program = os.path.basename(file.read().partition("\0")[0])
    assert said.count("blocked") == 1 and f"connect localhost:{port} ({program})" in said
    assert f"enclave allow --port {port} --always" in said
    selection = Selection(os.getcwd())
    (only,) = advice_for_run(load_settings(selection), logged()[0]["run"]).suggestions
    assert only.additions == (("network.host_ports", port),) and not only.picked


@pytest.mark.parametrize("words", ["--port {}", "--domain 127.0.0.1:{}", "--domain localhost:{}"])
def test_allowing_takes_effect_live_and_is_not_saved(words):
    with host_server() as port, live_shell() as shell:
        assert shell(read_from(port)).returncode
        assert "1 live run" in enclave("allow", *words.format(port).split()).stdout
        assert shell(read_from(port)).stdout == "from the host"
        assert grant_scopes() == ["run"] and "blocked" not in shell.finish()
        assert sandboxed(read_from(port)).returncode


def test_always_holds_in_later_runs_until_it_is_revoked():
    with host_server() as port:
        assert enclave("allow", "--port", port, "--always").returncode == 0
        # The sandbox's first process can't take this one itself.
        assert enclave("allow", "--port", 80, "--always").returncode == 0
        assert sandboxed(read_from(port), {"network.mode": "none"}).stdout == "from the host"
        assert enclave("why", "connect", f"localhost:{port}").stdout.startswith("allow")
        grant = json.loads(enclave("grants", "--json").stdout.splitlines()[0])
        enclave("grants", "--revoke", grant["id"])
        assert sandboxed(read_from(port)).returncode


def test_the_agent_is_told_and_can_ask():
    event = json.dumps({"hook_event_name": "PostToolUse", "tool_response": "Connection refused"})
    with host_server() as port, live_shell() as shell, follower() as next_request:
        told = shell(f"{read_from(port)}; echo '{event}' | enclave hook claude").stdout
        assert f"enclave allow --port {port}" in told and "python" not in told
        shell.send(f"enclave allow --port {port} && {read_from(port)}")
        request = next_request()
        assert (request["kind"], request["details"]["port"]) == ("port", port)
        assert request["details"]["program"] and not request["needs_restart"]
        enclave("approve", request["id"])
        assert shell.result().stdout.endswith("from the host")


def test_what_cannot_be_allowed_says_why(workspace):
    for bad in ("0", "65536", "http", ""):
        assert "1 to 65535" in enclave("allow", "--port", bad).stderr
    assert "--port" in enclave("allow", "--domain", "127.0.0.1", "--always").stderr
    assert "--danger" in enclave("allow", "--port", 2375, "--always").stderr
    assert grant_scopes() == []
    with live_shell() as shell:
        serve_inside(shell, workspace, port := free_port())
        assert "a server in the sandbox has it" in enclave("allow", "--port", port).stderr
    assert enclave("allow", "--port", 2375, "--always", "--danger").returncode == 0


def test_the_launch_names_an_editors_closed_link(monkeypatch):
    install_agent(monkeypatch, "claude")
    monkeypatch.setenv("CLAUDE_CODE_SSE_PORT", str(port := free_port()))
    assert f"enclave allow --port {port}" in enclave("run", "claude").stderr
    enclave("allow", "--port", port, "--always")
    assert enclave("run", "claude").stderr == ""


async def test_one_key_on_the_row_opens_it():
    with host_server() as port:
        script = f"until {read_from(port)} 2>/dev/null; do sleep 0.2; done; read _"
        async with open_panel(["sh", "-c", script], size=NARROW) as panel:
            await panel.allow(f"allows  localhost:{port}", "a")
            await panel.sees("from the host", f"allowed localhost:{port}")
