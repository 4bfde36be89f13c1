"""Starts the real `gh` inside a sandbox, with a placeholder for each of the host's logins."""

import os

from enclave_tui.protocol.query_client import ask_run
from enclave_tui.protocol.stand_in import reporting, run_real


def main() -> int:
    return reporting(_start)


def _start() -> int:
    reply = ask_run(query="credentials.gh")
    folder = reply["variables"]["GH_CONFIG_DIR"]
    os.makedirs(folder, exist_ok=True)
    for name, text in reply["files"].items():
        if not os.path.exists(path := f"{folder}/{name}"):
            # Another gh may be starting at the same time.
            with open(fresh := f"{path}.{os.getpid()}", "w") as file:
                file.write(text)
            os.replace(fresh, path)
    os.environ.update(reply["variables"])
    return run_real("gh", skipped=reply["launcher_folder"])
