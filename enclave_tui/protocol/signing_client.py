"""Git's gpg and ssh-keygen inside a sandbox. The run signs, and the real ones do the rest."""

import os
import sys

from enclave_tui.base.errors import EnclaveError
from enclave_tui.protocol.query_client import ask_run
from enclave_tui.protocol.stand_in import reporting, run_real


def main() -> int:
    return reporting(_sign)


def _sign() -> int:
    match sys.argv[1:]:
        case ["-Y", "sign", "-n", "git", "-f", key, *_, path]:
            # Git puts a key that its settings spell out into a file of its own.
            if ".git_signing_key_" in key:
                with open(key) as literal:
                    key = literal.read()
            if not _is_users("ssh", key):
                return run_real("ssh-keygen")
            with open(path, "rb") as file:
                signed = file.read()
            try:
                signature = _signature("ssh", key, signed)
            except EnclaveError:
                if signed.startswith(b"object ") and _leaves_tags_unsigned():
                    return 0  # It does fail for want of the signature's file.
                raise
            with open(f"{path}.sig", "w") as output:
                output.write(signature)
        case ["-Y", *_]:
            return run_real("ssh-keygen")
        case ["--status-fd=2", "-bsau", key] if _is_users("openpgp", key):
            sys.stdout.write(_signature("openpgp", key, sys.stdin.buffer.read()))
            # Git takes a signature only with this line of gpg's.
            os.write(2, b"\n[GNUPG:] SIG_CREATED \n")
        case _:
            return run_real("gpg")
    return 0


def _leaves_tags_unsigned() -> bool:
    """Tells whether git is older than 2.44, which makes a tag even if ssh-keygen fails."""
    import re
    import subprocess

    version = re.findall(rb"\d+", subprocess.run(["git", "version"], capture_output=True).stdout)
    return [int(each) for each in version[:2]] < [2, 44]


def _is_users(form: str, key: str) -> bool:
    return bool(ask_run(query="credentials.key", form=form, key=key)["known"])


def _signature(form: str, key: str, commit: bytes) -> str:
    reply = ask_run(query="credentials.sign", form=form, key=key, commit=commit.hex())
    return str(reply["signature"])
