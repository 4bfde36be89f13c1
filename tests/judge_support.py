"""A scripted model server on loopback, in the shapes of both providers."""

import json
import os
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from support import LoopbackServer, serving

from enclave_tui.judge.service import Judge
from enclave_tui.settings.scopes import Selection, load_settings

KEY = "made-up-key-0123456789"


class Reply(NamedTuple):
    body: object
    status: int = 200
    headers: tuple = ()


class Received(NamedTuple):
    path: str
    headers: dict
    body: dict
    port: int


def said(verdict, reason="Because."):
    return json.dumps({"reason": reason, "verdict": verdict})


def openai(text, finish_reason="stop", **message):
    message = {"role": "assistant", "content": text, "refusal": None} | message
    return Reply({"choices": [{"index": 0, "finish_reason": finish_reason, "message": message}]})


def anthropic(text, stop_reason="end_turn"):
    thinking = {"type": "thinking", "thinking": said("allow"), "signature": "x"}
    content = [thinking, {"type": "text", "text": text}]
    return Reply({"type": "message", "content": content, "stop_reason": stop_reason})


def error(status, message, headers=(), **more):
    return Reply({"type": "error", "error": {"message": message, **more}}, status, headers)


class ModelServer(LoopbackServer):
    """Gives `replies` in turn, and the last one from then on. A reply may be a function."""

    def __init__(self):
        super().__init__(_Handler)
        self.replies, self.received = [openai(said("allow"))], []
        self.models = []
        # Replies wait while this is clear.
        self.answering = threading.Event()
        self.answering.set()

    def settings(self, provider="openai"):
        return {"judge.provider": provider, "judge.base_url": self.url, "judge.model": "m"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(Reply({"data": [{"id": model} for model in self.server.models]}))

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.received.append(Received(self.path, headers, body, self.client_address[1]))
        server.answering.wait()
        reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        if (reply := reply(body) if callable(reply) else reply) is None:
            self.close_connection = True
            return
        self._send(reply)

    def _send(self, reply):
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(OSError):
            self.send_response(reply.status)
            for header in (("content-length", len(data)), *reply.headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def model_server():
    with serving(ModelServer()) as server:
        try:
            yield server
        finally:
            server.answering.set()


def settings_with(values=None, **selection):
    assignments = tuple(f"{key}={json.dumps(value)}" for key, value in (values or {}).items())
    return load_settings(Selection(os.getcwd(), assignments=assignments, **selection))


@contextmanager
def judging():
    """Yields a function that makes judges, which are closed at the end."""
    made = []

    def make(values=None, **selection):
        made.append(Judge(settings_with(values, **selection)))
        return made[-1]

    try:
        yield make
    finally:
        for judge in made:
            judge.close()
