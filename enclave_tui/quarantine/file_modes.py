"""Keeps file modes on in a repository whose config is a link to the run's copy.

`git init` tries chmod on the config, sees no change in a link, and turns file modes off. The
watcher takes that back, but too late for a `git add` that follows at once.
"""

import os
from contextlib import suppress

from enclave_tui.policy.git_config import include_option
from enclave_tui.quarantine.entries import Content
from enclave_tui.quarantine.stand_ins import StandIn

_ON = (b"filemode=true", b"filemode=yes", b"filemode=on", b"filemode=1")
# With these, another file may have the last word.
_ELSEWHERE = (b"[include", b"worktreeconfig")


def pin_file_modes(stand_ins: list[StandIn]) -> list[str]:
    """Returns the git options that keep file modes on wherever the host has them on."""
    options = []
    for real, copy, files in stand_ins:
        if real.endswith("/.git/config") and _has_file_modes(files[""]):
            with suppress(OSError):
                with open(_pin_of(copy), "x") as file:
                    file.write("[core]\n\tfileMode = true\n")
                options.append(include_option(os.path.dirname(real), _pin_of(copy)))
    return options


def unpin_if_off(copy: str, host: Content) -> None:
    """Lets the host's edit win. Git skips an included file that is missing."""
    if not _has_file_modes(host):
        with suppress(OSError):
            os.unlink(_pin_of(copy))


def _pin_of(copy: str) -> str:
    return f"{copy}.modes"


def _has_file_modes(config: Content) -> bool:
    """Tells whether file modes are surely on. Parsing would cost every launch an import."""
    lines = config.data.lower().translate(None, b" \t").splitlines()
    stated = [line for line in lines if b"filemode" in line]
    is_alone = not any(line.startswith(_ELSEWHERE) for line in lines)
    return is_alone and all(line in _ON for line in stated)
