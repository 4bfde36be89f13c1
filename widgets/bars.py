"""The one-line bars around the tabs. They have no child widgets, so they repaint at once."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from enclave_tui.widgets.fitting import shortened, spread
from enclave_tui.widgets.keys import PANEL_KEY, clickable, key_hint
from enclave_tui.widgets.textual_internals import UnskippedTimers


class Bar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; text-wrap: nowrap; }"

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False


class StatusBar(Bar):
    """Shows the product's name, a path that is shortened to fit, a state and an alert.

    The name is the first to go when the path would be too short to know.
    """

    DEFAULT_CSS = "StatusBar { background: $panel; }"

    place = reactive("")
    # The first of these that fits is shown.
    states: reactive[Sequence[Content]] = reactive((Content(),), always_update=True)
    alert = reactive(Content(), always_update=True)

    def render(self) -> Content:
        name = Content.styled("enclave  ", "bold $text-primary")
        room = self.size.width - name.cell_length - self.alert.cell_length - 4
        wanted = min(cell_len(self.place), 16)
        state = next((s for s in self.states if s.cell_length + wanted <= room), self.states[-1])
        if state.cell_length + wanted > room:
            name, room = Content(), room + name.cell_length
        place = shortened(self.place, max(room - state.cell_length, 8), head=0)
        if place != self.place and "/" in place[:8]:
            # The last letters of a folder's name would read as a name of their own.
            place = "…" + place[place.index("/") :]
        return spread(Content.assemble(name, place, "   ", state), self.alert, self.size.width)


class TabBar(Bar):
    DEFAULT_CSS = "TabBar { padding: 0; }"

    active = reactive("")
    alert = reactive(Content())

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self._names = names

    def render(self) -> Content:
        labels = []
        for number, name in enumerate(self._names, 1):
            label = Content.assemble((f" {number} ", "$text-muted"), f"{name.title()} ")
            if name == self.active:
                label = Content.styled(label.plain, "bold reverse $primary")
            labels.append(clickable(label, f"app.show_tab('{name}')"))
        line = Content(" ").join(labels)
        if line.cell_length + self.alert.cell_length + 2 > self.size.width:
            line = Content().join(label[:-1] for label in labels)
        return spread(line, self.alert, self.size.width - 1)


class KeyBar(UnskippedTimers, Bar):
    """Shows the keys that work now. If not all fit, those for the panel and for help stay."""

    KEPT = ("exclamation_mark", "slash", "question_mark")

    alert = reactive(Content(), always_update=True)

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())
        self.app.screen_change_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        hints: dict[str, Content] = {}
        kept = []
        # Behind a dialog, none of them works.
        active = self.screen.active_bindings if self.screen.is_active else {}
        for key in sorted(active, key=lambda key: key != PANEL_KEY):
            _, binding, enabled, _ = active[key]
            if binding.show and enabled:
                hint = key_hint(self.app.get_key_display(binding), binding.description)
                hint = clickable(hint, f"app.simulate_key({key!r})")
                if key in self.KEPT:
                    kept.append(hint)
                else:
                    hints.setdefault(binding.action, hint)
        shown, room = list(hints.values()), self.size.width - self.alert.cell_length
        for gap in ("   ", "  "):
            if (line := Content(gap).join(shown + kept)).cell_length <= room:
                break
        while shown and line.cell_length > room:
            shown.pop()
            line = Content("  ").join(shown + kept)
        return spread(line, self.alert, self.size.width)
