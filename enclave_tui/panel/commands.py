"""Everything that the palette offers."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from enclave_tui.base.text import short_path
from enclave_tui.panel.palette import Command, bound_commands
from enclave_tui.panel.shared.request_text import spelled
from enclave_tui.panel.tabs import TABS

if TYPE_CHECKING:
    from enclave_tui.panel.app import PanelApp

_MAX_PORTS = 20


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
            title = f"Go to pane: {label.title} in {short_path(label.workspace)}"
            note = "waiting" if label.waiting else ""
            yield Command(title, note, app, f"show_pane({number}, True)")
    for name in sorted(app.available_themes, key=lambda name: ("enclave" not in name, name)):
        note = "in use" if name == app.theme else ""
        yield Command(f"Theme: {name}", note, app, f"use_theme({name!r})")


def _side_commands(app: "PanelApp") -> Iterator[Command]:
    """What allows something leads to its box, where the row can be seen and the key is armed."""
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
