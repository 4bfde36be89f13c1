"""Reads unboxexec's wire format from a peer that may be slow, confused or hostile."""

import asyncio
import json
import socket
from typing import Any, NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import MAX_PATH
from enclave_tui.settings.validate import MAX_SECONDS

MAX_REQUEST_BYTES = 1 << 20
SENDING_SECONDS = 10
DEFAULT_TIMEOUT = 60


class BadRequest(EnclaveError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"bad request: {problem}")


class ExecRequest(NamedTuple):
    argv: list[str]
    dir: str
    env: dict[str, str]
    timeout: float


async def read_object(connection: socket.socket) -> dict[str, Any]:
    """Reads a request up to the end of its JSON, as upstream's daemon needs no newline."""
    loop, data = asyncio.get_running_loop(), b""
    try:
        async with asyncio.timeout(SENDING_SECONDS):
            while more := await loop.sock_recv(connection, MAX_REQUEST_BYTES):
                data += more
                if len(data) > MAX_REQUEST_BYTES:
                    raise BadRequest("it is larger than the limit of 1 MiB. Send data on stdin.")
                if (message := _parse(data)) is not None:
                    return message
                # Parsing again for every byte that trickles in would starve the other requests.
                await asyncio.sleep(0.001 + len(data) / 1e7)
    except TimeoutError:
        raise BadRequest(f"it was still incomplete after {SENDING_SECONDS} seconds.") from None
    raise BadRequest("the connection ended before the JSON object did.")


def _parse(data: bytes) -> dict[str, Any] | None:
    text = data.decode(errors="surrogateescape").lstrip()
    if text[:1] not in ("", "{"):
        raise BadRequest("it must be a JSON object.")
    try:
        return dict(json.JSONDecoder().raw_decode(text)[0])
    except json.JSONDecodeError as error:
        # At worst it stops inside `false` or a \\uXXXX escape.
        rest = text[error.pos :]
        cut_short = len(rest) <= 6 and "\n" not in rest and "}" not in rest
        if cut_short or error.msg.startswith("Unterminated string"):
            return None
        raise BadRequest(f"it is not valid JSON: {error}.") from None
    except (RecursionError, ValueError):
        raise BadRequest("it nests too deeply, or holds too long a number.") from None


def exec_request(message: dict[str, Any]) -> ExecRequest:
    def field(name: str, default: Any, expected: str) -> Any:
        value = message.get(name)
        if value is not None and type(value) is not type(default):
            raise BadRequest(f"{name} must be {expected}.")
        return value or default

    argv = [field("command", "", "a string"), *field("args", [], "a list of strings")]
    folder, env = field("dir", "", "a string"), field("env", {}, "an object of strings")
    if not argv[0]:
        raise BadRequest("command is required.")
    check_strings([*argv, folder, *env, *env.values()])
    if not all(name and "=" not in name for name in env):
        raise BadRequest("a name in env is empty or holds =.")
    timeout = message.get("timeout") or 0
    if type(timeout) not in (int, float) or not timeout <= MAX_SECONDS:
        raise BadRequest(f"timeout must be a number of seconds, up to {MAX_SECONDS}.")
    return ExecRequest(argv, folder, env, timeout if timeout > 0 else DEFAULT_TIMEOUT)


def check_path_length(path: str) -> None:
    if len(path) >= MAX_PATH:
        raise BadRequest(f"a path holds fewer than {MAX_PATH} characters.")


def check_strings(values: list[Any]) -> None:
    try:
        valid = b"\0" not in "".join(values).encode(errors="surrogateescape")
    except (TypeError, UnicodeEncodeError):
        valid = False
    if not valid:
        raise BadRequest("arguments, variables and paths must be strings without NUL characters.")
