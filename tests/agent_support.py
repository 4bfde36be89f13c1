"""A scripted model on loopback, and the real agents set up to use it."""

import json
import os
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from support import LoopbackServer, enclave, flags, write

KEY = "made-up-key-0123456789abcdefghij"
FINISHED = "All-steps-are-done"


class Model(LoopbackServer):
    """Speaks Anthropic's, OpenAI's and Gemini's APIs. It makes the calls in `steps`, one a turn."""

    def __init__(self):
        super().__init__(_Handler)
        self.steps, self.messages, self._plays = [], [], 0

    def play(self, *steps):
        """A step is (tool, input), or a function that returns that when its turn comes."""
        self.steps, self._plays = steps, self._plays + 1

    def _blocks(self, kind, key):
        blocks = [b for m in self.messages if isinstance(m["content"], list) for b in m["content"]]
        ours = f"toolu_{self._plays}_"
        return [b for b in blocks if b["type"] == kind and b[key].startswith(ours)]

    def results(self):
        """What the agent has said of each step, as text."""
        return [
            json.dumps(block["content"]) for block in self._blocks("tool_result", "tool_use_id")
        ]

    def calls(self):
        """The steps' inputs, as the agent's history has them."""
        return [block["input"] for block in self._blocks("tool_use", "id")]

    def reply_to(self, request):
        # Titles and summaries are asked for without tools.
        if not request.get("tools"):
            return {"type": "text", "text": "A title"}
        self.messages = request["messages"]
        done = len(self.results())
        if done >= len(self.steps):
            return {"type": "text", "text": f"{FINISHED}-{self._plays}"}
        step = self.steps[done]
        name, given = step() if callable(step) else step
        return {
            "type": "tool_use",
            "id": f"toolu_{self._plays}_{done}",
            "name": name,
            "input": given,
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "/models/" in self.path:
            return self._as_gemini(request)
        if self.path.endswith("/responses"):
            return self._as_openai(request)
        if not self.path.partition("?")[0].endswith("/messages"):
            return self.send_error(404)
        if self.headers["x-api-key"] != KEY:
            return self.send_error(401)
        return self._stream(_events(request["model"], self.server.reply_to(request)))

    def _stream(self, events):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for kind, fields in events:
            data = json.dumps({"type": kind, **fields} if kind else fields)
            self.wfile.write(f"event: {kind}\n".encode() if kind else b"")
            self.wfile.write(f"data: {data}\n\n".encode())

    def _reply(self, request, history, results):
        """Takes the results in order, as Gemini gives its calls ids of its own."""
        prefix = f"toolu_{self.server._plays}_"
        blocks = [{"type": "tool_result", "tool_use_id": prefix, "content": x} for x in results]
        messages = [{"content": blocks}, {"content": json.dumps(history)}]
        return self.server.reply_to({"tools": request.get("tools"), "messages": messages})

    def _as_openai(self, request):
        results = [x["output"] for x in request["input"] if x.get("type") == "function_call_output"]
        block = self._reply(request, request["input"], results)
        if block["type"] == "text":
            content = [{"type": "output_text", "text": block["text"]}]
            item = {"type": "message", "role": "assistant", "content": content}
        else:
            item = {"type": "function_call", "call_id": block["id"], "name": block["name"]}
            item["arguments"] = json.dumps(block["input"])
        response = {"response": {"id": "resp_1"}}
        kinds = "response.created", "response.output_item.done", "response.completed"
        self._stream(zip(kinds, (response, {"item": item}, response), strict=True))

    def _as_gemini(self, request):
        if "stream" not in self.path:
            return self.send_error(404)
        parts = [part for each in request["contents"] for part in each["parts"]]
        results = [x["functionResponse"]["response"] for x in parts if "functionResponse" in x]
        block = self._reply(request, parts, results)
        part = {"text": block.get("text")}
        if block["type"] != "text":
            part = {"functionCall": {"name": block["name"], "args": block["input"]}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return self._stream([("", {"candidates": [candidate]})])


def _events(model, block):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{os.urandom(8).hex()}", "type": "message", "role": "assistant"}
    if block["type"] == "text":
        empty, stop = {"text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": block["text"]}
    else:
        empty, stop = {"input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    yield "message_start", {"message": {**message, "model": model, "content": [], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block | empty}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": stop}, "usage": usage}
    yield "message_stop", {}


class Agent:
    def __init__(self, model, folder):
        self.model = model
        # With no network, the model's port is all that an agent can reach.
        self.settings = {
            "network.mode": "none",
            "network.host_ports": [model.server_port],
            "toolchains.extra_paths": [folder],
        }

    def flags(self, settings=None):
        return flags({**self.settings, **(settings or {})})

    def run(self, *command, settings=None, **options):
        return enclave("run", *self.flags(settings), "--", *command, **options)

    def play(self, *steps, arguments=(), **options):
        """One prompt, with no screen. Returns the result of each step."""
        self.model.play(*steps)
        done = self.run(*self.one_prompt, *arguments, **options)
        assert FINISHED in done.stdout, done.stdout + done.stderr
        return self.model.results()


class Claude(Agent):
    name = "claude"
    # In this mode it asks before commands, but not before edits.
    interactive = ("claude", "--permission-mode", "acceptEdits")
    one_prompt = (*interactive, "-p", "go")
    ready = "accept edits on"
    without_hooks = ("--bare", "--allowedTools", "Bash")

    def set_up(self, monkeypatch):
        monkeypatch.setenv("ANTHROPIC_BASE_URL", self.model.url)
        monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        # As if the user had answered its first questions on the host.
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {os.getcwd(): {"hasTrustDialogAccepted": True}},
        }
        write(Path.home() / ".claude.json", json.dumps(answers))

    def bash(self, line):
        return "Bash", {"command": line, "description": "A step"}

    def write(self, path, text):
        return "Write", {"file_path": str(path), "content": text}

    def edit(self, path, old, new):
        change = {"file_path": str(path), "old_string": old, "new_string": new}
        return ("Read", {"file_path": str(path)}), ("Edit", change)


