"""Reads the TOML that ships in `presets/`."""

import os
from _frozen_importlib_external import SourceFileLoader  # importlib would load warnings
from functools import cache
from types import CodeType

from enclave_tui import presets
from enclave_tui.base.fast_imports import Any

FOLDER = os.path.dirname(presets.__file__)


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


@cache
def agents() -> dict[str, dict[str, Any]]:
    return {name: load(f"agents/{name}") for name in names_in(os.path.join(FOLDER, "agents"))}
