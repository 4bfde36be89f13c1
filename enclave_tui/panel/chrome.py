"""What is around the tabs: the header, the tab bar, the footer and the window's title."""

import os
from collections.abc import Sequence
from typing import Any

from textual.app import App
from textual.content import Content

from enclave_tui.base.text import short_path, visible
from enclave_tui.panel.attention import Attention
from enclave_tui.panel.run.pane import Pane
from enclave_tui.panel.shared import status
from enclave_tui.widgets.bars import KeyBar, StatusBar, TabBar


class Chrome:
    def __init__(self, app: App[Any], tabs: Sequence[str]) -> None:
        self.attention = Attention(app)
        self.header, self.tab_bar, self.footer = StatusBar(), TabBar(tabs), KeyBar()
        self.tab_bar.active = tabs[0]

    def show(self, pane: Pane, waiting: int, *, zoomed: bool) -> None:
        workspace = pane.session.selection.workspace
        states = status.boundary(pane.session, pane.run, usable=not pane.preflight.unavailable)
        on_host = states[0].plain.startswith(status.HOST_MARK.plain)
        badge = status.waiting_badge(waiting)
        self.header.place = short_path(workspace)
        self.header.states, self.header.alert = states, badge
        self.header.set_class(on_host, "host")
        # Zooming hides the header, so the footer takes over what must never be missed.
        marks = filter(None, [status.HOST_MARK if on_host else None, self.tab_bar.alert, badge])
        self.footer.alert = Content(" ").join(marks if zoomed else [])
        title = f"enclave: {visible(os.path.basename(workspace))}"
        self.attention.set_title(f"● {waiting} waiting · {title}" if waiting else title)
