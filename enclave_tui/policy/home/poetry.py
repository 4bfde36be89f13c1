"""Picks a workspace's own virtual environments from among all of Poetry's."""

import os
from binascii import b2a_base64
from hashlib import sha256

from enclave_tui.base.folder_search import listing
from enclave_tui.base.paths import lineage

# How far below the workspace a project is looked for. A deeper one makes a new environment.
_DEPTH = 2


def own_environments(names: list[str], workspace: str) -> list[str]:
    """Returns those that are named after the workspace, or a project in or around it."""
    folders, level = list(lineage(workspace)), [workspace]
    for _ in range(_DEPTH):
        level = [
            f"{folder}/{name}"
            for folder in level
            for name in listing(folder)[1]
            if name != "node_modules" and not name.startswith(".")
        ]
        folders += level
    marks = set(map(_mark, folders))
    return [name for name in names if name.rpartition("-py")[0][-8:] in marks]


def _mark(folder: str) -> str:
    """Returns the HASH in Poetry's NAME-HASH-pyVERSION."""
    text = b2a_base64(sha256(os.fsencode(folder)).digest())[:8].decode()
    return text.replace("+", "-").replace("/", "_")
