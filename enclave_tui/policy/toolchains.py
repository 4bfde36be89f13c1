"""Finds the toolchains on the host's PATH, and says what a sandbox needs to run them."""

import os
import sys
from collections.abc import Sequence

from enclave_tui.base import locations
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.paths import is_within
from enclave_tui.policy.agents import started_program
from enclave_tui.policy.caches import cache_needs
from enclave_tui.policy.needs import Needs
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
    """The toolchains that are installed, whether or not the settings include them."""
    from enclave_tui.policy.installs import Installs, known_toolchains

    installs, toolchains = Installs(settings), []
    for id in known_toolchains():
        needs = Needs(id)
        if found := installs.show_toolchain(needs, id):
            toolchains.append(Toolchain(id, found[0], tuple(needs.shown), _enabled(settings, id)))
    return toolchains


def extra_paths(settings: Settings) -> list[tuple[str, bool]]:
    """Each of toolchains.extra_paths, and whether there is anything to show."""
    return [(path, _exists(path)) for path in _absolute(settings, "toolchains.extra_paths")]


def toolchain_needs(
    settings: Settings, command: Sequence[str], agents: Sequence[str], granted: Sequence[str]
) -> list[Needs]:
    needs = [cache_needs(settings)]
    hidden = _hidden_folders(settings, command)
    if not hidden:
        return needs
    from enclave_tui.policy.installs import Installs, known_toolchains, toolchain_of

    installs = Installs(settings, hidden, granted)
    for id in known_toolchains():
        if _enabled(settings, id):
            needs.append(Needs(f"the {id} toolchain"))
            installs.show_toolchain(needs[-1], id)
    for name in dict.fromkeys((*command[:1], started_program(command), *agents)):
        if not (id := toolchain_of(name)) or _enabled(settings, id):
            needs.append(Needs("the command's own program"))
            installs.show_command(needs[-1], name)
    return needs


def _enabled(settings: Settings, id: str) -> bool:
    include = settings["toolchains.include"]
    return id in include if include else bool(settings["toolchains.mode"] == "auto")


def _hidden_folders(settings: Settings, command: Sequence[str]) -> list[str]:
    """The broad strokes that would take toolchains with them."""
    denied = map(os.path.realpath, _absolute(settings, "filesystem.deny_read"))
    folders = [path for path in denied if is_within(settings.workspace, path)]
    if settings["filesystem.home"] == "hidden":
        folders.append(locations.home())
    # Linux has its own of these. fnm, for one, puts a folder in /run on PATH.
    starts = [*os.environ.get("PATH", "").split(":"), *command[:1]]
    handled = (settings.workspace, locations.home(), sys.prefix)
    for private in ("/tmp", "/run"):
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
