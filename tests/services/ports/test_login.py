"""A sandbox asks for a browser. The browser here is a script that notes its link.

Only Linux forwards a login's port. On a Mac, the browser reaches the server inside by itself.
"""

import os
import socket
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from ports_support import echoed, free_port, host_server, serve_inside
from support import enclave, follower, linux_only, live_shell, sandboxed, wait_for, write

from enclave_tui.base.errors import EnclaveError
from enclave_tui.policy.build import build_policy
from enclave_tui.services.ports.login import browser_command
from enclave_tui.services.ports.login_link import parse_link
from enclave_tui.services.ports.service import MAX_UNASKED
from enclave_tui.settings.settings import Settings

STATE = "made-up-state-0123456789"
CODEX = {"agents": ["codex"]}


def login_link(port, page="https://auth.openai.com/oauth/authorize", state=STATE):
    return f"{page}?{urlencode({'redirect_uri': f'http://localhost:{port}/back', 'state': state})}"


def returning(state=STATE):
    return f"GET /back?code=c&state={state} HTTP/1.1\r\n\r\n".encode()


def is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


@pytest.fixture
def opened(scratch, monkeypatch):
    script = f'#!/bin/sh\nprintf "%s\\n" "$@" >{scratch}/link; mv {scratch}/link {scratch}/opened\n'
    monkeypatch.setenv("BROWSER", str(write(scratch / "my browser", script, 0o755)))
    return scratch / "opened"


@contextmanager
def logging_in(workspace, settings=CODEX):
    port = free_port()
    with live_shell(settings) as shell:
        serve_inside(shell, workspace, port)
        yield shell, port


@pytest.mark.parametrize(
    ("text", "url", "callback"),
    [
        ("HTTPS://Example.COM./a b?q=é", "https://example.com/a%20b?q=%C3%A9", None),
        ("https://bücher.example", "https://xn--bcher-kva.example", None),
        ("http://[::1]:8/`x`\\", "http://[::1]:8/%60x%60%5C", None),
        ("https://a.example/?redirect_uri=http%3A%2F%2F127.0.0.1%3A1455%2Fx", None, 1455),
        ("https://a.example/?redirect_uri=http://[::1]:9000/", None, 9000),
        ("https://a.example/?redirect_uri=http://localhost.a.example:9000/", None, None),
        ("https://a.example/?redirect_uri=http://localhost:99999/", None, None),
    ],
)
def test_a_link_has_one_spelling_and_leads_back_only_to_localhost(text, url, callback):
    link = parse_link(text)
    assert (link.url, link.callback) == (url or text, callback)


@pytest.mark.parametrize(
    "text",
    [
        *("", "file:///etc/passwd", "--help", "javascript:alert(1)", " https://a.example"),
        *(
            "https://",
            "https://a.example\n",
            "https://a.example/\u202e",
            "https://a.example/\ud800",
        ),
        *("https://claude.ai@a.example", "https://a.example\\.claude.ai", "https://a.example:x"),
        pytest.param("https://a.example/" + "x" * 8000, id="long"),
    ],
)
def test_anything_but_a_plain_link_is_refused(text):
    with pytest.raises(EnclaveError):
        parse_link(text)


@pytest.mark.parametrize("opener", ["xdg-open", '"$BROWSER"'])
def test_a_link_opens_only_once_approved_and_its_login_returns(workspace, opened, opener):
    with follower() as next_request, logging_in(workspace, None) as (shell, port):
        link = login_link(port, "https://login.example/authorize")
        shell.send(f"{opener} '{link}'")
        enclave("deny", next_request()["id"])
        assert shell.result().returncode == 1 and not opened.exists()
        shell.send(f"{opener} '{link}'")
        enclave("approve", next_request()["id"])
        assert shell.result().returncode == 0
        assert wait_for(opened.exists) and opened.read_text() == f"{link}\n"
        assert echoed(port, returning()) == returning()


@linux_only
def test_an_approved_login_opens_and_returns_until_its_server_stops(workspace, opened):
    with follower() as next_request, logging_in(workspace, None) as (shell, port):
        link = login_link(port, "https://login.example/authorize")
        shell.send(f"xdg-open '{link}'")
        request = next_request()
        assert (request["kind"], request["details"]) == ("open", {"url": link, "port": port})
        assert is_free(port) and not opened.exists()
        enclave("approve", request["id"], "--always")
        assert shell.result().returncode == 0
        assert wait_for(opened.exists) and opened.read_text() == f"{link}\n"
        assert echoed(port) == b"hello"
        (workspace / f"stop-{port}").touch()
        wait_for(lambda: is_free(port), "the port to be given back")
        assert "login.example" not in enclave("grants").stdout


