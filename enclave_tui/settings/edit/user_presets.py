"""Makes, renames and deletes the user's presets. No setting is left naming a missing one."""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_store, read_text
from enclave_tui.base.paths import real_path
from enclave_tui.settings import presets
from enclave_tui.settings.edit import saving
from enclave_tui.settings.edit.draft_file import DraftFile
from enclave_tui.settings.edit.toml_edit import edited
from enclave_tui.settings.scopes import WORKSPACE_FILES, Selection, given_layers, scope_files
from enclave_tui.settings.settings import Layer, Settings
from enclave_tui.settings.table import PRESET_KEYS
from enclave_tui.settings.validate import parse_toml

_LABEL_KEYS = (*PRESET_KEYS, "sandbox.availability", "sandbox.workspace")


class Mention(NamedTuple):
    """A file that chooses a preset."""

    selection: Selection
    path: str
    text: str


def name_problem(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,39}", name):
        return "Use up to 40 letters, digits, dots and dashes, starting with a letter or digit."
    taken = {known.casefold() for known in (*presets.preset_names(), presets.CUSTOM)}
    return "That name is taken." if name.casefold() in taken else ""


def new_preset(name: str, settings: Settings) -> DraftFile:
    """Returns an unsaved copy of the chosen preset, with the effective values behind its label."""
    file = DraftFile("preset", presets.user_preset_path(name))
    chosen = settings.preset
    is_built_in = chosen.name in presets.BUILT_IN
    file.type(f'preset = "{chosen.name}"\n' if is_built_in else read_text(chosen.path) or "")
    alone = Settings(settings.workspace, [Layer("flags", "", {"preset": chosen.name})])
    file.change({key: settings[key] for key in _LABEL_KEYS if settings[key] != alone[key]})
    return file


def successor(name: str) -> str:
    """Names the preset that replaces a deleted one. It is never one that runs on the host."""
    base = DraftFile("preset", presets.user_preset_path(name)).values.get("preset", "isolated")
    return str(base) if presets.load_preset(base).values["sandbox.enabled"] else "isolated"


def mentions(selection: Selection, name: str) -> list[Mention]:
    """Finds the files that choose a preset. Raises EnclaveError if a flag or variable does."""
    for layer in given_layers(selection._replace(preset=None)):
        if layer.values.get("preset") == name:
            raise EnclaveError(f"{name} is chosen by {layer.source}. Change that first.")
    found: dict[str, Mention] = {}
    for owner, path in _settings_files(selection):
        text = read_text(path) if os.path.isfile(path) else None
        if text and name in text and parse_toml(text, path).get("preset") == name:
            found.setdefault(real_path(path), Mention(owner, path, text))
    return list(found.values())


def _settings_files(selection: Selection) -> Iterator[tuple[Selection, str]]:
    """Yields the settings files of this and every trusted workspace, and every private file."""
    for each in (selection._replace(config=None), selection):
        yield from ((each, path) for path in scope_files(each).values())
    config, state = map(glob.escape, (locations.config_folder(), locations.state_folder()))
    yield from ((selection, path) for path in glob.glob(f"{config}/projects/*.toml"))
    for path in glob.glob(f"{state}/projects/*/trust.json"):
        if workspace := (read_store(path, {"workspace": str}) or {}).get("workspace"):
            for name in WORKSPACE_FILES.values():
                yield Selection(workspace), os.path.join(workspace, name)


def rename(name: str, new_name: str, found: list[Mention]) -> None:
    """Renames a preset. Both names exist until the last file changes, so a failure is harmless."""
    if problem := name_problem(new_name):
        raise EnclaveError(problem)
    _check_writable(found)
    new_path = presets.user_preset_path(new_name)
    try:
        shutil.copy2(presets.user_preset_path(name), new_path, follow_symlinks=False)
    except OSError as error:
        raise EnclaveError(f"Can't write {new_path}: {error.strerror}.") from None
    delete(name, new_name, found)


def delete(name: str, replacement: str, found: list[Mention]) -> None:
    _check_writable(found)
    for owner, path, text in found:
        saving.save(owner, path, text, edited(text, {"preset": replacement}))
    path = presets.user_preset_path(name)
    try:
        os.unlink(path)
    except OSError as error:
        raise EnclaveError(f"Can't remove {path}: {error.strerror}.") from None


def _check_writable(found: list[Mention]) -> None:
    for owner, path, text in found:
        saving.check(owner, path, text, text)
