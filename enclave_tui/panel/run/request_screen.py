"""Shows the whole of one request, with a row for each argument."""

import asyncio
from collections.abc import Iterator
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from enclave_tui.panel.run import card
from enclave_tui.panel.run.answering import Answering
from enclave_tui.panel.shared.input_delay import KeyDropped, LastInput
from enclave_tui.panel.shared.request_text import TextRow, labelled
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.protocol import control_client as control
from enclave_tui.widgets.dialogs import Modal, close_hint
from enclave_tui.widgets.fitting import spread, strip_of
from enclave_tui.widgets.textual_internals import UnskippedTimers

_ROWS_BETWEEN_PAUSES = 500
_Line = tuple[str, TextRow, str]


def _lines(found: list[card.Field], width: int) -> Iterator[_Line]:
    """Lay the fields out, the short ones first, so that no arguments can push them away."""
    lists = ("env", "run")
    for field in sorted(found, key=lambda f: lists.index(f.label) if f.label in lists else -1):
        is_list = field.label in lists and field.quote
        parts = ([word] for word in field.words) if is_list else [field.words]
        for number, words in enumerate(parts):
            label = f"{number:>7}" if number and field.label == "run" else field.label
            for index, row in enumerate(field._replace(words=words).rows(width)):
                yield "" if index else label, row, field.style


class Rows(ScrollView, can_focus=False):
    """Lays the rows out a few at a time, and paints only what is in sight."""

    def __init__(self, found: list[card.Field]) -> None:
        super().__init__()
        self._found = found
        self._laid_out: list[_Line] = []
        self._width = 0
        self.complete = False
        self._wants_end = False

    @property
    def rows_below(self) -> int:
        return max(0, len(self._laid_out) - self.scroll_offset.y - self.size.height)

    def on_resize(self) -> None:
        # One column is the scrollbar's.
        if self.size.width - 1 != self._width:
            self._width = self.size.width - 1
            self._lay_out()

    @work(exclusive=True)
    async def _lay_out(self) -> None:
        self._laid_out, self.complete = [], False
        for line in _lines(self._found, self._width):
            self._laid_out.append(line)
            if (count := len(self._laid_out)) % _ROWS_BETWEEN_PAUSES == 0:
                # A new size costs a frame, so it is announced each time that it has doubled.
                if count >= 2 * self.virtual_size.height:
                    self.virtual_size = Size(self._width, count)
                await asyncio.sleep(0)
        self.virtual_size, self.complete = Size(self._width, len(self._laid_out)), True
        self.refresh()
        if self._wants_end:
            self.action_scroll_end()

    def action_scroll_end(self) -> None:
        self._wants_end = not self.complete
        self.scroll_end(animate=False)

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        line = labelled(*self._laid_out[index]) if index < len(self._laid_out) else Content()
        return strip_of(self, line, self.visual_style)


class _Keys(Answering):
    def __init__(self, rows: Rows, last_input: LastInput) -> None:
        super().__init__(last_input)
        self._rows = rows
        self._end_seen = False

    def on_mount(self) -> None:
        self.set_interval(1, self.redraw)
        self.watch(self._rows, "scroll_y", self.redraw)
        self.watch(self._rows, "virtual_size", self.redraw)

    def redraw(self) -> None:
        self.refresh(layout=True)

    def is_cut(self) -> bool:
        self._end_seen |= self._rows.complete and not self._rows.rows_below
        return not self._end_seen

    async def action_full_view(self) -> None:
        self._rows.scroll_page_down(animate=False)

    def answered(self) -> None:
        self.screen.dismiss()

    def render(self) -> Content:
        width = self.container_size.width or self.app.size.width
        if not self.asked:
            return Content.styled("\nThis request is no longer waiting.", "$text-warning")
        note = ""
        if self.is_cut() and self._rows.rows_below:
            note = f"{self._rows.rows_below:,} more rows below. See the end to allow it."
        left = Content.styled(f"denied in {card.countdown(self.asked)}", "$text-muted")
        lines = [spread(Content.styled(note, "$text-warning"), left, width)]
        lines += card.covers(self.asked, self.prefix, width)
        return Content("\n").join(lines + self.key_lines(width))


class RequestScreen(UnskippedTimers, Modal[None]):
    """Shows a request in full. It outlasts the request, so the next key lands on no other."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss"),
        Binding("down,j", "scroll('scroll_down')"),
        Binding("up,k", "scroll('scroll_up')"),
        Binding("pagedown,space", "scroll('page_down')"),
        Binding("pageup", "scroll('page_up')"),
        Binding("home,g", "scroll('scroll_home')"),
        Binding("end,G", "scroll('scroll_end')"),
    ]
    DEFAULT_CSS = """
    RequestScreen {
        Vertical {
            width: 120; max-width: 100%; height: 100%; max-height: 36; padding: 0 1;
            background: $surface; border: round $warning; border-title-style: bold;
        }
        Rows { height: 1fr; overflow-x: hidden; text-wrap: nowrap; scrollbar-size-vertical: 1; }
        _Keys { height: auto; text-wrap: nowrap; }
    }
    """

    def __init__(
        self, asked: control.Asked, prefix: int, workspace: str, runs: Runs, last_input: LastInput
    ) -> None:
        super().__init__()
        self._asked, self._runs = asked, runs
        self.rows = Rows(card.fields(asked, workspace))
        self.keys = _Keys(self.rows, last_input)
        self.keys.present(asked)
        self.keys.prefix = prefix

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = Content(" · ").join([*card.titles(self._asked)])
            box.border_subtitle = Content("↑↓ scroll · end · ") + close_hint("esc back")
            yield from (self.rows, self.keys)

    def on_mount(self) -> None:
        self.set_focus(self.keys)
        self._runs.changed.subscribe(self, self._check_waiting, immediate=True)
        self._check_waiting(None)

    def _check_waiting(self, _: object) -> None:
        if self.keys.asked and self._asked.request.id not in self._runs.waiting:
            self.keys.present(None)
            self.keys.redraw()

    async def action_scroll(self, action: str) -> None:
        await self.rows.run_action(action)

    def on_key_dropped(self, event: KeyDropped) -> None:
        """Say so in the border, as this view may cover the footer."""
        box = self.query_one(Vertical)
        if (usual := box.border_subtitle) != event.reason:
            box.border_subtitle = event.reason
            self.set_timer(2, lambda: setattr(box, "border_subtitle", usual))
