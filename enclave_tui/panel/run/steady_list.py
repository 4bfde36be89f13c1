"""A list that a sandbox writes and the user acts on, so it holds still while it is in use."""

import time
from collections.abc import Callable, Hashable, Sequence
from itertools import chain, islice
from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.binding import BindingType
from textual.content import Content

from enclave_tui.panel.run.card import Field, origin, prose
from enclave_tui.panel.shared.input_delay import DelayedInput, LastInput
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.wording import run_name
from enclave_tui.protocol import control_client as control
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.widgets.keys import (
    Hint,
    clickable,
    cursor_keys,
    flowed_hints,
    key_hint,
    key_hints,
    panel_key_name,
)
from enclave_tui.widgets.textual_internals import set_titles

Item = TypeVar("Item")

_FRAME_SECONDS = 0.05


class SteadyList(DelayedInput, Generic[Item]):
    """Shows rows, the selected one's details, and its keys. Only rows in sight are drawn.

    Left alone, it follows its source. While it is held, no row in sight moves.
    """

    BINDINGS: ClassVar[list[BindingType]] = [*cursor_keys()]
    DEFAULT_CSS = "SteadyList { text-wrap: nowrap; &.empty { text-wrap: wrap; } }"
    # Its name in `app.show_box`, and the key that leads here.
    NAME: ClassVar[str]
    KEY: ClassVar[str]
    KEY_ROWS: ClassVar[int]
    WHEN_EMPTY: ClassVar[str]

    def __init__(self, workspace: Callable[[], str], runs: Runs, last_input: LastInput) -> None:
        super().__init__(last_input)
        self.workspace, self.runs = workspace, runs
        self.held = False
        self._items: dict[Hashable, Item] = {}
        self._order: list[Hashable] = []
        self._source: dict[Hashable, Item] = {}
        self._cursor = self._top = 0
        self._room = (36, 12)
        # The keys that lead here from where the focus is.
        self.keys_to_focus = self.KEY
        self._other: SteadyList[Any] | None = None
        # A card has appeared since the user last chose a row, and a key may be meant for it.
        self._interrupted = False
        self._synced_at, self._sync_is_due = 0.0, False

    # What a subclass provides

    def source(self) -> dict[Hashable, Item]:
        """Return the rows in order. A row's key must change with all that an action depends on."""
        raise NotImplementedError

    def default_index(self, items: Sequence[Item]) -> int:
        """Return the row to select while the list isn't held."""
        return max(0, len(items) - 1)

    def line(self, item: Item, width: int) -> Content:
        raise NotImplementedError

    def fields(self, item: Item) -> list[Field]:
        """Return a row's details, the most important first."""
        raise NotImplementedError

    def delayed_hints(self, item: Item) -> list[Hint]:
        raise NotImplementedError

    def outcome(self, item: Item) -> str:
        """Return the text that replaces the keys once they have done their work."""
        return ""

    def other_hints(self) -> list[Hint]:
        return []

    def place_of(self, run: RunInfo) -> list[Field]:
        return origin(run, self.workspace())

    def name_of(self, run: RunInfo) -> Field:
        ended = "" if run.id in self.runs.live else ", which has ended"
        return prose("by", run_name(run.command) + ended, "$text-muted")

    # Following the source

    @property
    def item(self) -> Item | None:
        return self._items[self._order[self._cursor]] if self._order else None

    def on_mount(self) -> None:
        self.runs.changed.subscribe(self, self._watch_queue, immediate=True)
        self.sync()

    def _watch_queue(self, event: control.Event) -> None:
        if self.held and isinstance(event, control.Asked | control.Settled):
            waiting = bool(self.runs.waiting)
            if isinstance(event, control.Asked) or (self._interrupted and not waiting):
                self._interrupted = waiting
                self.restart_delay()
                self.refresh_bindings()

    def source_changed(self) -> None:
        """Show the first change at once, and a flood a few times a second."""
        if not self._sync_is_due:
            self._sync_is_due = True
            wait = self._synced_at + _FRAME_SECONDS - time.monotonic()
            if wait > 0:
                self.set_timer(wait, self.sync)
            else:
                self.sync()

    def sync(self) -> None:
        self._synced_at, self._sync_is_due = time.monotonic(), False
        self._source, was_empty = self.source(), not self._order
        if self.held and not was_empty:
            # Below the rows in sight, those that have gone make room, so a flood can't fill it.
            for key in self._order[self._top + self._list_rows :]:
                if key not in self._source:
                    del self._items[key]
            self._items.update(self._source)
            self._order = list(self._items)
        else:
            self._items, self._order = dict(self._source), list(self._source)
            self._cursor = self.default_index(list(self._items.values()))
            self._top = max(0, len(self._order) - self._list_rows)
            self._scroll_to_cursor()
            self.input_delay.reset()
        self.set_class(not self._order, "empty")
        self._show_titles()
        if self._other:
            self._other._show_titles()
        if self.has_focus:
            self.refresh_bindings()
        self.refresh()

    def hold(self, held: bool) -> None:
        if held != self.held:
            if held and self._sync_is_due:
                self.sync()
            self.held, self._interrupted = held, False
            self.input_delay.reset()
            self.sync()

    def replace_item(self, key: Hashable, change: Callable[[Item], Item]) -> None:
        """Change a row that is held in sight, even if the source has dropped it."""
        if key in self._items:
            self._items[key] = change(self._items[key])
        self.sync()

    def start_afresh(self) -> None:
        self._items, self._order = {}, []
        self.sync()

    # Keys

    def takes_input(self) -> bool:
        return self.held and self.is_in_use and bool(self._order)

    def item_for_input(self) -> Item | None:
        """Return the selected row, if the key or click that is being handled may act on it."""
        return self.item if self.accepts_input() else None

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.restart_delay()

    def action_move(self, step: int) -> None:
        self._point_at(self._cursor + step)

    def _point_at(self, index: int) -> None:
        index = max(0, min(index, len(self._order) - 1))
        if index != self._cursor or self._interrupted:
            self._cursor, self._interrupted = index, False
            self._scroll_to_cursor()
            self.restart_delay()
            self.refresh_bindings()

    @property
    def is_in_use(self) -> bool:
        return self.has_focus and not self._interrupted

    def resume(self) -> None:
        self._point_at(self._cursor)

    def _scroll_to_cursor(self) -> None:
        self._top = max(0, self._cursor - self._list_rows + 1, min(self._top, self._cursor))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < min(self._list_rows, len(self._order) - self._top):
            self._point_at(self._top + offset.y)

    def on_mouse_scroll_down(self) -> None:
        self._wheel(1)

    def on_mouse_scroll_up(self) -> None:
        self._wheel(-1)

    def _wheel(self, step: int) -> None:
        if self.held:
            self.action_move(step)

    # Drawing

    def fit(self, width: int, height: int) -> None:
        if (width, height) != self._room:
            self._room = (width, height)
            self._top = max(0, min(self._top, len(self._order) - self._list_rows))
            self._scroll_to_cursor()
            self.restart_delay()

    def place(self, other: "SteadyList[Any] | None", *, typing: bool) -> None:
        """Record which list shares this one's place, and whether a terminal has the keys."""
        self._other = other
        self.keys_to_focus = f"{panel_key_name(self)} then {self.KEY}" if typing else self.KEY
        self._show_titles()

    def _title(self) -> str:
        return self.NAME.title() + (f" {len(self._order):,}" if self._order else "")

    def _show_titles(self) -> None:
        title = Content(self._title())
        if other := self._other:
            way = key_hint(other.KEY, other._title()).stylize_before("not bold $text-muted")
            title += Content.styled(" │ ", "$text-disabled not bold")
            title += clickable(way, f"app.show_box('{other.NAME}')")
        hint = f"{self.keys_to_focus} to select" if self._order else ""
        hint = "esc back" if self.held else hint
        action = "app.switch_focus('pane')" if self.held else f"app.show_box('{self.NAME}')"
        set_titles(self, title=title, subtitle=clickable(Content(hint), action))

    @property
    def detail_rows(self) -> int:
        return max(2, min(6, self._room[1] // 3))

    @property
    def _list_rows(self) -> int:
        return max(1, self._room[1] - 1 - self.detail_rows - self.KEY_ROWS)

    @property
    def width(self) -> int:
        return self._room[0]

    def has_room_for(self, fields: Sequence[Field]) -> bool:
        """Return whether all these fields show in full, at the top of the details."""
        room = min(self.detail_rows - 1, self._room[1] - self._list_rows - 1)
        lines = list(
            islice(chain.from_iterable(f.lines(self.width) for f in fields), self._room[1])
        )
        return len(lines) <= room and all(line.cell_length <= self.width for line in lines)

    def render(self) -> Content:
        width = self.width
        others = flowed_hints([self.other_hints()], width)
        others = others if self.has_focus else [line.stylize("dim not bold") for line in others]
        if (item := self.item) is None:
            return Content("\n\n").join([Content.styled(self.WHEN_EMPTY, "$text-muted"), *others])
        lines = _padded(self._rows(), self._list_rows)
        place = f"─ {self._cursor + 1:,} of {len(self._order):,} " if len(self._order) > 1 else ""
        lines.append(Content.styled(place.ljust(width, "─"), "$text-disabled"))
        lines += _padded(_details(self.fields(item), width, self.detail_rows), self.detail_rows)
        lines += [self._key_line(item), *others]
        return Content("\n").join(line.truncate(width, ellipsis=True) for line in lines)

    def _rows(self) -> list[Content]:
        lines = []
        for index in range(self._top, min(len(self._order), self._top + self._list_rows)):
            key, chosen = self._order[index], index == self._cursor
            line = self.line(self._items[key], self.width - 2)
            if key not in self._source:
                line = Content.styled(line.plain, "$text-disabled")
            line = Content("▸ " if chosen else "  ") + line
            if chosen and self.has_focus:
                line = line.truncate(self.width, pad=True).stylize_before("bold on $primary 25%")
            lines.append(line)
        return lines

    def _key_line(self, item: Item) -> Content:
        if self._interrupted:
            words = f"A request came. {panel_key_name(self)} to it, {self.KEY} to stay"
            return Content.styled(words, "$text-warning")
        if outcome := self.outcome(item):
            return Content.styled(outcome, "$text-success")
        line = key_hints(self.delayed_hints(item))
        return line if self.input_delay.has_passed else line.stylize("dim not bold")


def _padded(lines: list[Content], height: int) -> list[Content]:
    return lines + [Content()] * (height - len(lines))


def _details(fields: Sequence[Field], width: int, height: int) -> list[Content]:
    lines = chain.from_iterable(field.lines(width) for field in fields)
    shown = list(islice(lines, height + 1))
    # Only a field that is cut in the middle is marked: the rest are remarks.
    if len(shown) > height and shown[height].plain.startswith(" "):
        shown[height - 1] = shown[height - 1].truncate(width - 1) + "…"
    return shown[:height]
