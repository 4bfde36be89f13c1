"""Loads the six built-in presets and the user's own."""

import os
from collections.abc import Mapping

from enclave_tui.base import data, locations
from enclave_tui.base.errors import SettingsError
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.base.files import read_text
from enclave_tui.base.text import did_you_mean, visible
from enclave_tui.settings.table import PRESET_KEYS
from enclave_tui.settings.validate import Values, flatten, parse_settings

BUILT_IN = ("isolated", "reviewed", "protected", "free", "judged", "approval")
CUSTOM = "custom"


class Preset(NamedTuple):
    name: str
    path: str
    # The file's first line, when that is a comment.
    description: str
    # With those of the built-in preset that a user's preset builds on.
    values: Values


def preset_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *data.names_in(locations.user_presets_folder())]))


def user_preset_path(name: str) -> str:
    return os.path.join(locations.user_presets_folder(), f"{name}.toml")


def load_preset(name: str, chosen_in: str = "preset") -> Preset:
    if name not in preset_names():
        problem = f'there is no preset "{visible(name)}". {did_you_mean(name, preset_names())}'
        raise SettingsError(chosen_in, problem)
    path = user_preset_path(name)
    if name in BUILT_IN:
        if os.path.exists(path):
            raise SettingsError(path, "a built-in preset has this name. Rename the file.")
        path = os.path.join(data.FOLDER, f"{name}.toml")
    text = read_text(path)
    if text is None:
        raise SettingsError(path, "this is a link that leads nowhere. Mend or remove it.")
    if name in BUILT_IN:
        values = dict(flatten(data.load(name)))
    else:
        values = parse_settings(text, path)
        base = values.pop("preset", "isolated")
        if base not in BUILT_IN:
            raise SettingsError(path, f"preset must be one of {', '.join(BUILT_IN)} here.")
        values = load_preset(base).values | values
    description = text.partition("\n")[0].strip("# \r") if text.startswith("#") else ""
    return Preset(name, path, description, values)


def label(chosen: Preset, effective: Mapping[str, Any]) -> str:
    """Names the preset that the effective values amount to, or returns `custom`."""

    def matches(preset: Preset) -> bool:
        usual = {"sandbox.availability": "required", "sandbox.workspace": "read-write"}
        expected = usual | preset.values
        keys = {*PRESET_KEYS, *usual}
        if not effective["sandbox.enabled"]:
            # On the host nothing is hidden, whatever this says.
            keys.remove("filesystem.home")
        return all(effective[key] == expected[key] for key in keys)

    if matches(chosen):
        return chosen.name
    return next((name for name in BUILT_IN if matches(load_preset(name))), CUSTOM)
