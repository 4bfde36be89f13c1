"""One settings file with unsaved edits."""

import copy
import os
import re
from collections.abc import Mapping
from typing import Any, Self

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.files import read_text
from enclave_tui.settings.edit.saving import parse_scope
from enclave_tui.settings.edit.toml_edit import edited, with_line_endings_of
from enclave_tui.settings.settings import PROFILE_KEYS
from enclave_tui.settings.table import TABLE
from enclave_tui.settings.validate import Values


def adds_up(key: str) -> bool:
    return TABLE[key].adds_up


def difference(old: Values, new: Values) -> Values:
    """Returns the changes that turn `old` into `new`. None removes a key."""
    return {key: new.get(key) for key in (*old, *new) if old.get(key) != new.get(key)}


def without(value: Any, others: Any) -> Any:
    """Returns the entries of a list or a map that `others` doesn't hold."""
    if isinstance(value, dict):
        return {name: text for name, text in value.items() if (others or {}).get(name) != text}
    known = set(others or ())
    return tuple(entry for entry in value or () if entry not in known)


def joined(value: Any, more: Any) -> Any:
    if isinstance(more, dict):
        return (value or {}) | more
    return (*(value or ()), *without(more, value))


class DraftFile:
    def __init__(self, scope: str, path: str, last_good: Values | None = None) -> None:
        self.scope, self.path = scope, path
        # The values of the last text that parsed.
        self.values: Values = last_good or {}
        self.error: SettingsError | None = None
        self.discard()

    def discard(self) -> None:
        """Starts again from what is on disk."""
        self.saved, self.unreadable = self._read()
        self.type(self.saved or "")
        self.error = self.unreadable or self.error
        # None when the saved text is broken.
        self.saved_values = None if self.error else self.values

    def _read(self) -> tuple[str | None, SettingsError | None]:
        try:
            return read_text(self.path), None
        except SettingsError as error:
            return None, error

    @property
    def unsaved(self) -> bool:
        return self.text != (self.saved or "")

    @property
    def changes(self) -> Values:
        return difference(self.saved_values or {}, self.values)

    def changed_on_disk(self) -> bool:
        text, error = self._read()
        return (text, str(error)) != (self.saved, str(self.unreadable))

    def matches_disk(self) -> bool:
        return self._read()[0] == self.text

    def type(self, text: str) -> None:
        """Replaces the whole text with one that need not be valid."""
        self.text = self._typed = with_line_endings_of(self.saved or "", text)
        self.error = None
        try:
            if not self.unreadable:
                self.values = parse_scope(self.scope, self.path, self.text)
        except SettingsError as error:
            self.error = error
        self._typed_values = self.values

    def was_written(self, key: str) -> bool:
        """Returns whether the text had this key before any call of `change`."""
        return key in self._typed_values

    def change(self, changes: Mapping[str, Any | None]) -> None:
        """Sets or removes keys. Raises EnclaveError, changing nothing, if the result is invalid."""
        if self.error:
            raise EnclaveError(f"{self.error} Repair that first.")
        wanted = dict(changes)
        if any(wanted.get(key) for key in PROFILE_KEYS):
            wanted = {key: None for key in PROFILE_KEYS if self.values.get(key)} | wanted
        # Always from the typed text, so that undoing a change leaves no trace.
        text = edited(self._typed, difference(self._typed_values, self.values | wanted))
        self.values, self.text = parse_scope(self.scope, self.path, text), text

    def take_edits_of(self, source: Self) -> None:
        """Takes over what `source` sets or adds. What it removes stays with it."""
        taken, left = {}, {}
        for key, value in source.changes.items():
            before = (source.saved_values or {}).get(key)
            if adds_up(key) and (added := without(value, before)):
                taken[key] = joined(self.values.get(key), added)
                left[key] = _kept(before, value)
            elif not adds_up(key) and value is not None:
                taken[key], left[key] = value, before
        if taken.get("sandbox_profile_file"):
            # A relative path starts at the file that names it.
            named = os.path.expanduser(taken["sandbox_profile_file"])
            if not os.path.isabs(named) and _folder(source) != _folder(self):
                taken["sandbox_profile_file"] = os.path.join(_folder(source), named)
        self.change(taken)
        source.change(left)

    def merged_with_disk(self) -> Self | None:
        """Applies these edits to the file as it is now. Returns None if anything would be lost."""
        result = copy.copy(self)
        result.discard()
        comments = [set(re.findall(r"#.*", text or "")) for text in (self.text, self.saved)]
        if self.error or self.saved_values is None or comments[0] - comments[1]:
            return None
        changes = self.changes
        for key in filter(adds_up, changes):
            before, mine = self.saved_values.get(key), changes[key]
            theirs = result.values.get(key)
            if theirs:
                theirs = without(theirs, without(before, mine))
                changes[key] = joined(theirs, without(mine, before) or theirs)
            elif theirs != before:
                changes[key] = without(mine, before) or theirs
        try:
            result.change(changes)
        except EnclaveError:
            return None
        return result

    def overrule(self, theirs: Self) -> None:
        """Keeps this text, as an edit of the newer file."""
        self.saved, self.saved_values = theirs.saved, theirs.saved_values
        self.unreadable = theirs.unreadable


def _kept(before: Any, value: Any) -> Any:
    """Returns what is left of `before` in `value`, or None when there was nothing before."""
    if before is None:
        return None
    if isinstance(before, dict):
        return {name: text for name, text in before.items() if name in value}
    return without(before, without(before, value))


def _folder(file: DraftFile) -> str:
    return os.path.dirname(file.path)