class OpenCode(Agent):
    name = "opencode"
    interactive = ("opencode",)
    one_prompt = ("opencode", "run", "go")
    ready = "Ask anything"
    without_hooks = ("--pure",)

    def set_up(self, monkeypatch, **more):
        config = {
            "model": "anthropic/claude-sonnet-4-5",
            "provider": {"anthropic": {"options": {"baseURL": f"{self.model.url}/v1"}}},
        }
        monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps(config | more))
        monkeypatch.setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
        # It wants packages from npm for a project that has this folder.
        os.makedirs(".opencode", exist_ok=True)

    def bash(self, line):
        return "bash", {"command": line, "description": "A step"}

    def write(self, path, text):
        return "write", {"filePath": str(path), "content": text}

    def edit(self, path, old, new):
        change = {"filePath": str(path), "oldString": old, "newString": new}
        return ("read", {"filePath": str(path)}), ("edit", change)


class Codex(Agent):
    name = "codex"
    one_prompt = ("codex", "exec", "go")
    ready = "made-up-model"

    def set_up(self, monkeypatch):
        provider = f'{{name = "test", base_url = "{self.model.url}/v1"}}'
        text = f'model = "{self.ready}"\nmodel_provider = "test"\nmodel_providers.test = {provider}'
        write(Path.home() / ".codex/config.toml", f"{text}\n")

    def bash(self, line):
        return "exec_command", {"cmd": line}


class Gemini(Agent):
    name = "gemini"
    one_prompt = ("gemini", "--skip-trust", "--yolo", "-m", "gemini-2.5-flash", "-p", "go")
    ready = "Type your message"

    def set_up(self, monkeypatch):
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", self.model.url)
        monkeypatch.setenv("GEMINI_API_KEY", KEY)

    def bash(self, line):
        return "run_shell_command", {"command": line}


class Copilot(Agent):
    name = "copilot"
    one_prompt = ("copilot", "--allow-all", "-p", "go")

    def set_up(self, monkeypatch):
        monkeypatch.setenv("COPILOT_PROVIDER_BASE_URL", self.model.url)
        monkeypatch.setenv("COPILOT_PROVIDER_TYPE", "anthropic")
        monkeypatch.setenv("COPILOT_PROVIDER_API_KEY", KEY)
        monkeypatch.setenv("COPILOT_MODEL", "claude-sonnet-4.5")
        monkeypatch.setenv("COPILOT_OFFLINE", "true")

    def bash(self, line):
        return "bash", {"command": line, "description": "A step"}
