"""The browser that a sandbox is given: a script that asks the run to open a link."""

import os
import sys

from enclave_tui.base.errors import EnclaveError
from enclave_tui.protocol.query_client import ask_run


def main() -> int:
    try:
        if len(sys.argv) != 2:
            raise EnclaveError("in a sandbox this takes one http or https link, and nothing else.")
        if advice := ask_run(query="ports.open", url=sys.argv[1]).get("advice"):
            _say(advice)
    except EnclaveError as error:
        _say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _say(words: str) -> None:
    os.write(2, f"enclave: {words}\n".encode(errors="replace"))
