"""Git's credential helper inside a sandbox. It gets a placeholder from the run."""

import sys

from enclave_tui.protocol.query_client import ask_run
from enclave_tui.protocol.stand_in import reporting


def main() -> int:
    return reporting(_answer) if sys.argv[-1] == "get" else 0


def _answer() -> int:
    lines = sys.stdin.buffer.read().decode(errors="replace").split("\n")
    fields = dict(line.partition("=")[::2] for line in lines)
    host, path, user = (fields.get(name, "") for name in ("host", "path", "username"))
    if fields.get("protocol") != "https" or not path:
        return 0
    reply = ask_run(query="credentials.git", host=host, path=path, user=user)
    if refusal := reply.get("refusal"):
        print(f"enclave: {refusal}", file=sys.stderr)
        # Otherwise git would go on to ask for a password.
        print("quit=true")
    else:
        print(f"username={user or reply['placeholder']}\npassword={reply['placeholder']}")
    return 0
