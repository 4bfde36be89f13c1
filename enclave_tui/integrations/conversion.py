"""Carries another tool's keys over to our settings, and keeps account of those left behind."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from enclave_tui.base.errors import SettingsError
from enclave_tui.base.text import visible
from enclave_tui.settings.table import TABLE
from enclave_tui.settings.toml_text import toml_document, toml_value
from enclave_tui.settings.validate import Values, entry_problem, problem_with

# An unknown key with such a name probably restricts something.
_RESTRICTS = re.compile("(?i)deny|denied|block|forbid|only|require|restrict|strict|policy|rules")


class Conversion:
    def __init__(self, path: str, tool: str, document: dict[str, Any]) -> None:
        self.path = path
        self.tool = tool
        self.values: Values = {}
        self._document = document
        self._taken: set[tuple[str, ...]] = set()
        self._notes: list[str] = []
        self._above: tuple[str, ...] = ()

    @property
    def is_sandboxed(self) -> bool:
        return bool(self.values.get("sandbox.enabled", True))

    def within(self, name: str) -> Self:
        """Returns a view that reads its keys below `name`, and adds to the same result."""
        view = copy.copy(self)
        view._above = (name,)
        return view

    def take_all_but(self, name: str) -> None:
        self._taken = {names for names in self._taken if names[0] == name}
        self._taken.update((other,) for other in self._document if other != name)

    def has(self, name: str) -> bool:
        return self._document.get(name) is not None

    def take(self, key: str) -> Any:
        """Returns the source's value for a dotted key, or None, and marks the key as handled."""
        names = (*self._above, *key.split("."))
        self._taken.add(names)
        value: Any = self._document
        for depth, name in enumerate(names):
            if not isinstance(value, dict):
                raise SettingsError(self.path, f"{'.'.join(names[:depth])} must hold keys.")
            value = value.get(name)
            if value is None:
                break
        return value

    def texts(self, key: str) -> list[str] | None:
        value = self.take(key)
        if value is None or (isinstance(value, list) and all(isinstance(v, str) for v in value)):
            return value
        raise SettingsError(self.path, f'{key} must be a list of texts, such as ["a", "b"].')

    def choice(self, key: str, ours: str, meanings: Mapping[Any, Any]) -> None:
        value = self.take(key)
        if value is None:
            return
        # In Python 1 equals true, and a list can't be looked up.
        if not isinstance(value, str | bool) or value not in meanings:
            listed = ", ".join(map(toml_value, meanings))
            raise SettingsError(self.path, f"{key} must be one of {listed}.")
        self.values[ours] = meanings[value]

    def same_choice(self, key: str, ours: str) -> None:
        self.choice(key, ours, {each: each for each in TABLE[ours].choices or (True, False)})

    def carry(self, key: str, ours: str) -> None:
        self.add(key, ours, self.texts(key) or [])

    def add(self, key: str, ours: str, entries: Sequence[str | int]) -> None:
        """Adds entries of the source's `key` to our list, and names each that we can't take."""
        setting, kept = TABLE[ours], list(self.values.get(ours, ()))
        for entry in entries:
            if problem := entry_problem(setting, entry):
                self.leave(f"an entry of {key}", f"{ours} {problem}", looser=not setting.loosens)
                continue
            kept.append(entry)
            if isinstance(entry, str) and visible(entry) != entry:
                self.remark(f"{entry[:200]} in {key} holds an invisible character. Is it meant?")
        if kept:
            self.set(key, ours, tuple(dict.fromkeys(kept)))

    def set(self, key: str, ours: str, value: Any) -> None:
        if problem := problem_with(ours, value):
            raise SettingsError(self.path, f"{key} can't be converted, because {problem}")
        self.values[ours] = value

    def leave(self, what: str, why: str, *, looser: bool = False) -> None:
        self._notes.append(_left_out(what, why, looser=looser))

    def remark(self, text: str, *, looser: bool = False) -> None:
        self._notes.append(f"{'LOOSER' if looser else 'Note'}: {text}")

    def notes(self) -> list[str]:
        """Returns one printable line for each thing that the user should know."""
        unknown = (".".join(names)[:200] for names in self._left(self._document, ()))
        left = [
            _left_out(key, "enclave has no such setting.", looser=bool(_RESTRICTS.search(key)))
            for key in unknown
        ]
        return [visible(note) for note in (*self._notes, *left)]

    def toml(self) -> str:
        header = [f"Converted from the settings of {self.tool}.", *self.notes()]
        ordered = {key: self.values[key] for key in TABLE if key in self.values}
        for name, table in ordered.pop("credentials", {}).items():
            ordered |= {f"credentials.{name}.{key}": value for key, value in table.items()}
        return "".join(f"# {line}\n" for line in header) + "\n" + toml_document(ordered)

    def _left(self, table: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        parents = {names[:depth] for names in self._taken for depth in range(1, len(names))}
        for name, value in table.items():
            names = (*above, name)
            if names in parents:
                yield from self._left(value or {}, names)
            elif names not in self._taken:
                yield names


def _left_out(what: str, why: str, *, looser: bool) -> str:
    return f"Not carried over{', so LOOSER' if looser else ''}: {what}. {why}"
