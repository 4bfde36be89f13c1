"""Asks for a yes on the terminal."""

import os
import sys
import termios

from enclave_tui.base.errors import EnclaveError


def confirm(question: str, purpose: str) -> bool:
    """Asks the question. Without a terminal, it fails with "PURPOSE, add --yes"."""
    sys.stdout.flush()
    if not (os.isatty(0) and os.isatty(1)):
        raise EnclaveError(f"There is no terminal to ask on. {purpose}, add --yes.")
    # What was typed before the question appeared is no answer to it.
    termios.tcflush(0, termios.TCIFLUSH)
    print(f"{question} [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
