"""The keys that answer a request, shared by its card and its full view."""

import textwrap
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.request import Answer
from enclave_tui.decision.subject import Choice
from enclave_tui.panel.shared.guarded_dialog import danger_dialog
from enclave_tui.panel.shared.input_delay import DelayedInput, LastInput
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.request_text import spelled
from enclave_tui.panel.shared.restart_dialog import restart_dialog
from enclave_tui.protocol import control_client as control
from enclave_tui.widgets.dialogs import TextDialog
from enclave_tui.widgets.keys import Hint, flowed_hints, key_hints

MAX_MESSAGE_CHARACTERS = 2000
# The narrowest answer of any request is on `a`.
_KEYS = {"run": "s", "always": "A"}


def _answer_key(key: str, action: str, label: str) -> Binding:
    # Priority runs the action while its key is still the app's last input. `system` keeps it out
    # of the palette, which would cover the request.
    return Binding(key, action, label, show=False, priority=True, system=True)


class Answering(DelayedInput):
    BINDINGS: ClassVar[list[BindingType]] = [
        _answer_key("a", "choose('once')", "once"),
        _answer_key("s", "choose('run')", "this run"),
        _answer_key("A,shift+a", "choose('always')", "always"),
        _answer_key("S,shift+s", "choose('run', True)", "its family, for this run"),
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
        self.input_delay.reset()

    def takes_input(self) -> bool:
        return self.asked is not None

    def is_cut(self) -> bool:
        return False

    async def action_full_view(self) -> None:
        """Show what `is_cut` leaves out."""

    def key_lines(self, width: int, *more: Hint) -> list[Content]:
        """Return the keys as clickable words, which are dim until they work."""
        if not self.asked:
            return []
        subject = self.asked.request.subject
        allow = [
            (_KEYS[choice] if place else "a", label, f"choose({choice!r})")
            for place, (choice, label) in enumerate(subject.choices.items())
        ]
        deny = [("d", "deny", "choose('deny')"), ("D", "deny with a message", "deny_with_message")]
        widen = [("w", "widen", "widen")] if subject.widest_prefix() else []
        lines = flowed_hints([allow, deny, [*widen, *more]], width)
        if family := subject.family():
            rows = textwrap.wrap(f"this run: {family.summary()}", max(width - 2, 8))
            lines[:0] = [
                key_hints([(" " if index else "S", row, "choose('run', True)")])
                for index, row in enumerate(rows)
            ]
        return (
            lines
            if self.input_delay.has_passed
            else [line.stylize("dim not bold") for line in lines]
        )

    def _take_input(self) -> control.Asked | None:
        return self.asked if self.accepts_input() else None

    async def action_choose(self, choice: Choice, family: bool = False) -> None:
        if not (asked := self._take_input()):
            return
        subject = asked.request.subject
        if family and not subject.family():
            return
        if choice == "once":
            choice = next(iter(subject.choices))
        if choice != "deny" and choice not in subject.choices:
            return
        if choice != "deny" and self.is_cut():
            await self.action_full_view()
            return
        answer = Answer(choice, prefix=self.prefix if choice in ("run", "always") else 0)
        answer = answer._replace(family=family)
        if choice == "deny" or not subject.warning():
            self._send_or_ask(asked, answer)
            return

        def send(key: str | None) -> None:
            if key == "y":
                self._send_or_ask(asked, answer._replace(confirmed=True))

        scope = "always" if choice == "always" else "for this run"
        effect = f"This allows {spelled(subject.effect())}, {scope}."
        await self.app.push_screen(danger_dialog(effect, subject.warning()), send)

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
            self.prefix = (
                self.prefix - 1 if self.prefix else self.asked.request.subject.widest_prefix()
            )
            self.redraw()

    def _send_or_ask(self, asked: control.Asked, answer: Answer) -> None:
        """Send an answer, but ask first if it would start a command from the beginning."""
        loses_work = asked.request.needs_restart and asked.run.restart == "rerun"
        if answer.choice == "deny" or not loses_work:
            self._send(asked, answer)
            return
        always = answer.choice == "always"

        def send(key: str | None) -> None:
            if key == "y" or (key == "n" and always):
                self._send(asked, answer._replace(restart=key == "y"))

        self.app.push_screen(restart_dialog(asked.run, always=always), send)

    def _send(self, asked: control.Asked, answer: Answer) -> None:
        async def send() -> None:
            try:
                await control.answer(asked.request.id, answer)
            except (EnclaveError, OSError) as error:
                report(app, error, "Not answered", "warning")

        app = self.app
        self.input_delay.reset()
        app.run_worker(send())
        self.answered()

    def answered(self) -> None:
        self.refresh()
