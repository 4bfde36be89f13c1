"""A one-line field that suggests as you type, and completes with Tab."""

import asyncio
from collections.abc import Callable

from textual import events
from textual.suggester import Suggester
from textual.widgets import Input

Complete = Callable[[str], list[str]]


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
        """Whether that changed the text."""
        if self.value in self.candidates and len(self.candidates) > 1:
            index = (self.candidates.index(self.value) + 1) % len(self.candidates)
        else:
            self.candidates, index = self._complete(self.value), 0
        if not self.candidates or self.candidates[index] == self.value:
            return False
        self.value = self.candidates[index]
        self.cursor_position = len(self.value)
        return True
