"""Remembers, outside the workspace, what its files said when the user trusted them."""

import os

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.base.files import damaged, read_store, remove_if_present, write_store
from enclave_tui.base.text import visible
from enclave_tui.settings.table import TABLE

# A file's name, relative to the workspace → its values (TOML) or its text without comments.
Contents = dict[str, Any]

JUDGE_PROMPT = ".enclave/guard-judge.md"


class UntrustedFile(NamedTuple):
    name: str
    content: Any
    # What it said when it was last trusted; None if it never was.
    trusted: Any


class Untrusted(EnclaveError):
    def __init__(self, workspace: str, files: list[UntrustedFile]) -> None:
        states = (f"{visible(file.name)} {_state(file)}" for file in files)
        super().__init__(
            f"In this workspace, {' and '.join(states)}. Review it with `enclave trust`, "
            "or pass --ignore-untrusted to go on without it."
        )
        self.workspace = workspace
        self.files = files


def _state(file: UntrustedFile) -> str:
    if file.trusted is None:
        return "is not trusted yet"
    return "has changed" if file.content else "has changed: its restrictions are gone"


def judge_prompt_path(workspace: str) -> str:
    return os.path.join(locations.project_of(workspace), JUDGE_PROMPT)


def record_path(workspace: str) -> str:
    return os.path.join(locations.project_state(locations.project_of(workspace)), "trust.json")


def trusted_contents(workspace: str) -> Contents:
    path = record_path(workspace)
    shape = {"workspace": str, "files": dict[str, dict[str, object] | str]}
    files = (read_store(path, shape) or {}).get("files", {})
    if not all(_is_whole(name, content) for name, content in files.items()):
        raise damaged(path)
    return {name: _with_tuples(content) for name, content in files.items()}


def _is_whole(name: str, content: Any) -> bool:
    """Tells whether a stored file has the form that its name and the settings table call for."""
    if isinstance(content, str):
        return not (name.startswith("enclave.") and name.endswith(".toml"))
    lists = (TABLE[key] for key in content if key in TABLE and TABLE[key].kind == "list")
    return all(
        isinstance(content[each.key], list)
        and all(isinstance(entry, str) or each.item == "port" for entry in content[each.key])
        for each in lists
    )


def restricts(values: dict[str, Any]) -> bool:
    """Returns whether losing these values could loosen a run."""
    for key, setting in TABLE.items():
        value = values.get(key, setting.default)
        if value == setting.default:
            continue
        if setting.kind == "choice":
            stricter = value in setting.choices[: setting.choices.index(setting.default)]
        elif setting.kind == "list":
            stricter = not setting.loosens or key == "toolchains.include"
        elif key == "preset":
            stricter = value not in ("", "free")
        else:
            stricter = key.startswith("sandbox_profile") or key == "network.default_domains"
        if stricter:
            return True
    return False


def untrusted(workspace: str, contents: Contents) -> list[UntrustedFile]:
    known = trusted_contents(workspace) if contents else {}
    return [
        UntrustedFile(name, content, known.get(name))
        for name, content in contents.items()
        if content != known.get(name)
    ]


def grant(workspace: str, contents: Contents) -> None:
    """Trusts exactly these contents: pass what the user saw, never a fresh read."""
    files = trusted_contents(workspace) | contents
    write_store(
        record_path(workspace), {"workspace": locations.project_of(workspace), "files": files}
    )


def revoke(workspace: str) -> None:
    remove_if_present(record_path(workspace))


def _with_tuples(content: Any) -> Any:
    if not isinstance(content, dict):
        return content
    return {key: tuple(v) if isinstance(v, list) else v for key, v in content.items()}
