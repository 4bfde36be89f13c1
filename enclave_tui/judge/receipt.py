"""Proof that a server's model read a long prompt from its start.

Ollama silently drops the start of a prompt that overflows its context, and with it the policy and
the first part of the command. So a long prompt opens with a random word for the model to repeat.
"""

import os

from enclave_tui.base.errors import EnclaveError
from enclave_tui.judge.setup import Setup

# Ollama's smallest default. What it keeps of a longer prompt fills much of that.
_CONTEXT_TOKENS = 4096
_FULL_TOKENS = 1000


def receipt_for(setup: Setup, instructions: str, request: str) -> str:
    """Empty where nothing can be dropped. A command may take a token for each character."""
    may_overflow = len(instructions.encode()) // 3 + len(request) > _CONTEXT_TOKENS
    return f"R{os.urandom(4).hex()}" if setup.provider == "openai" and may_overflow else ""


def asking_for(receipt: str, instructions: str) -> str:
    if not receipt:
        return instructions
    return f"To show that you have read this line, start your reason with {receipt}\n{instructions}"


def without_receipt(receipt: str, text: str, reply: object) -> str:
    match reply:
        case {"usage": {"prompt_tokens": int(read)}} if read > _FULL_TOKENS and receipt not in text:
            raise EnclaveError(
                "The judge's model may not have read all of this long command. "
                "Give it a larger context."
            )
    return text.replace(receipt, "")
