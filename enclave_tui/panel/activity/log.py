"""The Activity tab's log: it is read from disk, filtered, and parsed only where it is in sight."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, Static

from enclave_tui.base.text import counted, visible
from enclave_tui.panel.activity import text
from enclave_tui.protocol.log import logged_runs, size_of
from enclave_tui.protocol.log_filter import Filter
from enclave_tui.protocol.log_reading import RunSummary, Tail, has_dropped_events, summarise_run
from enclave_tui.widgets.cursor_list import LineList

# "All runs" stops adding older ones here. Each can still be opened by itself.
MAX_BYTES_TOGETHER = 64 << 20
# Filtering lets keys and painting through after this many lines.
_SLICE = 1000
_WIDE_COLUMNS = 120


class Reading(NamedTuple):
    # Newest first, as are the lines.
    runs: list[RunSummary]
    lines: list[bytes]
    # Whether the lines go on top of those read before, or replace them.
    continues: bool
    # What the lines leave out.
    note: str


class History:
    """Reads logs from where it last stopped. Its methods block, so call one at a time."""

    def __init__(self) -> None:
        self._tail = Tail()
        self._shown: set[str] = set()
        self._ended: dict[str, RunSummary] = {}

    def read(self, workspace: str, elsewhere: Mapping[str, str], chosen: str) -> Reading:
        """Read the `chosen` run, or all. `elsewhere` maps other runs' ids to their workspaces."""
        files: dict[str, list[str]] = {}
        runs = []
        for place in {workspace, *elsewhere.values()}:
            for run_id, paths in logged_runs(place).items():
                if place == workspace or run_id in elsewhere:
                    files[run_id] = paths
                    runs.append(self._ended.get(run_id) or summarise_run(place, run_id, paths[0]))
        self._ended = {run.id: run for run in runs if run.state == "exited"}
        runs.sort(key=lambda run: files[run.id][0].rpartition("/")[2], reverse=True)

        shown, note = ({chosen}, "") if chosen in files else _newest(runs, files)
        if any(has_dropped_events(files[run_id]) for run_id in shown):
            note = note or "oldest routine events dropped"
        paths = [path for run_id in shown for path in files[run_id]]
        # Another run's lines may not belong on top, and a dropped file's must be let go.
        continues = shown == self._shown and self._tail.offsets.keys() <= set(paths)
        if not continues:
            self._tail = Tail()
        self._shown = shown
        return Reading(runs, self._tail.new_lines(paths)[::-1], continues, note)


def _newest(runs: list[RunSummary], files: Mapping[str, list[str]]) -> tuple[set[str], str]:
    shown: set[str] = set()
    size = 0
    for run in sorted(runs, key=lambda run: run.state != "live"):
        size += sum(map(size_of, files[run.id]))
        if shown and size > MAX_BYTES_TOGETHER:
            return shown, f"only the newest {len(shown)} of {len(runs)} runs"
        shown.add(run.id)
    return shown, ""


class LogBox(Vertical):
    DEFAULT_CSS = """
    LogBox {
        & > Input { display: none; padding: 0 1; }
        & > Static { height: 1; color: $text-muted; text-style: bold; }
        & > LineList { height: 1fr; }
    }
    """

    def __init__(self) -> None:
        super().__init__(classes="box")
        hint = "words, by:user, event:denied, kind:network, !word"
        self.input = Input(placeholder=hint, compact=True, max_length=200)
        self.list: LineList[bytes] = LineList(self._line)
        self._heading = Static(markup=False)
        self._wide = False
        self._filter = Filter("")
        # Every line that was read, newest first.
        self._lines: list[bytes] = []
        self._note = ""
        # This is held while the list is being filtered.
        self._filtering = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield from (self.input, self._heading, self.list)

    def on_resize(self) -> None:
        self._wide = self.size.width >= _WIDE_COLUMNS
        self._heading.update(text.heading(wide=self._wide), layout=False)
        self.list.refresh()

    def _line(self, line: bytes) -> Content:
        return text.entry_line(line, wide=self._wide)

    async def take(self, lines: list[bytes], note: str, *, on_top: bool, rewind: bool) -> None:
        """Show new lines, newest first, on top of the others or in their place."""
        if on_top and not lines and note == self._note:
            return
        async with self._filtering:
            self._lines, self._note = lines + self._lines if on_top else lines, note
            shown = await self._matching(lines)
            shown = [*shown, *self.list.items] if on_top else shown
            self._show(shown, cursor=0 if rewind else None)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if event.value.strip() != self._filter.text:
            self._filter = Filter(event.value)
            self._filter_again()

    @work(group="filter", exclusive=True)
    async def _filter_again(self) -> None:
        async with self._filtering:
            # The newest matches show while the rest are searched.
            newest = await self._matching(self._lines[:_SLICE])
            self._show(newest, cursor=0, searching=len(self._lines) > _SLICE)
            self._show(newest + await self._matching(self._lines[_SLICE:]))

    async def _matching(self, lines: list[bytes]) -> list[bytes]:
        wanted, found = self._filter, []
        for start in range(0, len(lines), _SLICE):
            if not wanted.text or wanted is not self._filter:
                return lines  # For a filter that has changed, `_filter_again` is next in line.
            found += wanted.select(lines[start : start + _SLICE])
            await asyncio.sleep(0)
        return found

    def _show(self, lines: list[bytes], cursor: int | None = None, searching: bool = False) -> None:
        total, filtered = len(self._lines), bool(self._filter.text)
        self.list.when_empty = "Nothing matches." if filtered else "Nothing has run here yet."
        count = (f"{len(lines):,} of " if filtered else "") + counted(total, "event")
        if searching:
            self.list.when_empty = count = "searching…"
        self.border_subtitle = Content(visible(" · ".join(filter(None, (self._note, count)))))
        self.list.show(lines, follow_top=True, cursor=cursor)
        self.list.post_message(LineList.Moved())

    def open_filter(self) -> None:
        self.input.display = True
        self.screen.set_focus(self.input)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.leave_filter()

    def leave_filter(self, *, clear: bool = False) -> None:
        if clear:
            self.input.clear()
        self.screen.set_focus(self.list)
        self.input.display = bool(self.input.value.strip())
