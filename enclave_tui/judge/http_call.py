"""One question to a model's server, with its retries. It blocks, so it runs in the helper."""

import json
import os
import time
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx
from socksio import SOCKSError

from enclave_tui.base.errors import EnclaveError
from enclave_tui.judge import providers
from enclave_tui.judge.helper import IDLE_SECONDS, MAX_REPLY_BYTES, TOO_LONG
from enclave_tui.judge.setup import Setup
from enclave_tui.settings.domains import BadHost, DomainEntry, normal_host
from enclave_tui.settings.upstream import Upstream, Upstreams

_PAUSES = (0.5, 1.0)
_FIXES = {
    403: "Check what the key may use.",
    404: "Check judge.model and judge.base_url.",
    429: "Its rate or spending limit is reached.",
}
# Ollama's smallest default. What it keeps of a longer prompt fills much of that.
_CONTEXT_TOKENS = 4096
_FULL_TOKENS = 1000
_ASK_FOR_RECEIPT = "To show that you have read this line, start your reason with"


def ask_server(setup: Setup, instructions: str, request: str, seconds: float) -> str:
    """Returns the model's reply. The run enforces `seconds`; here it only limits retries."""
    deadline = time.monotonic() + seconds
    if receipt := _receipt_for(setup, instructions, request):
        instructions = f"{_ASK_FOR_RECEIPT} {receipt}\n{instructions}"
    body = providers.request_body(setup, instructions, request)
    pauses, upstream = list(_PAUSES), _upstream_for(setup)
    while True:
        try:
            response, reply = _post(setup, upstream, body)
        except (httpx.HTTPError, httpx.InvalidURL, SOCKSError) as error:
            # A connection that was kept open may have been dropped meanwhile.
            if pauses and isinstance(error, httpx.ReadError | httpx.RemoteProtocolError):
                pauses.pop(0)
                continue
            way = f", through the host's {upstream.variable}" if upstream else ""
            raise EnclaveError(f"Can't reach the judge, {setup.name}{way}: {error}.") from None
        status = response.status_code
        if status == 200 and (inner := providers.error_inside(reply)):
            reply, status = inner, providers.error_status(inner) or status
        elif status == 200:
            return _without_receipt(receipt, providers.reply_text(setup.provider, reply), reply)
        said = providers.error_text(reply)
        optional = providers.OPTIONAL_FIELDS[setup.provider]
        unknown = [name for name in optional if name in body and name in said]
        if status in (400, 422) and unknown:
            del body[unknown[0]]
            continue
        if not (pauses and _may_retry(status, response, reply)):
            raise _error(setup, status, said)
        pause = max(pauses.pop(0), _retry_after(response))
        if time.monotonic() + pause >= deadline:
            raise _error(setup, status, said)
        time.sleep(pause)


def _upstream_for(setup: Setup) -> Upstream | None:
    if setup.is_local:
        # The user's proxy can't reach this machine's loopback.
        return None
    url = urlsplit(setup.url)
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        return Upstreams(os.environ).choose(normal_host(url.hostname or ""), port, url.scheme)
    except (BadHost, EnclaveError) as error:
        raise EnclaveError(f"Can't reach the judge, {setup.name}: {error}") from None


@cache
def _client(upstream: Upstream | None) -> httpx.Client:
    """Returns a client that follows no redirect, which could lead the key elsewhere."""
    proxy = None
    if upstream:
        login = upstream.user.decode(errors="replace"), upstream.password.decode(errors="replace")
        url = f"{upstream.scheme}://{DomainEntry(upstream.host, upstream.port)}"
        proxy = httpx.Proxy(url, auth=login if any(login) else None)
    limits = httpx.Limits(keepalive_expiry=IDLE_SECONDS)
    # Given a transport, httpx leaves the proxy variables alone, but still reads SSL_CERT_FILE.
    return httpx.Client(timeout=None, transport=httpx.HTTPTransport(proxy=proxy, limits=limits))


def _post(
    setup: Setup, upstream: Upstream | None, body: dict[str, Any]
) -> tuple[httpx.Response, object]:
    client = _client(upstream)
    with client.stream("POST", setup.url, headers=providers.headers(setup), json=body) as response:
        content = bytearray()
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                raise EnclaveError(TOO_LONG)
    try:
        return response, json.loads(content)
    except (ValueError, RecursionError):
        return response, None


def _may_retry(status: int, response: httpx.Response, reply: object) -> bool:
    """Tells whether the same request could succeed in a moment."""
    match reply:
        case {"error": {"code": "insufficient_quota"}}:
            return False
    temporary = status in (408, 409, 429) or status >= 500
    return temporary and response.headers.get("x-should-retry") != "false"


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("retry-after", "0")
    try:
        return float(value)
    except ValueError:
        try:
            return parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return 0


def _error(setup: Setup, status: int, said: str) -> EnclaveError:
    if status == 401:
        # Without the server's words, which may quote a part of the key.
        fix = f"Check {setup.key_variable}" if setup.key else "Set judge.api_key_env"
        return EnclaveError(f"The judge, {setup.name}, wants a valid key (HTTP 401). {fix}.")
    answer = "with an error" if status == 200 else f"HTTP {status}"
    words = (f"The judge, {setup.name}, answered {answer}.", _FIXES.get(status))
    return EnclaveError(" ".join(filter(None, (*words, said and f"It said: {said}"))))


def _receipt_for(setup: Setup, instructions: str, request: str) -> str:
    """Returns a random word for the model to repeat, or "" if the prompt can't overflow.

    Ollama silently drops the start of a prompt that overflows its context, and with it the policy.
    """
    # A command may take a token for each character.
    may_overflow = len(instructions.encode()) // 3 + len(request) > _CONTEXT_TOKENS
    return f"R{os.urandom(4).hex()}" if setup.provider == "openai" and may_overflow else ""


def _without_receipt(receipt: str, text: str, reply: object) -> str:
    match reply:
        case {"usage": {"prompt_tokens": int(read)}} if read > _FULL_TOKENS and receipt not in text:
            raise EnclaveError(
                "The judge's model may not have read all of this long command. "
                "Give it a larger context."
            )
    return text.replace(receipt, "")
