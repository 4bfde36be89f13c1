"""Holds unsaved edits across the scopes. An edit that can't be made raises EnclaveError."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from enclave_tui.base.errors import EnclaveError
from enclave_tui.settings import presets
from enclave_tui.settings.edit.draft_file import DraftFile, adds_up, joined
from enclave_tui.settings.edit.saving import is_trusted
from enclave_tui.settings.scopes import WORKSPACE_FILES, Selection, given_layers, scope_files
from enclave_tui.settings.settings import Layer, Settings
from enclave_tui.settings.table import TABLE

_NO_FILE = {
    "preset": "the preset. Choose another, or edit its file",
    "environment": "$ENCLAVE_SETTINGS. Start the panel without it",
    "flags": "a --set flag. Start the panel without it",
}


class DraftEntry(NamedTuple):
    # For a map: the name and the text.
    value: Any
    scope: str
    # False when it is in the edited file and yet has no effect.
    active: bool


class Draft:
    def __init__(self, selection: Selection, last_good: Settings) -> None:
        self.selection = selection
        known = {layer.path: layer.values for layer in last_good.layers}
        self.files = {
            scope: DraftFile(scope, path, known.get(path))
            for scope, path in scope_files(selection).items()
        }
        # The scope being edited. It starts as the strongest, where nothing overrides an edit.
        self.scope = "private"
        self._preset_copied_to = ""

    @property
    def file(self) -> DraftFile:
        return self.files[self.scope]

    @property
    def unsaved_files(self) -> list[DraftFile]:
        return [file for file in self.files.values() if file.unsaved]

    def copy(self) -> Self:
        draft = copy.copy(self)
        draft.files = {scope: copy.copy(file) for scope, file in self.files.items()}
        return draft

    def follow_disk(self) -> list[DraftFile]:
        """Reloads files edited elsewhere, and returns those that clash with unsaved edits."""
        for file in self.files.values():
            # Even an unchanged one: the preset that it names may have come or gone.
            if not file.unsaved or file.matches_disk():
                file.discard()
        return [file for file in self.unsaved_files if file.changed_on_disk()]

    def is_untrusted(self, file: DraftFile) -> bool:
        """Returns whether the file needs a review. Saving it won't make it take effect."""
        said = file.values if file.saved_values is None else file.saved_values
        name = WORKSPACE_FILES.get(file.scope)
        try:
            return name is not None and not is_trusted(self.selection, name, said)
        except EnclaveError:
            # The trust record is damaged, which loading the settings reports.
            return True

    def settings(self) -> Settings:
        """Returns the settings with the edits, but no profile file's text. Raises EnclaveError."""
        layers = [*self._file_layers(), *given_layers(self.selection_once_saved())]
        return Settings(self.selection.workspace, layers)

    def _file_layers(self) -> list[Layer]:
        return [
            Layer(file.scope, file.path, {} if self.is_untrusted(file) else file.values)
            for file in self.files.values()
        ]

    def selection_once_saved(self) -> Selection:
        """Returns the selection, without its preset flag if that would undo an edit."""
        flag = self.selection.preset
        changes = {k: v for file in self.unsaved_files for k, v in file.changes.items()}
        if not flag or not any(key == "preset" or self._flag_resets(key) for key in changes):
            return self.selection
        layers = [*self._file_layers(), *given_layers(self.selection._replace(preset=None))]
        named = [layer.values["preset"] for layer in layers if layer.values.get("preset")]
        if named[-1:] == [changes.get("preset") or flag]:
            return self.selection._replace(preset=None)
        return self.selection

    def _flag_resets(self, key: str) -> bool:
        if not self.selection.preset or TABLE[key].kind in ("list", "map"):
            return False
        return key in presets.load_preset(self.selection.preset).values

    def overrider(self, key: str, file: DraftFile, settings: Settings) -> str:
        """Returns the scope that keeps this file's value from taking effect, or ""."""
        if key not in file.values or adds_up(key) or self.is_untrusted(file):
            return ""
        origin = settings.origins[key][-1].scope if settings.origins[key] else "the other profile"
        return "" if origin == file.scope else origin

    def entries(self, key: str, settings: Settings) -> Iterator[DraftEntry]:
        sources = {
            entry: layer.scope
            for layer in settings.origins[key]
            for entry in _listed(layer.values[key])
        }
        active = dict.fromkeys(_listed(settings[key]))
        yield from (DraftEntry(entry, sources[entry], True) for entry in active)
        own = _listed(self.file.values.get(key, ()))
        yield from (DraftEntry(entry, self.scope, False) for entry in own if entry not in active)

    def value_here(self, key: str) -> Any:
        """Returns the value as the edited scope leaves it, whatever stronger scopes say."""
        flag, own = self.selection_once_saved().preset, self.file.values
        if flag and (key == "preset" or (self._flag_resets(key) and own.get("preset") != flag)):
            return self.settings()[key]
        if own.get(key, "") != "":
            return own[key]
        return self._inherited(key) if key != "preset" else self.settings()[key]

    def set(self, key: str, value: Any | None) -> None:
        """Sets a key in the edited file, but doesn't add a value that it would inherit anyway."""
        file, flag = self.file, self.selection.preset
        if self._flag_resets(key) and file.values.get("preset") != flag:
            file.change({"preset": flag})
            self._preset_copied_to = self.scope
        redundant = not value if adds_up(key) else value == self._inherited(key)
        file.change({key: None if redundant and not file.was_written(key) else value})
        if key == "preset":
            self._preset_copied_to = ""
        if self._preset_copied_to == self.scope and not any(map(self._flag_resets, file.changes)):
            file.change({"preset": (file.saved_values or {}).get("preset")})
            self._preset_copied_to = ""

    def _inherited(self, key: str) -> Any:
        *weaker, own = self._file_layers()[: list(self.files).index(self.scope) + 1]
        own = own._replace(values={k: v for k, v in own.values.items() if k != key})
        if key == "preset" and self.selection.preset:
            return None
        return Settings(self.selection.workspace, [*weaker, own])[key]

    def add(self, key: str, value: Any) -> None:
        self.set(key, joined(self._own_entries(key), _packed(key, [value])))

    def _own_entries(self, key: str) -> Any:
        """Returns the edited file's entries. A replacing list starts with the inherited ones."""
        if key in self.file.values or adds_up(key):
            return self.file.values.get(key, _packed(key, []))
        return self._inherited(key)

    def replace(self, key: str, entry: DraftEntry, value: Any | None) -> list[str]:
        """Changes an entry wherever it is written, or removes it. Returns those scopes."""
        if not adds_up(key) and entry.value in self._own_entries(key):
            scopes = [self.scope]
        elif entry.scope in _NO_FILE:
            raise EnclaveError(f"That comes from {_NO_FILE[entry.scope]}.")
        elif entry.active and adds_up(key):
            layers = self._file_layers()
            scopes = [x.scope for x in layers if entry.value in _listed(x.values.get(key, ()))]
        else:
            scopes = [entry.scope]
        trial = self.copy()
        for scope in scopes:
            trial.scope = scope
            entries = _listed(trial._own_entries(key))
            changed = [value if each == entry.value else each for each in entries]
            trial.set(key, _packed(key, [each for each in changed if each is not None]))
        self.files = trial.files
        return scopes


def _listed(value: Any) -> list[Any]:
    return list(value.items() if isinstance(value, dict) else value)


def _packed(key: str, entries: list[Any]) -> Any:
    return dict(entries) if TABLE[key].kind == "map" else tuple(entries)
