"""The browser that a sandbox is given: a script that asks the run to open a link."""

import os
import sys

from enclave_tui.base.errors import EnclaveError
from enclave_tui.protocol.query_client import ask_run


def main() -> int:
    try:
        if len(sys.argv) != 2:
            raise EnclaveError("in a sandbox this takes one http or https link, and nothing else.")
        status, words = 0, ask_run(query="ports.open", url=sys.argv[1]).get("advice")
    except EnclaveError as error:
        status, words = 1, str(error)
    except KeyboardInterrupt:
        return 130
    if words:
        os.write(2, f"enclave: {words}\n".encode(errors="replace"))
    return status
