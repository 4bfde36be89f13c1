"""The Waiting box: the selected request's card, above a line for each request."""

import os
from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from enclave_tui.base.text import visible_lines
from enclave_tui.panel.run import card
from enclave_tui.panel.run.answering import Answering
from enclave_tui.panel.shared.input_delay import LastInput
from enclave_tui.panel.shared.request_text import spelled
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.protocol import control_client as control
from enclave_tui.widgets.fitting import spread
from enclave_tui.widgets.keys import clickable, panel_key_name

_IDLE = "Nothing is waiting.\n\nWhen a run asks for a command, a host or a folder, answer here."
# What a command's card keeps for its line, its folder and the reason.
_ROWS_BESIDE_PARTS = 6
_FOLDER_COLUMNS, _ROOMY_FROM_ROWS = 10, 14


class WaitingBox(Answering):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "full_view", "full view", tooltip="See the whole request", priority=True),
        Binding("down,j", "move(1)", "next", key_display="↑↓", priority=True, system=True),
        Binding("up,k", "move(-1)", show=False, priority=True),
    ]

    def __init__(self, workspace: Callable[[], str], runs: Runs, last_input: LastInput) -> None:
        super().__init__(last_input)
        self._workspace, self._runs = workspace, runs
        # The width and height that the text may take.
        self._room = (36, 16)
        self._place = 0
        self._cut = False
        self._drawn: Content | None = None
        self._body: tuple[object, card.Body] | None = None

    def on_mount(self) -> None:
        self.border_title = "Waiting"
        self._runs.changed.subscribe(self, self._on_run_event, immediate=True)
        self._clock = self.set_interval(1, self.redraw, pause=True)
        self._follow_queue()

    def fit(self, width: int, height: int) -> None:
        if (width, height) != self._room:
            self._room = (width, height)
            self.restart_delay()

    def _on_run_event(self, event: control.Event) -> None:
        if isinstance(event, control.Asked | control.Settled | control.Refused):
            self._follow_queue()

    def _follow_queue(self) -> None:
        """Keep the selection until its request goes, and then select the next one."""
        waiting = self._runs.waiting
        if self.asked and self.asked.request.id in waiting:
            self._place = list(waiting).index(self.asked.request.id)
        else:
            self._select(self._place)
        if waiting:
            self._clock.resume()
        else:
            self._clock.pause()
        self.show_keys_to_focus()
        self.redraw()
        if self.has_focus:
            self.refresh_bindings()

    def _select(self, place: int) -> None:
        waiting = list(self._runs.waiting.values())
        self._place = max(0, min(place, len(waiting) - 1))
        self.present(waiting[self._place] if waiting else None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "move":
            return len(self._runs.waiting) > 1
        return action != "full_view" or self.asked is not None

    def action_move(self, step: int) -> None:
        self._select((self._place + step) % len(self._runs.waiting))
        self.redraw()

    def action_select(self, request_id: str) -> None:
        if request_id in self._runs.waiting:
            self._select(list(self._runs.waiting).index(request_id))
            self.redraw()

    def turn_to(self, pid: int | None) -> None:
        """Select the first request of the run with this process, unless one of its own is."""
        if self.asked and self.asked.run.pid != pid:
            own = (key for key, asked in self._runs.waiting.items() if asked.run.pid == pid)
            self.action_select(next(own, ""))

    async def action_full_view(self) -> None:
        from enclave_tui.panel.run.request_screen import RequestScreen

        if self.asked:
            workspace = self._workspace()
            view = RequestScreen(self.asked, self.prefix, workspace, self._runs, self.last_input)
            await self.app.push_screen(view)

    def is_cut(self) -> bool:
        return self._cut

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.show_keys_to_focus()

    def show_keys_to_focus(self) -> None:
        way = f"{panel_key_name(self)} to answer" if self.asked and not self.has_focus else ""
        self.border_subtitle = Content(way)

    def redraw(self) -> None:
        """Repaint. Only the floating box changes its height, so only it costs a layout."""
        self._drawn = None
        self.refresh(layout=self.styles.is_auto_height)

    def render(self) -> Content:
        if self._drawn is None:
            self._drawn = self._draw()
        return self._drawn

    def _draw(self) -> Content:
        width, height = self._room
        if not (asked := self.asked):
            if self._runs.problem:
                problem = f"Requests can't reach this panel.\n\n{visible_lines(self._runs.problem)}"
                return Content.styled(problem, "$text-error")
            return Content.styled(_IDLE, "$text-muted")
        head = card.heading(asked, width)
        tail = card.covers(asked, self.prefix, width)
        tail += [Content()] if height >= _ROOMY_FROM_ROWS else []
        tail += self.key_lines(width, ("enter", "full view", "full_view"))
        # The list's rows don't depend on its length, so a new request can't cut the card.
        listed = (height - 10) // 2 if height >= _ROOMY_FROM_ROWS else 0
        body = self._fitted_body(asked, width, height - len(head) - len(tail) - listed)
        lines = [*head, *body.lines, *tail]
        self._cut = body.cut or len(lines) > height
        if len(lines) > height:
            note = Content.styled("The rest needs a taller window", "$text-warning")
            lines = [*lines[: max(1, height - len(tail))], note, *filter(None, tail)]
        lines += self._list(width, height - len(lines))
        return Content("\n").join(line.truncate(width) for line in lines)

    def _fitted_body(self, asked: control.Asked, width: int, height: int) -> card.Body:
        key = (asked.request.id, self._workspace(), width, height)
        if not self._body or self._body[0] != key:
            found = card.fields(asked, key[1], most_parts=max(0, height - _ROWS_BESIDE_PARTS))
            self._body = key, card.body(found, width, height)
        return self._body[1]

    def _list(self, width: int, height: int) -> list[Content]:
        waiting = list(self._runs.waiting.values())
        if len(waiting) < 2 or height < 2:
            return []
        rule = f"─ {self._place + 1} of {len(waiting)} ".ljust(width, "─")
        lines, rows = [Content.styled(rule, "$text-disabled")], height - 1
        start = max(0, min(self._place - rows // 2, len(waiting) - rows))
        is_mixed = len({asked.run.workspace for asked in waiting}) > 1
        for asked in waiting[start : start + rows]:
            folder = Content(spelled(os.path.basename(asked.run.workspace)))
            whose = folder.truncate(_FOLDER_COLUMNS, ellipsis=True) + " " if is_mixed else Content()
            chosen = asked is self.asked
            summary = f"{'▸' if chosen else '·'} {spelled(asked.request.summary[:width])}"
            line = spread(Content(summary), whose + card.countdown(asked), width)
            line = line.stylize("bold" if chosen else "$text-muted")
            lines.append(clickable(line, f"select({asked.request.id!r})"))
        return lines
