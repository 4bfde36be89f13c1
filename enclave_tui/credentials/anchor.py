"""The root of a run's authority. Its key is never in a file.

Importing `cryptography` takes half as long as a launch, so a helper makes the root meanwhile.
"""

import os
from collections.abc import Sequence
from functools import cache

from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.process.channel import receive, send
from enclave_tui.process.forks import fork_quiet_helper

# What OpenSSL calls our root in a folder of roots: `openssl x509 -hash`.
FILE_NAME = "adf628c8.0"


class Anchor(NamedTuple):
    pem: bytes
    key_pem: bytes


@cache
def start_anchor() -> int:
    """Starts the helper that makes this run's root, once. Returns its channel."""

    def main(channel: int) -> None:
        from enclave_tui.credentials.root_certificate import new_root

        send(channel, *new_root())

    return fork_quiet_helper(main)


def start_anchor_if_likely(words: Sequence[str]) -> None:
    """Starts the helper if the words name an agent and a key is set. A wrong guess costs time."""
    if any(os.path.basename(word) in data.built_in_agents() for word in words):
        keys = " ".join(each["keys"] for each in data.load("builtin/keys")["providers"])
        if any(map(os.environ.get, keys.split())):
            start_anchor()


@cache
def run_anchor() -> Anchor:
    """Returns this run's root. A run is one process, so there is one for each run."""
    made = receive(channel := start_anchor())
    os.close(channel)
    start_anchor.cache_clear()
    if not made:
        raise EnclaveError(
            "The proxy's certificate authority couldn't be made.\n"
            "Fix: install enclave-tui again, since its `cryptography` package may be broken"
        )
    return Anchor(*made)
