"""Works out which files a save changes, given where the user wants the edits."""

import os
from typing import NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.settings.edit import user_presets
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.edit.draft_file import DraftFile

NEW_PRESET = "new preset"


class SavePlan(NamedTuple):
    destination: str
    # The draft, with its edits moved to the destination.
    draft: Draft
    # The destination, when that is a preset.
    preset: DraftFile | None

    @property
    def files(self) -> list[DraftFile]:
        preset = [self.preset] if self.preset and self.preset.unsaved else []
        return [*preset, *self.draft.unsaved_files]


def make_plan(draft: Draft, destination: str, name: str = "(its name)") -> SavePlan:
    """Plans to save the edits to `destination`. Raises EnclaveError when they can't go there."""
    moved = draft.copy()
    source = moved.file if moved.file.unsaved else next(iter(moved.unsaved_files), moved.file)
    if broken := next((file.error for file in moved.unsaved_files if file.error), None):
        raise broken
    if destination == source.scope:
        return SavePlan(destination, moved, None)
    if source.unsaved and (source.saved_values is None or moved.is_untrusted(source)):
        raise EnclaveError(f"Edits of a broken or untrusted file stay in it: pick {source.scope}.")
    if destination in moved.files:
        moved.files[destination].take_edits_of(source)
        return SavePlan(destination, moved, None)
    settings = draft.settings()
    if destination == NEW_PRESET:
        preset = user_presets.new_preset(name, settings)
    else:
        preset = DraftFile("preset", settings.preset.path)
    if source.unsaved:
        source.change({"preset": (source.saved_values or {}).get("preset")})
        preset.take_edits_of(source)
    return SavePlan(destination, moved, preset)


def warnings(plan: SavePlan) -> list[str]:
    draft, notes = plan.draft, []
    settings = draft.settings()
    for file in draft.unsaved_files:
        if draft.is_untrusted(file):
            notes.append(f"{os.path.basename(file.path)} stays untrusted until you review it.")
        if file.scope == "project" and file.changes.get("env.set"):
            notes.append("env.set is saved as plain text, in a file that others may read.")
        for key in file.changes:
            if scope := draft.overrider(key, file, settings):
                notes.append(f"{key} has no effect here: {scope} overrides it.")
    if plan.preset:
        return [*notes, "A preset is the weakest scope: a file's own value can still win."]
    return notes + [f"No run starts with this: {error.problem}" for error in settings.unenforced()]
