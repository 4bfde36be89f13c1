"""Words that several parts of the panel use."""

import os
from collections.abc import Sequence

from enclave_tui.base.text import visible


def run_name(command: Sequence[str]) -> str:
    return visible(os.path.basename(command[0])[:40]) if command else ""
