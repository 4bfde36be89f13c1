"""Modal questions. Titles and bodies are shown as text, never as markup."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

from textual import events
from textual.app import App, ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from enclave_tui.base.text import visible
from enclave_tui.widgets.keys import Hints, clickable, pressable
from enclave_tui.widgets.textual_internals import OrderlyScreen

Result = TypeVar("Result")


class Option(NamedTuple):
    # The key that picks it, which is also the dialog's result.
    key: str
    label: str


SAVE, DISCARD = Option("s", "save"), Option("d", "discard")


def close_hint(words: str) -> Content:
    """Return words for a modal's bottom border, which close it when clicked."""
    return clickable(Content(words), "screen.dismiss")


class Modal(ModalScreen[Result], OrderlyScreen[Result]):
    DEFAULT_CSS = "Modal { align: center middle; }"
    # Set where there is nothing to lose by a stray click.
    CLOSES_ON_OUTSIDE_CLICK: ClassVar[bool] = False

    def on_click(self, event: events.Click) -> None:
        if self.CLOSES_ON_OUTSIDE_CLICK and event.widget is self:
            self.dismiss()

    def dismiss(self, result: Result | None = None) -> AwaitComplete:
        # Of two quick keys, the second would close whatever lies below, even the panel.
        return super().dismiss(result) if self.is_active else AwaitComplete()


class Dialog(Modal[str | None]):
    """A titled box. Escape dismisses it with None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "cancel")]
    DEFAULT_CSS = """
    Dialog {
        #box {
            width: 76; max-width: 100%; height: auto; max-height: 100%;
            padding: 1 2; background: $surface;
            border: round $primary; border-title-style: bold;
        }
        #box.danger { border: round $error; }
        #body { height: auto; max-height: 60vh; margin-bottom: 1; scrollbar-size-vertical: 1; }
        #options { height: auto; }
        Button { margin-right: 2; min-width: 0; }
        #problem { color: $text-error; height: auto; }
    }
    """

    def __init__(self, title: str, body: str | Content, *, danger: bool = False) -> None:
        super().__init__()
        self._heading, self._body, self._danger = title, body, danger

    def compose(self) -> ComposeResult:
        with Vertical(id="box", classes="danger" if self._danger else "") as box:
            box.border_title = Content(visible(self._heading))
            if self._body:
                yield VerticalScroll(Static(self._body, markup=False), id="body")
            yield from self.compose_controls()

    def compose_controls(self) -> ComposeResult:
        yield from ()


class InfoDialog(Dialog):
    CLOSES_ON_OUTSIDE_CLICK = True
    AUTO_FOCUS = "#body"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,q", "dismiss")]

    def compose_controls(self) -> ComposeResult:
        yield Hints(pressable([("esc", "close")]))


class ChoiceDialog(Dialog):
    """Offers options. Enter picks none until a button has the focus, so habit can't confirm."""

    AUTO_FOCUS = "#body"

    def __init__(
        self, title: str, body: str | Content, options: Sequence[Option], *, danger: bool = False
    ) -> None:
        super().__init__(title, body, danger=danger)
        has_a_no = any(option.key == "n" for option in options)
        self.options = options if has_a_no else [*options, Option("esc", "cancel")]

    def compose_controls(self) -> ComposeResult:
        with Horizontal(id="options"):
            for key, label in self.options:
                yield Button(Content.assemble((key, "bold"), f" {label}"), name=key, compact=True)

    def on_key(self, event: events.Key) -> None:
        if any(event.character == option.key for option in self.options):
            event.stop()
            self.dismiss(event.character)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        event.stop()
        self.dismiss(None if event.button.name == "esc" else event.button.name)


async def confirm_danger(app: App[Any], title: str, body: str | Content, option: Option) -> bool:
    """Ask before something dangerous, and return whether to do it. Call it from a worker."""
    return bool(await app.push_screen_wait(ChoiceDialog(title, body, [option], danger=True)))


class TextDialog(Dialog):
    """Asks for one line. `check` returns what is wrong with it, or nothing."""

    AUTO_FOCUS = "Input"

    def __init__(
        self,
        title: str,
        body: str | Content = "",
        *,
        value: str = "",
        placeholder: str = "",
        check: Callable[[str], str] = lambda _: "",
    ) -> None:
        super().__init__(title, body)
        self._check = check
        self.input = Input(value, placeholder, compact=True)

    def compose_controls(self) -> ComposeResult:
        yield self.input
        yield Static(id="problem", markup=False)
        yield Hints(pressable([("enter", "confirm"), ("esc", "cancel")]))

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self.query_one("#problem", Static).update(event.value and self._check(event.value))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if problem := self._check(event.value):
            self.query_one("#problem", Static).update(problem)
        else:
            self.dismiss(event.value)
