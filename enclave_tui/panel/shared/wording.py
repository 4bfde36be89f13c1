"""Words that several parts of the panel use."""

import os
from collections.abc import Sequence

from enclave_tui.base.text import visible


def run_name(command: Sequence[str]) -> str:
    return visible(os.path.basename(command[0])[:40]) if command else ""


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
