"""Gives package managers and shells a private folder for each project, in place of the host's."""

import os

from enclave_tui.base import data, locations
from enclave_tui.base.paths import is_within
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.settings.settings import Settings


def cache_needs(settings: Settings) -> Needs:
    needs = Needs("this project's package caches")
    folder = locations.project_cache(settings.workspace)
    needs.writable[folder] = "folder"
    lists = data.load("builtin/environment")
    needs.variables = {"XDG_CACHE_HOME": folder, **lists["fixed"]}
    for line in lists["caches"].split():
        name, _, place = line.partition("=")
        needs.variables[name] = f"{folder}/{place}"
    if " " not in folder:
        # Maven splits this at spaces, whatever the quotes.
        needs.variables["MAVEN_OPTS"] = f"-Dmaven.repo.local={folder}/maven/repository"
    if not any(entry.endswith(".npmrc") for entry in settings["filesystem.allow_read"]):
        needs.variables["npm_config_userconfig"] = f"{folder}/npmrc"
    if not os.path.isdir(_first("$UV_PYTHON_INSTALL_DIR", "$XDG_DATA_HOME/uv/python")):
        needs.variables["UV_PYTHON_INSTALL_DIR"] = f"{folder}/uv-python"

    # Cargo keeps its config beside its registry. It also reads a .cargo above the workspace, and
    # would repeat every list in a file that it met twice.
    cargo = _first("$CARGO_HOME", "~/.cargo")
    if not (cargo.endswith("/.cargo") and is_within(settings.workspace, os.path.dirname(cargo))):
        for name in ("config", "config.toml"):
            needs.stand_ins[f"{folder}/cargo/{name}"] = f"{cargo}/{name}"
    return needs


def _first(*templates: str) -> str:
    return next(path for template in templates for path in expand(template))
