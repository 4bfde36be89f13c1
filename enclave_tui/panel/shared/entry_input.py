"""One-line fields that suggest as you type, and complete with Tab."""

import asyncio
import os
from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.suggester import Suggester
from textual.widgets import Input

from enclave_tui.base import data
from enclave_tui.base.text import visible
from enclave_tui.settings.table import TABLE, Setting

Complete = Callable[[str], list[str]]
# By key, or else by what the setting holds.
_EXAMPLES = {
    "path": "~/notes, or **/.env",
    "pattern": "gh pr view",
    "variable": "NAME",
    "domain": "example.com, or *.example.com:8443",
    "port": "5432",
    "agent": "claude; tab lists the others",
    "toolchain": "tab lists them",
    "env.set": "NAME=value",
    "network.unix_sockets": "/var/run/postgresql",
    "sandbox_profile_file": "my.sb",
    "guard.allowed_commands": "npm test, or make *-check",
    "guard.denied_commands": "git push",
    "judge.model": "a model's name, as its provider spells it",
    "judge.base_url": "http://127.0.0.1:11434/v1",
    "judge.api_key_env": "ANTHROPIC_API_KEY",
    "judge.command": "claude -p",
}
_COMPLETED = ("path", "agent", "toolchain", "variable")


class _Suggester(Suggester):
    def __init__(self, complete: Complete) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._complete = complete

    async def get_suggestion(self, value: str) -> str | None:
        return next(iter(await asyncio.to_thread(self._complete, value)), None)


class CompletingInput(Input):
    def __init__(self, complete: Complete, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder, compact=True, suggester=_Suggester(complete))
        self._complete = complete
        # What Tab is cycling through.
        self.candidates: list[str] = []

    def on_key(self, event: events.Key) -> None:
        # With nothing to complete, Tab moves on as usual.
        if event.key == "tab" and self.value and self.action_complete():
            event.stop().prevent_default()

    def action_complete(self) -> bool:
        """Complete the text, and return whether that changed it."""
        if self.value in self.candidates and len(self.candidates) > 1:
            index = (self.candidates.index(self.value) + 1) % len(self.candidates)
        else:
            self.candidates, index = self._complete(self.value), 0
        if not self.candidates or self.candidates[index] == self.value:
            return False
        self.value = self.candidates[index]
        self.cursor_position = len(self.value)
        return True


def completions(setting: Setting, text: str, folder: str) -> list[str]:
    """List the values that start with `text`. A relative path starts at `folder`."""
    match setting.item:
        case "path":
            known = _paths(text, folder)
        case "agent":
            known = list(data.agents())
        case "toolchain":
            known = list(data.load("builtin/toolchains")["toolchains"])
        case "variable":
            known = list(os.environ)
        case _:
            known = []
    return sorted(each for each in known if each.startswith(text) and visible(each) == each)


def _paths(text: str, folder: str) -> list[str]:
    if text == "~":
        return ["~/"]
    typed, slash, start = text.rpartition("/")
    try:
        with os.scandir(os.path.join(folder, os.path.expanduser(typed + slash))) as listing:
            return [
                typed + slash + entry.name + ("/" if os.path.isdir(entry.path) else "")
                for entry in listing
                if entry.name.startswith(start) and (start or entry.name[0] != ".")
            ]
    except (OSError, ValueError):
        return []


class EntryInput(CompletingInput):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "keep"),
        Binding("tab", "complete", "complete"),
    ]

    def __init__(self, keep: Callable[[], object]) -> None:
        super().__init__(lambda text: completions(self._source[0], text, self._source[1]))
        self.select_on_focus = False
        self._keep = keep
        self._source = TABLE["preset"], ""

    def open(self, setting: Setting, text: str, folder: str) -> None:
        self._source = setting, folder
        self.candidates = []
        self.placeholder = _EXAMPLES.get(setting.key) or _EXAMPLES.get(setting.item, "")
        self.value, self.cursor_position = text, len(text)
        self.screen.set_focus(self)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "complete" or self._source[0].item in _COMPLETED

    def on_key(self, event: events.Key) -> None:
        # Their bindings would act only after the letters that were typed behind them.
        if action := {"enter": self._keep, "tab": self.action_complete}.get(event.key):
            event.stop().prevent_default()
            action()
