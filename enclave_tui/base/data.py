"""Reads the TOML that ships in `presets/`, and the agents that the user has added."""

import os
from _frozen_importlib_external import SourceFileLoader  # importlib would load warnings
from functools import cache
from types import CodeType

from enclave_tui import presets
from enclave_tui.base import locations
from enclave_tui.base.fast_imports import Any

FOLDER = os.path.dirname(presets.__file__)
_AGENT_DEFAULTS = {"package": "", "domains": [], "addresses": "", "passed": ""}


class _TomlLoader(SourceFileLoader):
    """Makes Python cache a TOML file as bytecode, so that a launch needs no TOML parser."""

    def source_to_code(self, data: bytes, path: str) -> CodeType:  # type: ignore[override]
        import tomllib

        return compile(repr(tomllib.loads(data.decode())), path, "eval")


@cache
def load(name: str) -> dict[str, Any]:
    code = _TomlLoader(name, os.path.join(FOLDER, f"{name}.toml")).get_code(name)
    return dict(eval(code or ""))


def names_in(folder: str) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(name[:-5] for name in names if name.endswith(".toml") and name[0] != ".")


def words(value: str | list[str]) -> list[str]:
    """Returns the entries of a list, which an agent's file may give as one string."""
    return value.split() if isinstance(value, str) else value


@cache
def built_in_agents() -> dict[str, dict[str, Any]]:
    names = names_in(os.path.join(FOLDER, "agents"))
    return {name: _AGENT_DEFAULTS | load(f"agents/{name}") for name in names}


def agents() -> dict[str, dict[str, Any]]:
    folder = locations.user_agents_folder()
    try:
        version = os.stat(folder).st_mtime_ns
    except OSError:
        return built_in_agents()
    return _with_users_agents(folder, version)


@cache
def _with_users_agents(folder: str, _version: int) -> dict[str, dict[str, Any]]:
    from enclave_tui.base.agent_files import read_agent

    known = dict(built_in_agents())
    for name in names_in(folder) if os.access(folder, os.R_OK) else ():
        known[name] = _AGENT_DEFAULTS | read_agent(
            f"{folder}/{name}.toml", name, known.get(name, {})
        )
    return known
