"""Each agent works with a placeholder for its key, at its provider's own name, over TLS."""

import asyncio
import json
import os
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from agent_support import FINISHED, KEY, Claude, Model, OpenCode
from credential_support import behind_every_name
from panel_support import open_panel
from support import PATIENCE, LoopbackServer, background, flags, repository, wait_for, write

FOLDER = os.environ.get("ENCLAVE_AGENTS", "")
pytestmark = pytest.mark.timeout(400)
SHOW_KEY = "echo key=$ANTHROPIC_API_KEY"


@pytest.mark.parametrize("kind", [Claude, OpenCode], ids=["claude", "opencode"])
def test_with_anthropic(kind, workspace, scratch, monkeypatch):
    repository(workspace)
    monkeypatch.setenv("PATH", f"{FOLDER}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with behind_every_name(Model(), scratch / "tls", monkeypatch, "api.anthropic.com") as model:
        model.url = "https://api.anthropic.com"
        agent = kind(model, FOLDER)
        agent.set_up(monkeypatch)
        monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)
        agent.settings = {"toolchains.extra_paths": [FOLDER], "network.default_domains": False}
        arguments = ("--allowedTools", "Bash") if kind is Claude else ()
        # The model answers 401 to any other key, and streams its events.
        [result] = agent.play(agent.bash(SHOW_KEY), arguments=arguments)
    assert "key=enclave_placeholder_" in result and KEY not in json.dumps(model.messages)


@pytest.mark.parametrize("answered_on_host", [True, False])
async def test_claude_code_starts_without_a_question(
    answered_on_host, workspace, home, scratch, monkeypatch
):
    repository(workspace)
    monkeypatch.setenv("PATH", f"{FOLDER}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with behind_every_name(Model(), scratch / "tls", monkeypatch, "api.anthropic.com") as model:
        model.url = "https://api.anthropic.com"
        Claude(model, FOLDER).set_up(monkeypatch)
        monkeypatch.delenv("ANTHROPIC_BASE_URL")
        if not answered_on_host:
            config = home / ".claude.json"
            config.write_text(config.read_text().replace(KEY[-20:], "another key"))
        model.play()
        settings = (f'toolchains.extra_paths=["{FOLDER}"]', "network.default_domains=false")
        async with open_panel(Claude.interactive, assignments=settings) as panel:
            await panel.sees(Claude.ready)
            panel.send(*"hello")
            await panel.sees("hello")
            # Enter that comes with the text would count as part of a paste.
            await asyncio.sleep(0.5)
            await panel.press("enter")
            await panel.sees(FINISHED)
            assert not panel.app.runs.waiting


class Responses(BaseHTTPRequestHandler):
    """Speaks OpenAI's Responses API, and ends its stream only once the first part is shown."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        # This has Codex do without a WebSocket.
        self.server.keys.append(self.headers["Authorization"])
        self.send_error(426)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.keys.append(self.headers["Authorization"])
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        text = {"type": "output_text", "text": f"You sent {self.headers['Authorization']}."}
        item = {"type": "message", "role": "assistant", "id": "msg_1", "content": [text]}
        self.event("response.created", response={"id": "resp_1"})
        self.event("response.output_item.done", item=item)
        self.server.streamed = self.server.shown.wait(PATIENCE)
        self.event("response.completed", response={"id": "resp_1"})

    def event(self, kind, **fields):
        self.wfile.write(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
        )


def test_codex(workspace, home, scratch, monkeypatch):
    repository(workspace)
    write(home / ".codex/config.toml")
    monkeypatch.setenv("PATH", f"{FOLDER}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("CODEX_API_KEY", KEY)
    server = LoopbackServer(Responses)
    server.keys, server.shown = [], threading.Event()
    settings = flags({"toolchains.extra_paths": [FOLDER], "network.default_domains": False})
    with (
        behind_every_name(server, scratch / "tls", monkeypatch, "api.openai.com"),
        background("run", *settings, "--", "codex", "exec", "--json", "go") as run,
    ):
        run.stdin.close()
        said = next((line for line in run.stdout if "You sent" in line), "")
        server.shown.set()
        assert run.wait() == 0, run.stderr.read()
    assert "Bearer enclave_placeholder_" in said and server.streamed
    assert set(server.keys) == {f"Bearer {KEY}"}


class Refusing(BaseHTTPRequestHandler):
    """Notes who is asked with which key, and ends the agent with an error."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.seen.add((self.headers["Host"], self.headers["Authorization"]))
        self.send_error(400)

    do_POST = do_GET


@pytest.mark.parametrize(
    ("command", "variables", "host"),
    [
        (
            ("claude", "-p", "go"),
            {"AWS_BEARER_TOKEN_BEDROCK": f"at-{KEY}", "CLAUDE_CODE_USE_BEDROCK": "1"},
            "bedrock-runtime.us-east-1.amazonaws.com",
        ),
        (("codex", "exec", "go"), {"CODEX_ACCESS_TOKEN": f"at-{KEY}"}, "auth.openai.com"),
    ],
    ids=["bedrock", "codex"],
)
def test_a_token_reaches_its_host(command, variables, host, workspace, scratch, monkeypatch):
    repository(workspace)
    for name, value in {**variables, "PATH": f"{FOLDER}/bin:{os.environ['PATH']}"}.items():
        monkeypatch.setenv(name, value)
    server = LoopbackServer(Refusing)
    server.seen = set()
    settings = flags({"toolchains.extra_paths": [FOLDER], "network.default_domains": False})
    with (
        behind_every_name(server, scratch / "tls", monkeypatch, host),
        background("run", *settings, "--", *command) as run,
    ):
        run.stdin.close()
        wait_for(lambda: host in dict(server.seen.copy()) or run.poll() is not None)
        run.terminate()
    assert (host, f"Bearer at-{KEY}") in server.seen
