"""The command palette. It matches as keys arrive, so Enter never acts on a stale list."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.dom import DOMNode
from textual.fuzzy import Matcher
from textual.widgets import Input, OptionList

from enclave_tui.base.workspaces import workspace_name
from enclave_tui.panel.shared.request_text import spelled
from enclave_tui.panel.tabs import TABS
from enclave_tui.widgets.dialogs import Modal, close_hint
from enclave_tui.widgets.fitting import spread
from enclave_tui.widgets.textual_internals import ChoiceList, is_enabled

if TYPE_CHECKING:
    from enclave_tui.panel.app import PanelApp

# The text, and the border, padding and scrollbar around it.
_WIDTH, _FRAME = 70, 6
_MAX_PORTS = 20


class Command(NamedTuple):
    title: str
    # Its key, or its /name.
    shortcut: str
    node: DOMNode
    action: str


def bound_commands(node: DOMNode) -> Iterator[Command]:
    """Yield a command for each usable binding that one of our own classes declares."""
    app, seen = node.app, set()
    for kind in type(node).__mro__:
        if not kind.__module__.startswith("enclave_tui"):
            continue
        for binding in Binding.make_bindings(vars(kind).get("BINDINGS", ())):
            title = binding.tooltip or binding.description
            if not title or binding.system or binding.action in seen:
                continue
            seen.add(binding.action)
            if is_enabled(node, binding.action):
                title = title[0].upper() + title[1:]
                yield Command(title, app.get_key_display(binding), node, binding.action)


def matching(commands: Sequence[Command], query: str) -> list[Command]:
    query = query.strip().lstrip("/").lower()[:100]
    if not query:
        return list(commands)
    matcher = Matcher(query)

    def score(command: Command) -> tuple[bool, bool, float]:
        named = command.shortcut.startswith(f"/{query}")
        return named, query in command.title.lower(), matcher.match(command.title)

    return sorted((c for c in commands if any(score(c))), key=score, reverse=True)


class _Query(Input):
    async def on_key(self, event: events.Key) -> None:
        # A binding would act only after the keys that follow have changed the text.
        if event.key == "enter":
            event.stop()
            await self.action_submit()


class Palette(Modal[Command | None]):
    AUTO_FOCUS = "Input"
    CLOSES_ON_OUTSIDE_CLICK = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("down,ctrl+n", "move('cursor_down')"),
        Binding("up,ctrl+p", "move('cursor_up')"),
        Binding("pagedown", "move('page_down')"),
        Binding("pageup", "move('page_up')"),
    ]
    DEFAULT_CSS = f"""
    Palette {{
        align: center top;
        Vertical {{
            width: {_WIDTH + _FRAME}; max-width: 100%; height: 20; max-height: 85%;
            margin-top: 2; padding: 0 1;
            background: $surface; border: round $primary; border-title-style: bold;
        }}
        Input {{ margin-bottom: 1; }}
        OptionList {{
            height: 1fr; background: $surface; scrollbar-size-vertical: 1;
            text-wrap: nowrap; text-overflow: ellipsis;
            & > .option-list--option-highlighted {{
                color: $block-cursor-foreground; background: $block-cursor-background;
                text-style: bold;
            }}
        }}
    }}
    """

    def __init__(self, commands: Sequence[Command]) -> None:
        super().__init__()
        self._commands = commands
        self._matches: list[Command] = []
        self._list = ChoiceList(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = "Commands"
            box.border_subtitle = Content("enter run · ") + close_hint("esc close")
            yield _Query(placeholder="Type a few letters, or a name such as /doctor", compact=True)
            yield self._list

    def on_mount(self) -> None:
        self._show("")
        self.set_focus(self.query_one(Input))

    def _show(self, query: str) -> None:
        self._matches = matching(self._commands, query)
        width = min(_WIDTH, self.app.size.width - _FRAME)
        self._list.set_options(
            spread(Content(c.title), Content.styled(c.shortcut, "bold"), width)
            for c in self._matches
        )
        if self._matches:
            self._list.highlighted = 0
        else:
            self._list.add_option(Content.styled("No command matches.", "$text-muted"))

    def on_input_changed(self, event: Input.Changed) -> None:
        self._show(event.value)

    def on_input_submitted(self) -> None:
        if self._matches:
            self.dismiss(self._matches[self._list.highlighted or 0])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self._matches and self._list.still_lists(event):
            self.dismiss(self._matches[event.option_index])

    async def action_move(self, action: str) -> None:
        await self._list.run_action(action)


def commands(app: "PanelApp") -> Iterator[Command]:
    focused = app.focused.ancestors_with_self if app.focused else []
    if app.runs.waiting:
        yield Command("Answer the waiting request", "", app, "show_box('queue')")
    for node in dict.fromkeys([*focused, app.tabs[app.active_tab]]):
        yield from bound_commands(node) if node is not app else ()
    yield from _side_commands(app)
    yield Command("New pane", "+", app, "new_pane")
    for tab, spec in TABS.items():
        for name, title, section in spec.commands:
            yield Command(title, name, app, f"show_tab({tab!r}, {section!r})")
    yield Command(
        "Review or revoke trust in this workspace", "/workspace-trust", app, "review_trust"
    )
    yield Command("Open another workspace in this pane", "/workspace", app, "change_workspace")
    yield from bound_commands(app)
    for number, label in enumerate(app.run_tab.labels()):
        if app.run_tab.panes[number] is not app.run_tab.pane:
            title = f"Go to pane: {label.title} in {workspace_name(label.workspace)}"
            note = "waiting" if label.waiting else ""
            yield Command(title, note, app, f"show_pane({number}, True)")
    for name in sorted(app.available_themes, key=lambda name: ("enclave" not in name, name)):
        note = "in use" if name == app.theme else ""
        yield Command(f"Theme: {name}", note, app, f"use_theme({name!r})")


def _side_commands(app: "PanelApp") -> Iterator[Command]:
    """Yield the side boxes' commands. One that allows something only leads to its box."""
    blocked = app.run_tab.side.blocked
    yield Command("Blocked: see and allow what was refused", "b", app, "show_box('blocked')")
    noise = "hide" if blocked.shows_noise else "show"
    yield Command(f"Blocked: {noise} harmless noise", "h", blocked, "noise")
    if blocked.item or app.run_tab.pane.last_run:
        yield Command("Suggest settings from what was blocked", "g", app, "suggest_settings")
    yield Command("Network: see hosts and publish ports", "N", app, "show_box('network')")
    ports = [port for ports in app.runs.traffic.ports.values() for port in ports]
    for port in ports[:_MAX_PORTS]:
        verb = "Withdraw" if port.published else "Publish"
        title = f"{verb} port {port.port} ({spelled(port.program[:30])})"
        action = f"set_published({port.run.id!r}, {port.port}, {not port.published})"
        yield Command(title, "p", app.run_tab.side.network, action)
