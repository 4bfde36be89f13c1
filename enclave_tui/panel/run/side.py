"""The boxes beside the pane. Until they are wanted there, one at a time floats over it."""

from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget

from enclave_tui.panel.run.adoption import take_endings
from enclave_tui.panel.run.blocked_box import BlockedBox
from enclave_tui.panel.run.network_box import NetworkBox
from enclave_tui.panel.run.steady_list import SteadyList
from enclave_tui.panel.run.waiting_box import WaitingBox
from enclave_tui.panel.shared.input_delay import DelayedInput, LastInput
from enclave_tui.panel.shared.notices import Toasts
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.protocol import control_client as control
from enclave_tui.widgets.terminal import TerminalPane

# Below these, a column would leave the pane too narrow or its boxes too short.
DOCKED_FROM_COLUMNS, DOCKED_FROM_ROWS = 120, 26
_FLOATING_CARD, _FLOATING_LIST = (72, 24), (62, 16)
# In a narrow window a card is a banner, which leaves the latest output whole below it.
_BANNER_ROWS = 14
# A box's border and padding.
_FRAME_COLUMNS, _FRAME_ROWS = 4, 2
_SHORTEST_LIST, _BOTH_LISTS_FROM_ROWS = 11, 25


class Side(Widget):
    DEFAULT_CSS = """
    Side {
        height: 100%; layout: vertical;
        & > * {
            padding: 0 1; background: $background; border: round $border-blurred;
            border-title-color: $text-muted; border-subtitle-color: $text-muted;
        }
        & > *:focus {
            border: round $primary; border-title-color: $text-primary; border-title-style: bold;
        }
        & > WaitingBox.asking {
            border: round $warning 60%; border-subtitle-color: $text-warning;
        }
        & > WaitingBox.asking:focus { border: heavy $warning; border-title-color: $text-warning; }
        &.floating { dock: right; height: auto; }
        &.floating > * { background: $surface; }
    }
    """

    class Covers(Message):
        """A floating card has come, gone or changed its size."""

        def __init__(self, rows: int, from_column: int) -> None:
            super().__init__()
            self.rows, self.from_column = rows, from_column

    def __init__(self, runs: Runs, last_input: LastInput, workspace: Callable[[], str]) -> None:
        super().__init__()
        self._runs = runs
        self.queue = WaitingBox(workspace, runs, last_input)
        self.blocked = BlockedBox(workspace, runs, last_input)
        self.network = NetworkBox(workspace, runs, last_input)
        self.floating = False
        # The width that the pane gives up.
        self.columns_taken = 0
        # What had the focus last. Another window's taking it changes nothing here.
        self._front: Widget | None = None
        self._room, self._zoomed = (80, 21), False
        # Only the user opens the column, by going to a list, as that resizes the pane.
        self._is_open = False

    @property
    def has_list_in_front(self) -> bool:
        return isinstance(self._front, SteadyList)

    def compose(self) -> ComposeResult:
        yield from (self.queue, self.blocked, self.network)

    def on_mount(self) -> None:
        self._toasts = Toasts(self.app, self._is_deciding)
        self.call_after_refresh(lambda: self._toasts.add(take_endings()))
        self._runs.changed.subscribe(self, self._on_run_event, immediate=True)

    def _is_deciding(self) -> bool:
        return bool(self._runs.waiting) or isinstance(self.screen.focused, SteadyList)

    def on_descendant_focus(self) -> None:
        self._toasts.update()

    def on_descendant_blur(self, event: events.DescendantBlur) -> None:
        if event.widget is self.blocked:
            self._toasts.drop()
        self._toasts.update()

    def _on_run_event(self, event: control.Event) -> None:
        self._toasts.follow(event)
        if isinstance(event, control.Asked | control.Settled):
            self._show_queue()

    def fit(self, columns: int, rows: int, *, zoomed: bool) -> None:
        self._room, self._zoomed = (columns, rows), zoomed
        self._arrange()

    def turn_to(self, pid: int | None) -> None:
        """Switch to another pane's run. The boxes name the folder of any other run."""
        self.queue.turn_to(pid)
        self.blocked.sync()
        for box in (self.queue, self.blocked, self.network):
            box.restart_delay()

    def focus_box(self, box: Widget) -> None:
        self.bring_forward(box)
        self.screen.set_focus(box, scroll_visible=False)
        if isinstance(box, SteadyList):
            box.resume()

    def bring_forward(self, focused: Widget) -> None:
        if focused is not self._front:
            self._front = focused
            self._is_open = self.has_list_in_front or (self._is_open and bool(self.blocked.item))
            self.blocked.hold(focused is self.blocked)
            self.network.hold(focused is self.network)
            self._arrange()

    def _arrange(self) -> None:
        """Size the boxes by the window, the zoom and the focus. A run never moves one."""
        columns, rows = self._room
        has_room = columns >= DOCKED_FROM_COLUMNS and rows >= DOCKED_FROM_ROWS
        self.floating = self._zoomed or not (has_room and self._is_open)
        self.columns_taken = 0 if self.floating else min(64, max(40, columns // 3))
        width, heights = self._floating_sizes() if self.floating else self._docked_sizes()
        self.set_class(self.floating, "floating")
        self.styles.width = width
        # The strip of panes stays in sight.
        self.styles.offset = (0, int(self.floating and not self._zoomed))
        boxes: tuple[DelayedInput, ...] = (self.queue, self.blocked, self.network)
        for box, height in zip(boxes, heights, strict=True):
            box.display = bool(height)
            if height:
                box.styles.height = "auto" if self.floating and box is self.queue else height
                box.fit(width - _FRAME_COLUMNS, height - _FRAME_ROWS)
        typing = isinstance(self._front, TerminalPane)
        self.blocked.place(None if all(heights) else self.network, typing=typing)
        self.network.place(None if all(heights) else self.blocked, typing=typing)
        self._show_queue()

    def show_keys(self) -> None:
        """Draw the boxes' hints again, as the panel key has changed."""
        self._arrange()
        self.queue.show_keys_to_focus()

    def _floating_sizes(self) -> tuple[int, list[int]]:
        """Return the width, and each box's height."""
        is_list = self.has_list_in_front
        width, height = _FLOATING_LIST if is_list else _FLOATING_CARD
        if not is_list and self._room[0] < DOCKED_FROM_COLUMNS:
            width, height = self._room[0], max(_BANNER_ROWS, self._room[1] // 2)
        height = max(1, min(height, self._room[1] - (0 if self._zoomed else 1)))
        heights = [0, *self._for_one_list(height)] if is_list else [height, 0, 0]
        return min(width, self._room[0]), heights

    def _docked_sizes(self) -> tuple[int, list[int]]:
        rows = self._room[1]
        queue = min(rows - _SHORTEST_LIST, max(16, rows * 2 // 5))
        if (rest := rows - queue) < _BOTH_LISTS_FROM_ROWS or not self.network.item:
            return self.columns_taken, [queue, *self._for_one_list(rest)]
        network = max(_SHORTEST_LIST, rest * 3 // 8)
        return self.columns_taken, [queue, rest - network, network]

    def _for_one_list(self, height: int) -> list[int]:
        return [0, height] if self._front is self.network else [height, 0]

    def _show_queue(self) -> None:
        asking = bool(self._runs.waiting)
        self.queue.set_class(asking, "asking")
        # An empty floating queue takes no room, yet holds the focus for the panel's keys.
        empty = self.floating and self.queue.display and not asking
        self.styles.max_height = 0 if empty else None
        self.call_after_refresh(self.on_resize)

    def on_resize(self) -> None:
        is_card = self.floating and self.queue.display and self._runs.waiting
        rows = self.size.height if is_card else 0
        self.post_message(self.Covers(rows, max(0, self.region.x - 1)))
