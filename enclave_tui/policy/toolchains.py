"""Finds the toolchains on the host's PATH, and says what a sandbox needs to run them."""

import os
import sys
from collections.abc import Sequence

from enclave_tui.base import data, locations
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.paths import is_within
from enclave_tui.policy.agents import started_program
from enclave_tui.policy.applications import application_folders
from enclave_tui.policy.home.host_caches import add_host_caches
from enclave_tui.policy.home.places import private_places
from enclave_tui.policy.home.pnpm import pnpm_needs
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.policy.resolver import plain_starts
from enclave_tui.policy.shells import shell_needs
from enclave_tui.settings import globs
from enclave_tui.settings.settings import Settings


class Toolchain(NamedTuple):
    id: str
    # As it was found on PATH.
    program: str
    # The real paths that are shown for it when they lie in a hidden folder.
    roots: tuple[str, ...]
    enabled: bool


def discover(settings: Settings) -> list[Toolchain]:
    """Returns the toolchains that are installed, whether or not the settings include them."""
    from enclave_tui.policy.installs import Installs, known_toolchains

    installs, toolchains = Installs(settings), []
    for id in known_toolchains():
        needs = Needs(id)
        if found := installs.show_toolchain(needs, id):
            toolchains.append(Toolchain(id, found[0], tuple(needs.shown), _enabled(settings, id)))
    return toolchains


def extra_paths(settings: Settings) -> list[tuple[str, bool]]:
    """Returns each of toolchains.extra_paths, and whether there is anything to show."""
    return [(path, _exists(path)) for path in _absolute(settings, "toolchains.extra_paths")]


def toolchain_needs(
    settings: Settings,
    command: Sequence[str],
    agents: Sequence[str],
    granted: Sequence[str],
    system: str,
) -> list[Needs]:
    needs = [_cache_needs(settings), shell_needs(settings, command), pnpm_needs(settings, system)]
    hidden = _hidden_folders(settings, command) + application_folders(settings, system)
    if not hidden:
        return needs
    from enclave_tui.policy.installs import Installs, known_toolchains, toolchain_of

    installs = Installs(settings, hidden, granted)
    for id in known_toolchains():
        if _enabled(settings, id):
            needs.append(Needs(f"the {id} toolchain"))
            installs.show_toolchain(needs[-1], id)
    if settings["toolchains.mode"] == "auto" and not settings["toolchains.include"]:
        needs.append(Needs("developer tools on your PATH"))
        for name in data.load("builtin/toolchains")["tools"]:
            installs.show_tool(needs[-1], name)
    for name in dict.fromkeys((*command[:1], started_program(command), *agents)):
        if not (id := toolchain_of(name)) or _enabled(settings, id):
            needs.append(Needs("the command's own program"))
            installs.show_command(needs[-1], name)
    return needs


def _cache_needs(settings: Settings) -> Needs:
    """Gives package managers and shells a folder for each project, in place of the host's."""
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
    needs.variables["npm_config_userconfig"] = f"{folder}/npmrc"
    if not os.path.isdir(_first("$UV_PYTHON_INSTALL_DIR", "$XDG_DATA_HOME/uv/python")):
        needs.variables["UV_PYTHON_INSTALL_DIR"] = f"{folder}/uv-python"

    # Cargo keeps its config beside its registry. It also reads a .cargo above the workspace, and
    # would repeat every list in a file that it met twice.
    cargo = _first("$CARGO_HOME", "~/.cargo")
    if not (cargo.endswith("/.cargo") and is_within(settings.workspace, os.path.dirname(cargo))):
        for name in ("config", "config.toml"):
            needs.private_links[f"{folder}/cargo/{name}"] = f"{cargo}/{name}"
    add_host_caches(needs, settings.workspace)
    return needs


def _first(*templates: str) -> str:
    return next(path for template in templates for path in expand(template))


def _enabled(settings: Settings, id: str) -> bool:
    include = settings["toolchains.include"]
    return id in include if include else bool(settings["toolchains.mode"] == "auto")


def _hidden_folders(settings: Settings, command: Sequence[str]) -> list[str]:
    """Returns the hidden folders that are broad enough to hold toolchains."""
    denied = plain_starts(settings, "filesystem.deny_read", with_globs=False)
    folders = [path for path in denied if is_within(settings.workspace, path)]
    if settings["filesystem.home"] == "hidden":
        folders += [locations.home(), *private_places()]
    # A Linux sandbox has these of its own. fnm, for one, puts a folder in /run on PATH.
    starts = [*os.environ.get("PATH", "").split(":"), *command[:1]]
    handled = (settings.workspace, locations.home(), sys.prefix)
    for private in ("/tmp", "/var/tmp", "/run"):
        inside = (path for path in starts if is_within(path, private))
        if any(not any(is_within(path, each) for each in handled) for path in inside):
            folders.append(private)
    return folders


def _absolute(settings: Settings, key: str) -> list[str]:
    paths = (os.path.join(settings.workspace, os.path.expanduser(path)) for path in settings[key])
    return [os.path.normpath(path) for path in paths]


def _exists(path: str) -> bool:
    base, pattern = globs.split_glob(path)
    return os.path.exists(path) or bool(pattern and globs.Finder().matches(base, pattern))
