"""The interface between the app and its tabs."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar, ParamSpec

from textual import work
from textual.widget import Widget

from enclave_tui.panel.shared.notices import reporting
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.session import Session
from enclave_tui.widgets.dialogs import DISCARD, SAVE, ChoiceDialog, Option

P = ParamSpec("P")


class Tab(Widget):
    """One page of the panel. The app creates it for a pane when it is first shown there."""

    DEFAULT_CSS = "Tab { height: 1fr; }"
    HELP: ClassVar[str]
    _asking = False

    def __init__(self, session: Session, runs: Runs) -> None:
        super().__init__()
        self.session, self.runs = session, runs

    def focus_first(self) -> None:
        """Take the focus and catch up with changes. The app calls this whenever it is shown."""
        raise NotImplementedError

    async def action_show_section(self, section: str) -> None:
        """Go to a part of the tab that one of its palette commands names."""

    def help_text(self) -> str:
        """Return the Markdown that `?` shows."""
        return self.HELP

    @property
    def unsaved(self) -> bool:
        """Whether closing the tab would lose an edit."""
        return False

    async def confirm_leave(self) -> bool:
        """Ask what to do with an unsaved edit, and return whether the tab may be closed."""
        return True

    def ask(self, dialogs: Callable[P, Awaitable[object]], *args: P.args, **kw: P.kwargs) -> None:
        """Run dialogs in a worker unless some are open, so a key pressed twice asks once."""
        if not self._asking:
            self._asking = True
            self._ask(partial(dialogs, *args, **kw))

    @work
    async def _ask(self, dialogs: Callable[[], Awaitable[object]]) -> None:
        with reporting(self.app):
            await dialogs()
        self._asking = False


class EditingTab(Tab):
    """A tab that holds an edit, which the user saves or discards."""

    def unsaved_dialog(self, options: list[Option]) -> ChoiceDialog:
        """Return a dialog that says what is not saved."""
        raise NotImplementedError

    async def save(self) -> bool:
        """Save the edit after any questions, and return whether it was saved."""
        raise NotImplementedError

    def discard(self) -> None:
        raise NotImplementedError

    async def confirm_leave(self) -> bool:
        if not self.unsaved:
            return True
        with reporting(self.app):
            return await self._resolve_unsaved([SAVE, DISCARD])
        return False

    async def _resolve_unsaved(self, options: list[Option]) -> bool:
        answer = await self.app.push_screen_wait(self.unsaved_dialog(options))
        if answer == DISCARD.key:
            self.discard()
        return await self.save() if answer == SAVE.key else bool(answer)

    def action_save(self) -> None:
        self.ask(self.save)

    def action_discard(self) -> None:
        self.ask(self._resolve_unsaved, [DISCARD])