@linux_only
def test_with_no_panel_only_the_returning_browser_gets_in(workspace, opened):
    with logging_in(workspace) as (shell, port):
        result = shell(f"xdg-open '{login_link(port)}'")
        assert result.returncode == 0 and "open the link in your browser" in result.stdout
        for stray in (b"password\n", b"GET / HTTP/1.1\r\n\r\n", returning("wrong"), b""):
            assert echoed(port, stray) is None
        assert echoed(port, returning()) == returning()
        assert echoed(port, b"GET /success HTTP/1.1\r\n\r\n").startswith(b"GET /success")
        assert not opened.exists()


@linux_only
def test_with_no_panel_nothing_else_is_published(workspace, opened):
    with logging_in(workspace) as (shell, port):
        for link in (
            login_link(port, "https://login.example/authorize"),
            login_link(port, "https://github.com/login"),
            login_link(port, "http://auth.openai.com/"),
            login_link(port, state="short"),
            login_link(idle := free_port()),
            f"http://localhost:{port}/",
        ):
            result = shell(f"xdg-open '{link}'")
            assert result.returncode == 1 and "no panel" in result.stdout
        assert is_free(port) and is_free(idle) and not opened.exists()


@linux_only
def test_a_denial_takes_the_port_back_for_good(workspace, opened):
    with follower() as next_request, logging_in(workspace) as (shell, port):
        shell.send(f"xdg-open '{login_link(port)}'")
        request = next_request()
        assert not is_free(port)
        enclave("deny", request["id"])
        assert shell.result().returncode == 1
        assert is_free(port) and not opened.exists()
        shell.send(f"xdg-open '{login_link(port)}'")
        next_request()
        assert is_free(port)


@linux_only
def test_with_no_panel_a_port_cannot_be_renewed_for_ever(workspace):
    with logging_in(workspace) as (shell, port):
        results = [shell(f"xdg-open '{login_link(port)}'") for _ in range(MAX_UNASKED + 1)]
    assert [result.returncode for result in results] == [0] * MAX_UNASKED + [1]


@linux_only
def test_the_card_goes_when_the_login_is_finished_by_hand(workspace, opened):
    with follower() as next_request, logging_in(workspace) as (shell, port):
        shell.send(f"xdg-open '{login_link(port)}'")
        next_request()
        assert echoed(port, returning()) == returning()
        (workspace / f"stop-{port}").touch()
        assert "has closed" in shell.result().stdout
        assert enclave("requests", "--json").stdout == "" and not opened.exists()


@linux_only
def test_a_login_is_not_sent_to_another_program_that_has_the_port(workspace, opened):
    with follower() as next_request, host_server() as port, live_shell(CODEX) as shell:
        serve_inside(shell, workspace, port)
        shell.send(f"xdg-open '{login_link(port)}'")
        enclave("approve", next_request()["id"])
        assert "in use" in shell.result().stdout and not opened.exists()


def test_a_dev_server_that_opens_itself_is_published(workspace, opened):
    with follower() as next_request, logging_in(workspace, None) as (shell, port):
        shell.send(f"xdg-open http://localhost:{port}/")
        enclave("approve", next_request()["id"])
        assert shell.result().returncode == 0 and wait_for(opened.exists)
        assert echoed(port) == b"hello"


def test_a_browser_that_the_sandbox_could_change_is_never_run(workspace, monkeypatch):
    planted = write(workspace / "bin/browser", f"#!/bin/sh\n: >{workspace}/ran\n", 0o755)
    monkeypatch.setenv("BROWSER", "browser")
    monkeypatch.setenv("PATH", f"{planted.parent}:{os.environ['PATH']}")

    policy = build_policy(Settings(str(workspace), ()))
    assert "browser" not in browser_command(policy, "https://a.example")
    monkeypatch.setenv("BROWSER", "browser:sh -c 'x %s':env -i %s b")
    assert browser_command(policy, "https://a.example") == ["env", "-i", "https://a.example", "b"]


def test_a_denied_domain_raises_no_card_and_a_file_is_refused(opened):
    with follower():
        settings = {"network.denied_domains": ["*.example"]}
        assert "denied_domains" in sandboxed("xdg-open https://a.example:8/", settings).stderr
        assert "http or https" in sandboxed("xdg-open index.html").stderr
    assert not opened.exists()


def test_a_run_on_the_host_keeps_the_users_own_browser(opened):
    result = enclave("run", "-p", "free", "--", "sh", "-c", 'echo "$BROWSER"; command -v xdg-open')
    assert result.stdout.startswith(os.environ["BROWSER"]) and "enclave" not in result.stdout


def test_under_review_and_a_hidden_home_a_link_is_still_one_card(opened):
    with follower() as next_request, live_shell(None, "-p", "protected") as shell:
        shell.send("xdg-open https://a.example/")
        request = next_request()
        assert (request["kind"], request["details"]["port"]) == ("open", None)
        enclave("approve", request["id"])
        assert shell.result().returncode == 0 and wait_for(opened.exists)
