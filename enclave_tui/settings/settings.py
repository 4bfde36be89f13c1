"""Merges the scopes' values. No file is read here but the chosen preset."""

import os
from collections.abc import Sequence

from enclave_tui.base.errors import SettingsError
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.settings import presets
from enclave_tui.settings.judge_policy import JudgePolicy
from enclave_tui.settings.table import TABLE
from enclave_tui.settings.validate import Values

PROFILE_KEYS = ("sandbox_profile", "sandbox_profile_file")


class Layer(NamedTuple):
    # preset, user, project, local, config, private, environment or flags
    scope: str
    # The file, which need not exist; empty for the environment and flags.
    path: str
    values: Values

    @property
    def source(self) -> str:
        return self.path or {"environment": "$ENCLAVE_SETTINGS"}.get(self.scope, "the flags")


class Settings:
    """The effective value of every setting, and the layers that set it."""

    def __init__(self, workspace: str, layers: Sequence[Layer], profile_text: str = "") -> None:
        self.workspace = workspace
        self.layers = tuple(layers)
        # The contents of sandbox_profile_file, read once so that what runs is what was trusted.
        self.profile_text = profile_text
        # Read with the settings, so that nothing a run does can change it.
        self.judge_policy = JudgePolicy()
        self.values: Values = {key: setting.default for key, setting in TABLE.items()}
        self.origins: dict[str, tuple[Layer, ...]] = dict.fromkeys(TABLE, ())

        choices = [index for index, layer in enumerate(layers) if layer.values.get("preset")]
        chooser = layers[choices[-1]] if choices else Layer("flags", "", {"preset": "isolated"})
        self.preset = presets.load_preset(chooser.values["preset"], chooser.source)
        self._apply(Layer("preset", self.preset.path, self.preset.values))
        reset = {key for key in self.preset.values if TABLE[key].kind not in ("list", "map")}
        if reset.intersection(PROFILE_KEYS):
            reset.update(PROFILE_KEYS)
        for index, layer in enumerate(layers):
            self._apply(layer, skip=reset if choices and index < choices[-1] else set())
        self.values["preset"] = self.preset.name

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    def visible_values(self) -> Values:
        """Returns the values that a sandbox may see. Whatever tells it of settings uses these."""
        return {key: value for key, value in self.values.items() if TABLE[key].visible}

    @property
    def label(self) -> str:
        return presets.label(self.preset, self.values)

    @property
    def custom_profile(self) -> str:
        return str(self["sandbox_profile"]) or self.profile_text

    def _apply(self, layer: Layer, skip: set[str] | None = None) -> None:
        values = {key: value for key, value in layer.values.items() if key not in (skip or ())}
        if any(values.get(key) for key in PROFILE_KEYS):
            # The two keys are two spellings of one choice.
            self.values.update(dict.fromkeys(PROFILE_KEYS, ""))
            self.origins.update(dict.fromkeys(PROFILE_KEYS, ()))
        for key, value in values.items():
            earlier = self.origins[key] if TABLE[key].adds_up else ()
            if key == "sandbox_profile_file" and value:
                start = os.path.dirname(layer.path) or self.workspace
                value = os.path.normpath(os.path.join(start, os.path.expanduser(value)))
            self.values[key] = TABLE[key].merged(self.values[key], value)
            self.origins[key] = (*earlier, layer)

    def unenforced(self) -> list[SettingsError]:
        """Returns an error for each denial that nothing would enforce. One stops a launch."""
        key = "network.denied_domains"
        if not (self["sandbox.enabled"] and self["network.mode"] == "open" and self[key]):
            return []
        problem = f'network.mode = "open" has no proxy to enforce {key}.'
        source = self.origins[key][-1].source
        return [SettingsError(source, f'{problem} Use "allowlist", or remove it.')]
