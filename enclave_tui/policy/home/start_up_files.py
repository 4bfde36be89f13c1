"""Finds a shell's start-up files, and the variables in them that look like secrets."""

import os
import re

from enclave_tui.base import data, locations
from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.files import read_bytes, read_store, write_store
from enclave_tui.policy.home.secret_text import has_login, has_token, is_secret_name
from enclave_tui.policy.needs import expand

_MAX_FILES = 500
_VALUE = r"""("[^"\n]*"|'[^'\n]*'|[^\s;]*)"""
# The second form is fish's. A comment counts, as it can be read too.
_ASSIGNMENT = re.compile(rf"(?:(?<![\w-])(\w+)=|\bset\s+(?:-[\w-]+\s+)*(\w+)[ \t]+){_VALUE}")
_ENDINGS = (".sh", ".bash", ".zsh", ".fish")


def _listed(table: str, shell: str) -> list[str]:
    entries = data.load("builtin/home")[table].get(os.path.basename(shell), ())
    return [path for entry in entries for path in expand(entry) if os.path.exists(path)]


def start_up_files(shell: str) -> list[str]:
    """Returns what must be readable for the shell to start as it does outside."""
    own = _listed("start_up", shell)
    return own and own + _listed("add_ons", shell)


def secret_variables(shell: str) -> list[str]:
    """Names the variables that look like secrets, and any file that couldn't be searched."""
    names, files = [], []
    for path in _listed("start_up", shell):
        if os.path.isdir(path):
            inside = (f"{top}/{name}" for top, _, listed in os.walk(path) for name in listed)
            files += sorted(
                each for each in inside if os.path.dirname(each) == path or each.endswith(_ENDINGS)
            )
        else:
            files.append(path)
    if len(files) > _MAX_FILES:
        names.append(f"whatever is past the first {_MAX_FILES} files")
    for path in files[:_MAX_FILES]:
        try:
            text = (read_bytes(path) or b"").decode(errors="replace")
        except SettingsError:
            names.append(f"whatever is in {os.path.basename(path)}")
            continue
        for posix, fish, value in _ASSIGNMENT.findall(text):
            if _looks_secret(posix or fish, value.strip("\"'")):
                names.append(posix or fish)
    return list(dict.fromkeys(names))


def _looks_secret(name: str, value: str) -> bool:
    # A path, or a value that is fetched from elsewhere, puts no secret in the file.
    if not value or value[0] in "$`(/~":
        return False
    return is_secret_name(name) or has_login(value) or has_token(value[:1000])


def _store() -> str:
    return os.path.join(locations.state_folder(), "start_up_files.json")


def accepted(shell: str) -> list[str] | None:
    """Returns the secrets that the user knew of when choosing the files, or None if not chosen."""
    return _choices().get(os.path.basename(shell))


def _choices() -> dict[str, list[str] | None]:
    try:
        shape = {"shells": dict[str, list[str] | None]}
        return dict((read_store(_store(), shape) or {}).get("shells", {}))
    except EnclaveError:
        # Nothing is chosen then, and the next choice mends the file.
        return {}


def remember(shell: str, secrets: list[str] | None) -> None:
    write_store(_store(), {"shells": _choices() | {os.path.basename(shell): secrets}})


def chosen_files(shell: str) -> list[str]:
    """Returns the files to show. There are none once a secret appears that wasn't named."""
    known = accepted(shell)
    return (
        start_up_files(shell)
        if known is not None and set(secret_variables(shell)) <= set(known)
        else []
    )
