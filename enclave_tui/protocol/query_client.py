"""Puts a question to the run that this process is in."""

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.json_text import json_text
from enclave_tui.protocol.unboxexec_client import exchange


def ask_run(**query: object) -> dict[str, Any]:
    """Returns the run's reply. Raises EnclaveError when it refuses, or can't be reached."""
    try:
        reply = exchange(json_text(query))
    except OSError as error:
        raise EnclaveError(error.strerror) from None
    if reply.get("error"):
        raise EnclaveError(reply["error"])
    return reply
