"""Offers the judges that this machine already has. One key tests a judge and saves it."""

import asyncio
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.widgets import OptionList, Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path, visible
from enclave_tui.judge.offers import Choice, Offer, find_offers
from enclave_tui.panel.shared.session import Session
from enclave_tui.widgets.dialogs import Dialog
from enclave_tui.widgets.keys import Hints, in_order, key_hints
from enclave_tui.widgets.textual_internals import ChoiceList

_ABOUT = (
    "These can judge already. The one that you choose is sent each command line that no rule "
    "settles. Without a judge, you are asked."
)
_MODEL_WIDTH = 34


class OfferList(ChoiceList):
    BINDINGS: ClassVar[list[BindingType]] = [
        in_order("down,j", "cursor_down"),
        in_order("up,k", "cursor_up"),
    ]


class JudgeDialog(Dialog):
    AUTO_FOCUS = "OfferList"
    DEFAULT_CSS = """
    JudgeDialog OfferList, JudgeDialog OfferList:focus {
        height: auto; max-height: 7; padding: 0; border: none; scrollbar-size-vertical: 1;
        background: transparent; background-tint: transparent;
        text-wrap: nowrap; text-overflow: ellipsis;
    }
    JudgeDialog #status { height: auto; min-height: 2; max-height: 6; margin-top: 1; }
    """

    def __init__(self, session: Session, offers: list[Offer]) -> None:
        super().__init__("Choose a judge", _ABOUT)
        self._session, self._offers = session, offers
        self._list = OfferList(*map(_line, offers), compact=True)
        self._status = Static(id="status", markup=False)
        self._is_testing = False

    def compose_controls(self) -> ComposeResult:
        keys = [("enter", "test and save", "screen.use"), ("esc", "not now", "screen.dismiss")]
        yield from (self._list, self._status, Hints(key_hints(keys, "   ")))

    def action_use(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if not self._is_testing:
            self._is_testing = True
            # Closing the dialog cancels this, so nothing is saved after Escape.
            self.run_worker(self._adopt(self._offers[event.option_index]))

    async def _adopt(self, offer: Offer) -> None:
        self._status.update(f"Asking {offer.model} about two sample commands…")
        try:
            choice = Choice(offer, self._session.selection, self._session.settings)
            words = await asyncio.to_thread(choice.test)
            path = choice.save()
        except EnclaveError as error:
            self._status.update(Content.styled(f"Not saved. {visible(str(error))}", "$text-error"))
            self._is_testing = False
            return
        self._session.reload()
        message = visible(f"{words} It is saved in {short_path(path)}.")
        self.app.notify(message, title="The judge works", timeout=10, markup=False)
        self.dismiss()


def _line(offer: Offer) -> Content:
    model = Content.styled(offer.model, "bold").truncate(_MODEL_WIDTH, ellipsis=True, pad=True)
    return Content.assemble(model, "  ", offer.source)


async def offer_judge(app: App[Any], session: Session) -> bool:
    """Offer the judges that are here, and return whether there are any. Call it from a worker."""
    if offers := await asyncio.to_thread(find_offers, session.settings):
        await app.push_screen_wait(JudgeDialog(session, offers))
    return bool(offers)
