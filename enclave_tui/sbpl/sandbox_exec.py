"""Asks a Mac's own compiler about a profile."""

import os
import re
from collections.abc import Mapping

from enclave_tui.sbpl.model import Finding

SANDBOX_EXEC = "/usr/bin/sandbox-exec"
_TIMEOUT = 10
_COMPILE_ERROR = 65
_POSITION = re.compile(r" at <input string>, line (\d{1,9}), column (\d{1,9})")


def compile_on_mac(
    text: str, params: Mapping[str, str] | None = None, *, executable: str = SANDBOX_EXEC
) -> list[Finding]:
    """Returns what sandbox-exec refuses in the profile, or nothing where it isn't installed."""
    if not os.path.exists(executable):
        return []
    import subprocess

    definitions = [
        part for name, value in (params or {}).items() for part in ("-D", f"{name}={value}")
    ]
    try:
        result = subprocess.run(
            [executable, "-p", text.removeprefix("\ufeff"), *definitions, "--", "/usr/bin/true"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return [_unchecked(f"it took over {_TIMEOUT} seconds")]
    except OSError as error:
        return [_unchecked(error.strerror or "it didn't start")]
    except ValueError:
        return [_unchecked("the profile holds a NUL character; remove it")]

    said = result.stderr.strip().partition("\n")[0].removeprefix("sandbox-exec: ")[:500]
    if result.returncode != _COMPILE_ERROR:
        # A profile that compiles may well forbid running /usr/bin/true.
        compiled = result.returncode == 0 or said.startswith(("execvp", "sandbox_apply"))
        return [] if compiled else [_unchecked(said or f"it ended with status {result.returncode}")]
    position = _POSITION.search(said)
    line, column = (int(position[1]), int(position[2])) if position else (1, 1)
    message = f"sandbox-exec: {_POSITION.sub('', said) or 'the profile does not compile'}"
    return [Finding(line, column, "error", "sandbox-exec", message)]


def _unchecked(why: str) -> Finding:
    message = f"sandbox-exec couldn't check the profile: {why}"
    return Finding(1, 1, "warning", "sandbox-exec", message)
