"""The shapes of Anthropic's Messages API and of OpenAI's chat completions."""

from typing import Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.judge.ruling import SCHEMA
from enclave_tui.judge.setup import DEFAULT_ANTHROPIC_MODEL, Setup

ANTHROPIC_VERSION = "2026-10-21"
# A model's thinking counts too.
MAX_TOKENS = 2048
# Not every server or model takes these, and a ruling can do without them.
OPTIONAL_FIELDS = {
    "anthropic": ("output_config",),
    "openai": ("temperature", "max_tokens", "response_format"),
}
_REFUSED = "The judge's model refused to rule on this command."
_CUT_OFF = "The judge's reply was cut off."


def headers(setup: Setup) -> dict[str, str]:
    version = {"anthropic-version": ANTHROPIC_VERSION} if setup.provider == "anthropic" else {}
    return version | ({"authorization": f"Bearer {setup.key}"} if setup.key else {})


def request_body(setup: Setup, instructions: str, request: str) -> dict[str, Any]:
    """Builds the request for a provider. It offers the model no tools."""
    turn = {"role": "user", "content": request}
    if setup.provider == "anthropic":
        output: dict[str, Any] = {"format": {"type": "json_schema", "schema": SCHEMA}}
        if setup.model == DEFAULT_ANTHROPIC_MODEL:
            # An agent is waiting. Older models refuse this field.
            output["effort"] = "low"
        return {
            "model": setup.model,
            "max_tokens": MAX_TOKENS,
            "system": instructions,
            "messages": [turn],
            "output_config": output,
        }
    body: dict[str, Any] = {
        "messages": [{"role": "system", "content": instructions}, turn],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "ruling", "strict": True, "schema": SCHEMA},
        },
    }
    if setup.model:
        body["model"] = setup.model
    if setup.url.startswith("https://api.openai.com/"):
        # Its reasoning models refuse the two fields that other servers go by.
        return body | {"max_completion_tokens": MAX_TOKENS}
    return body | {"max_tokens": MAX_TOKENS, "temperature": 0}


def reply_text(provider: str, reply: object) -> str:
    """Returns the text of a reply. Raises unless the model finished by itself."""
    text = _anthropic_text(reply) if provider == "anthropic" else _openai_text(reply)
    if text is None:
        raise EnclaveError(
            f"The judge's server didn't answer with a finished {provider} message. "
            "Check judge.provider and judge.base_url."
        )
    return text


def _anthropic_text(reply: object) -> str | None:
    match reply:
        case {"stop_reason": "refusal"}:
            raise EnclaveError(_REFUSED)
        case {"stop_reason": "max_tokens" | "model_context_window_exceeded"}:
            raise EnclaveError(_CUT_OFF)
        case {"stop_reason": "schema_enforcement_failed"}:
            return ""
        case {"stop_reason": "end_turn", "content": [*blocks]}:
            return "".join(map(_block_text, blocks))
    return None


def _block_text(block: object) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
    return ""


def _openai_text(reply: object) -> str | None:
    match reply:
        case {"choices": [{"message": {"refusal": str(refusal)}}]} if refusal:
            raise EnclaveError(_REFUSED)
        case {"choices": [{"finish_reason": "content_filter"}]}:
            raise EnclaveError(_REFUSED)
        case {"choices": [{"finish_reason": "length"}]}:
            raise EnclaveError(_CUT_OFF)
        case {"choices": [{"finish_reason": "stop", "message": {"content": str(text)}}]}:
            return text
        case {"choices": [{"finish_reason": "stop", "message": {"content": [*blocks]}}]}:
            if any(isinstance(block, dict) and block.get("refusal") for block in blocks):
                raise EnclaveError(_REFUSED)
            return "".join(map(_block_text, blocks))
    return None


def error_inside(reply: object) -> object:
    """Returns the part of a 200 reply that holds an error, if any. Gateways send 200 early."""
    match reply:
        case {"error": error} if error:
            return reply
        case {"choices": [{"error": error} as choice]} if error:
            return choice
    return None


def error_status(reply: object) -> int | None:
    match reply:
        case {"error": {"code": int(status)}} if 400 <= status < 600:
            return status
    return None


def error_text(reply: object) -> str:
    match reply:
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
            return text
        # Google's servers send a list.
        case [{"error": {"message": str(text)}}, *_]:
            return text
    return ""
