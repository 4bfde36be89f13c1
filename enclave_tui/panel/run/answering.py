"""The keys that answer a request, shared by its card and its full view."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path
from enclave_tui.decision.request import Answer, Choice
from enclave_tui.panel.run import card
from enclave_tui.panel.shared.guarded_dialog import danger_dialog
from enclave_tui.panel.shared.input_delay import Armed, LastInput
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.request_text import spelled
from enclave_tui.protocol import control_client as control
from enclave_tui.widgets.dialogs import TextDialog
from enclave_tui.widgets.keys import Hint, flowed_hints

MAX_MESSAGE_CHARACTERS = 2000
_ONCE, _ALWAYS = ("a", "once", "choose('once')"), ("A", "always", "choose('always')")
_RUN = ("this run", "choose('run')")
# A write can't be taken back, and a login page is never remembered.
_ALLOW_KEYS = {"write": [("a", *_RUN), _ALWAYS], "open": [("a", "open once", "choose('once')")]}


def _answer_key(key: str, action: str, label: str) -> Binding:
    # Priority runs the action while its key is still the app's last input. `system` keeps it out
    # of the palette, which would cover the request.
    return Binding(key, action, label, show=False, priority=True, system=True)


class Answering(Armed):
    BINDINGS: ClassVar[list[BindingType]] = [
        _answer_key("a", "choose('once')", "once"),
        _answer_key("s", "choose('run')", "this run"),
        _answer_key("A,shift+a", "choose('always')", "always"),
        _answer_key("d", "choose('deny')", "deny"),
        _answer_key("D,shift+d", "deny_with_message", "deny with a message"),
        _answer_key("w", "widen", "widen"),
    ]

    def __init__(self, last_input: LastInput) -> None:
        super().__init__(last_input)
        self.asked: control.Asked | None = None
        self.prefix = 0

    def present(self, asked: control.Asked | None) -> None:
        self.asked, self.prefix = asked, 0
        self.arming.reset()

    def is_armable(self) -> bool:
        return self.asked is not None

    def is_cut(self) -> bool:
        return False

    async def action_full_view(self) -> None:
        """Shows what `is_cut` leaves out."""

    def key_lines(self, width: int, *more: Hint) -> list[Content]:
        """The keys as clickable words, dim until they work."""
        if not self.asked:
            return []
        allow = _ALLOW_KEYS.get(self.asked.request.kind, [_ONCE, ("s", *_RUN), _ALWAYS])
        deny = [("d", "deny", "choose('deny')"), ("D", "deny with a message", "deny_with_message")]
        widen = [("w", "widen", "widen")] if card.widest_prefix(self.asked) else []
        lines = flowed_hints([allow, deny, [*widen, *more]], width)
        return lines if self.arming.armed else [line.stylize("dim not bold") for line in lines]

    def _take_input(self) -> control.Asked | None:
        return self.asked if self.accepts_input() else None

    async def action_choose(self, choice: Choice) -> None:
        if not (asked := self._take_input()):
            return
        kind, details = asked.request.kind, asked.request.details
        if kind == "open" and choice in ("run", "always"):
            return
        if choice != "deny" and self.is_cut():
            await self.action_full_view()
            return
        if choice == "once" and kind == "write":
            choice = "run"
        answer = Answer(choice, prefix=self.prefix if choice in ("run", "always") else 0)
        if choice == "deny" or not details.get("danger"):
            self._send(asked, answer)
            return

        def send(key: str | None) -> None:
            if key == "y":
                self._send(asked, answer._replace(confirmed=True))

        scope = "always" if choice == "always" else "for this run"
        effect = f"This allows writing to {spelled(short_path(details['path']))}, {scope}."
        await self.app.push_screen(danger_dialog(effect, details["danger"]), send)

    async def action_deny_with_message(self) -> None:
        if not (asked := self._take_input()):
            return

        def check(message: str) -> str:
            too_long = len(message) > MAX_MESSAGE_CHARACTERS
            return f"Keep it to {MAX_MESSAGE_CHARACTERS:,} characters." if too_long else ""

        def send(message: str | None) -> None:
            if message is not None:
                self._send(asked, Answer("deny", message.strip()))

        # It stays open if the request goes away: the rest of the sentence must not become keys.
        summary = Content.styled(spelled(asked.request.summary)[:200], "bold")
        hint = "What the command reads instead of the output"
        dialog = TextDialog("Deny with a message", summary, placeholder=hint, check=check)
        await self.app.push_screen(dialog, send)
        dialog.set_focus(dialog.input)

    def action_widen(self) -> None:
        if self.asked:
            self.prefix = self.prefix - 1 if self.prefix else card.widest_prefix(self.asked)
            self.redraw()

    def _send(self, asked: control.Asked, answer: Answer) -> None:
        async def send() -> None:
            try:
                await control.answer(asked.request.id, answer)
            except (EnclaveError, OSError) as error:
                report(app, error, "Not answered", "warning")

        app = self.app
        self.arming.reset()
        app.run_worker(send())
        self.answered()

    def answered(self) -> None:
        self.refresh()
