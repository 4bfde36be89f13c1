"""Reloads the session when a file that settings come from changes."""

import asyncio
import os
from contextlib import closing, suppress

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.locations import user_presets_folder
from enclave_tui.base.paths import lineage, resolve
from enclave_tui.panel.shared.session import Session
from enclave_tui.process.waiting import until_set
from enclave_tui.sandbox.folder_watch import FolderWatch, is_local
from enclave_tui.settings import presets, trust
from enclave_tui.settings.scopes import Selection, read_layers, scope_files
from enclave_tui.settings.settings import Settings

# Only for what sends no event: a network file system, or no inotify watch left.
RECHECK_SECONDS = 1.0
# A save may take a few steps.
_SETTLE_SECONDS = 0.1


async def watch_settings(session: Session) -> None:
    """Reload the session after each change, until this is cancelled."""
    seen = None
    with closing(FolderWatch()) as watch:
        while True:
            selection = session.selection
            paths = _sources(selection)
            if (state := _state(paths)) != seen:
                seen = state
                session.reload()
            while True:
                session.reloaded.clear()
                is_watched = _watch(watch, paths)
                if session.selection != selection or _state(paths) != state:
                    break
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if is_watched else RECHECK_SECONDS):
                        await until_set(session.reloaded, *watch.descriptors)
                await asyncio.sleep(_SETTLE_SECONDS)


def _sources(selection: Selection) -> list[str]:
    own = [name for name in presets.preset_names() if name not in presets.BUILT_IN]
    paths = [
        *scope_files(selection).values(),
        user_presets_folder(),
        *map(presets.user_preset_path, [*own, *presets.BUILT_IN]),
        trust.record_path(selection.workspace),
        trust.judge_prompt_path(selection.workspace),
    ]
    try:
        # Not from the session, whose settings leave out a profile that is missing or untrusted.
        profile = Settings(selection.workspace, read_layers(selection))["sandbox_profile_file"]
    except EnclaveError:
        profile = ""
    return [*paths, profile] if profile else paths


def _state(paths: list[str]) -> list[object]:
    return [(path, _stamp(path)) for path in paths]


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _folders(paths: list[str]) -> set[str]:
    """Return the nearest existing folder above each file and link: a save may replace either."""
    places = [user_presets_folder() + "/any"]
    for path in paths:
        real, links = resolve(path)
        places += [real, *links]
    parents = {os.path.dirname(place) for place in places}
    return {next(filter(os.path.isdir, lineage(parent))) for parent in parents}


def _watch(watch: FolderWatch, paths: list[str]) -> bool:
    """Return whether every change to these files will raise an event."""
    try:
        places = {*_folders(paths), *filter(os.path.isfile, paths)}
        return watch.start(places) and all(map(is_local, places))
    except OSError:
        return False
