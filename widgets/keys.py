"""Key bindings, and the clickable words that tell of them."""

from collections.abc import Sequence

from textual.binding import Binding
from textual.content import Content
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Static

# A key, what it does, and its action.
Hint = tuple[str, str, str]
ALL_THE_WAY = 1 << 30
# The one key that a running pane leaves alone. The app turns the user's own choice into it.
PANEL_KEY = "f12"


def panel_key_name(widget: Widget) -> str:
    """Return the panel key as hints spell it."""
    return widget.app.get_key_display(Binding(PANEL_KEY, ""))


def in_order(keys: str, action: str, label: str = "", tooltip: str = "") -> Binding:
    """Bind keys so that they act before the next key is routed. Text fields keep their letters."""
    return Binding(keys, action, label, show=bool(label), tooltip=tooltip, priority=True)


def cursor_keys(page_action: str = "move", page: int = 10) -> list[Binding]:
    """Return the cursor's bindings for a list that has `action_move(steps)`."""
    return [
        in_order("down,j", "move(1)"),
        in_order("up,k", "move(-1)"),
        in_order("pagedown", f"{page_action}({page})"),
        in_order("pageup", f"{page_action}(-{page})"),
        in_order("end", f"move({ALL_THE_WAY})"),
        in_order("home", f"move(-{ALL_THE_WAY})"),
    ]


def clickable(content: Content, action: str) -> Content:
    return content.stylize(Style.from_meta({"@click": action}))


def key_hint(key: str, label: str) -> Content:
    return Content.assemble((key, "bold $text-primary"), f" {label}")


def key_hints(hints: Sequence[Hint], gap: str = "  ") -> Content:
    return Content(gap).join(clickable(key_hint(key, label), does) for key, label, does in hints)


def pressable(keys: Sequence[tuple[str, str]], gap: str = "   ") -> Content:
    """Show keys and what they do. A click presses the key."""
    names = {"esc": "escape"}
    hints = [(key, label, f"app.simulate_key({names.get(key, key)!r})") for key, label in keys]
    return key_hints(hints, gap)


def flowed_hints(groups: Sequence[Sequence[Hint]], width: int) -> list[Content]:
    """Lay hints out in lines. Groups share a line when they fit, and are never split."""
    lines: list[Content] = []
    for line in filter(None, map(key_hints, groups)):
        if lines and lines[-1].cell_length + 3 + line.cell_length <= width:
            lines[-1] += Content("   ") + line
        else:
            lines.append(line)
    return lines


class Hints(Static):
    """Words that can be clicked, and that keep their own colours."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
