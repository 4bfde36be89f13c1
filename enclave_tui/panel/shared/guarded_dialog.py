"""A question that can open while the user is typing something else."""

from textual import events
from textual.await_complete import AwaitComplete
from textual.content import Content
from textual.widgets import Button

from enclave_tui.base.text import visible
from enclave_tui.panel.shared.input_delay import INPUT_DELAY_SECONDS, TOO_SOON
from enclave_tui.widgets.dialogs import ChoiceDialog, Option


class GuardedDialog(ChoiceDialog):
    """A dialog that takes answers only after a pause, and "y" only once its end was in sight."""

    must_see_end = True
    _quiet_since = float("inf")

    def on_mount(self, event: events.Mount) -> None:
        self._quiet_since = event.time

    def is_ready_at(self, time: float) -> bool:
        return time - self._quiet_since >= INPUT_DELAY_SECONDS

    def on_key(self, event: events.Key) -> None:
        if not event.is_printable:
            return
        self._drop_if_early(event)
        # An answer that came too early doesn't delay the next try; other typing does.
        if all(event.character != option.key for option in self.options):
            self._quiet_since = event.time
            self.set_focus(self.query_one("#body"))

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self._drop_if_early(event)

    def _drop_if_early(self, event: events.Key | Button.Pressed) -> None:
        if not self.is_ready_at(event.time):
            event.stop().prevent_default()
            self.query_one("#box").border_subtitle = TOO_SOON

    def dismiss(self, result: str | None = None) -> AwaitComplete:
        body = self.query_one("#body")
        is_end_hidden = not body.size or body.scroll_y < body.max_scroll_y
        if result == "y" and self.must_see_end and is_end_hidden:
            body.scroll_page_down(animate=False)
            self.query_one("#box").border_subtitle = "see the end to allow it"
            return AwaitComplete()
        return super().dismiss(result)


def danger_dialog(effect: str, danger: str) -> GuardedDialog:
    """Return the warning before a grant that uncovers a secret or a protected path."""
    body = Content.assemble(effect, "\n\n", (visible(danger), "bold $text-error"))
    return GuardedDialog("Danger", body, [Option("y", "allow it anyway")], danger=True)
