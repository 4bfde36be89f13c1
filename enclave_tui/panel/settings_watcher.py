"""Reloads the session when a file that settings come from changes."""

import asyncio
import os
import threading
from collections.abc import Callable
from functools import partial

import watchfiles

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.locations import user_presets_folder
from enclave_tui.base.paths import lineage, resolve
from enclave_tui.panel.shared.session import Session
from enclave_tui.settings import presets, trust
from enclave_tui.settings.scopes import Selection, read_layers, scope_files
from enclave_tui.settings.settings import Settings

# Catches what sends no event: another workspace, a network file system, no inotify watch left.
RECHECK_SECONDS = 1.0


async def watch_settings(session: Session) -> None:
    """Reload the session after each change, until this is cancelled."""

    def is_stale(selection: Selection, paths: list[str], state: object) -> bool:
        return session.selection != selection or _state(paths) != state

    seen = None
    while True:
        selection = session.selection
        paths = _sources(selection)
        if (state := _state(paths)) != seen:
            seen = state
            session.reload()
        stop = threading.Event()
        try:
            await asyncio.to_thread(_wait, paths, partial(is_stale, selection, paths, state), stop)
        finally:
            stop.set()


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


def _wait(paths: list[str], is_stale: Callable[[], bool], stop: threading.Event) -> None:
    """Returns when something has changed, or when other folders need watching."""
    folders = _folders(paths)
    try:
        for _ in watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            debounce=200,
            rust_timeout=int(RECHECK_SECONDS * 1000),
            yield_on_timeout=True,
            stop_event=stop,
            ignore_permission_denied=True,
        ):
            if is_stale() or _folders(paths) != folders:
                return
    except (OSError, RuntimeError, UnicodeError):
        stop.wait(RECHECK_SECONDS)
