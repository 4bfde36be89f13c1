"""The Changes tab: the checkpoints, what differs from the chosen one, and each file's diff."""

import asyncio
from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.widget import Widget

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.base.workspaces import workspace_name, worktree_flag
from enclave_tui.checkpoints.changes import Change
from enclave_tui.checkpoints.history import History
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.store import limits_of
from enclave_tui.checkpoints.wording import named
from enclave_tui.integrations.worktrees.worktree import worktree_at
from enclave_tui.panel.changes import text, worktree_actions
from enclave_tui.panel.changes.diff_view import DiffView
from enclave_tui.panel.changes.reading import BASE, LOSS, Diff, Listing, Reader
from enclave_tui.panel.changes.restoring import restore
from enclave_tui.panel.shared.change_counts import Count
from enclave_tui.panel.shared.latest_job import LatestJob
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.tab import Tab
from enclave_tui.protocol import control_client as control
from enclave_tui.widgets.cursor_list import CursorList, LineList
from enclave_tui.widgets.dialogs import InfoDialog, TextDialog
from enclave_tui.widgets.fitting import shortened
from enclave_tui.widgets.keys import Hints, in_order

Result = TypeVar("Result")
_WIDE_COLUMNS = 120
_MAX_COUNTED = 5000


def _choice_of(point: Checkpoint, points: Sequence[Checkpoint]) -> str:
    """Return its ID, or "" if it is the one that the tab selects by itself."""
    starts = (each for each in points if each.kind in (BASE, "start"))
    return "" if point is next(starts, None) else point.id


class ChangesTab(Tab):
    HELP = """
## Changes

The files are those that differ from the selected **checkpoint**, at first the start of the latest
run, or the last one before a loss that the header warned of. A checkpoint is named after what
followed it. `A` is added, `M` modified and `D` deleted.
`runs` marks a file that the host may run later, such as a Makefile.

| Key | Does |
|---|---|
| `tab` | Go to the next box |
| `enter` | Give the diff the whole tab. `←` `→` move along its long lines |
| `u` | Restore the selected file to the checkpoint |
| `U` | Restore everything to the checkpoint |
| `n` | List what the checkpoint doesn't cover |
| `c` | Take a checkpoint |
| `r` | Look again, for what you changed while nothing ran |
| `m` | In a worktree: merge its work, committed or not, into its **base** |
| `x` | In a worktree: remove it. Work that is not merged stays on its branch |

A restore first shows what it will do, and takes a checkpoint, so it can be taken back.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        in_order("u", "restore_file", "restore file", "Restore the selected file"),
        in_order("U", "restore_all", "restore all", "Restore everything to this checkpoint"),
        in_order("u,U", "choose_checkpoint", "undo", "Choose a checkpoint to go back to"),
        in_order("m", "merge", "merge", "Merge this worktree into its base"),
        in_order("x", "remove", "remove worktree", "Remove this worktree"),
        in_order("enter,z", "enlarge", "diff", "Give the diff the whole tab, or go back"),
        in_order("escape", "shrink", "back"),
        Binding("tab", "next_box(1)", "next box", system=True, priority=True),
        Binding("shift+tab", "next_box(-1)", show=False, system=True, priority=True),
        in_order("c", "checkpoint", "checkpoint", "Take a checkpoint"),
        in_order("n", "left_out", tooltip="List what this checkpoint doesn't cover"),
        in_order("r", "reread", tooltip="Look for changes again"),
    ]
    DEFAULT_CSS = """
    ChangesTab {
        #lists { layout: horizontal; height: 40%; min-height: 5; max-height: 14; }
        #checkpoints { width: 2fr; height: 1fr; }
        #files { width: 3fr; height: 1fr; }
        #diff { height: 1fr; width: 1fr; }
        #coverage { dock: bottom; height: 1; padding: 0 1; text-wrap: nowrap; }
        &.wide { layout: horizontal; }
        &.wide #lists {
            layout: vertical; width: 36%; max-width: 64; height: 1fr; max-height: 100%;
        }
        &.wide #checkpoints { width: 1fr; height: auto; min-height: 5; max-height: 40%; }
        &.wide #files { width: 1fr; }
        &.enlarged #lists { display: none; }
    }
    """

    def __init__(self, session: Session, runs: Runs) -> None:
        super().__init__(session, runs)
        self._points: LineList[Checkpoint] = LineList(self._point_line, "Checkpoints", "None yet.")
        self._files: LineList[Change] = LineList(self._file_line, "Files", "Reading…")
        self._points.id, self._files.id = "checkpoints", "files"
        self._points.keeps_cursor = self._files.keeps_cursor = True
        self._diff = DiffView()
        self._diff_box = Container(self._diff, id="diff", classes="box")
        self._coverage = Hints(id="coverage", markup=False)
        self._reader = Reader(session.selection.workspace, limits_of(session.settings))
        self._job, self._listing = LatestJob(self), Listing()
        # The ID of the checkpoint that the user picked. Without one, the latest run is followed.
        self._chosen = ""
        self._is_stale = self._has_just_listed = False
        self._shown: Change | None = None
        # Lines are counted only for the rows that come into sight.
        self._counts: dict[Change, Diff] = {}
        self.set_class(self.app.size.width >= _WIDE_COLUMNS, "wide")

    def compose(self) -> ComposeResult:
        yield Container(self._points, self._files, id="lists")
        yield from (self._diff_box, self._coverage)

    def on_mount(self) -> None:
        self.runs.changed.subscribe(self, self._on_run_event)
        self.session.changed.subscribe(self, lambda _: self.action_reread())
        self.watch(self._files, "scroll_y", self._read_next, init=False)

    def on_resize(self) -> None:
        self.set_class(self.app.size.width >= _WIDE_COLUMNS, "wide")
        self._show_coverage()
        self.call_after_refresh(self._read_next)
        self.call_after_refresh(self._show_diff_title)

    def focus_first(self) -> None:
        self.action_shrink()
        if any(place == self._reader.workspace for place, _ in self.runs.changes.unseen):
            self._chosen = LOSS
        self._catch_up()

    def _catch_up(self) -> None:
        """Read again, and take over the header's warnings."""
        self.action_reread()
        for place, warning in self.runs.changes.take_unseen()[:3]:
            if place != self._reader.workspace:
                message = (
                    f"{warning}. To get it back, run `enclave undo{worktree_flag(place)}` there."
                )
                self.notify(f"{workspace_name(place)}: {message}", severity="error", markup=False)

    # Reading

    def _on_run_event(self, event: control.Event) -> None:
        match event:
            case control.Updated(run, "checkpoints", _) | control.RunDetached(run):
                if run.workspace == self._reader.workspace:
                    self.action_reread()

    def action_reread(self) -> None:
        self._is_stale = True
        self._read_next()

    def _read_next(self) -> None:
        """Start the most urgent reading. Lists and diffs take turns, so a flood starves neither."""
        if self._job.busy or not self.display:
            return
        top, change, reader = self._files.scroll_offset.y, self._files.current, self._reader
        in_sight = self._files.items[top : top + self._files.size.height]
        if self._is_stale and not self._has_just_listed:
            self._list()
        elif change and change != self._shown:
            self._shown = change
            self._read(lambda: reader.diff(change), lambda diff: self._show_diff(change, diff))
        elif uncounted := [each for each in in_sight if each not in self._counts]:
            self._counts |= dict.fromkeys(uncounted, Diff([], 0, 0, ()))
            self._read(lambda: {c: reader.diff(c, 0) for c in uncounted}, self._show_counts)
            self._has_just_listed = False
        elif self._is_stale:
            self._list()
        else:
            self._has_just_listed = False

    def _list(self) -> None:
        wanted = (self.session.selection.workspace, limits_of(self.session.settings))
        if wanted != (self._reader.workspace, self._reader.limits):
            self._reader, self._chosen = Reader(*wanted), ""
            self._show_listing(Listing())
        self._is_stale, self._has_just_listed = False, True
        reader, chosen = self._reader, self._chosen
        is_live = reader.workspace in self.runs.changes.recording.values()
        self._read(
            lambda: reader.listing(chosen, is_live=is_live),
            lambda listing: self._show_listing(listing) if chosen == self._chosen else None,
        )

    def _read(self, work: Callable[[], Result], show: Callable[[Result], None]) -> None:
        def attempt() -> Result | Exception:
            try:
                return work()
            except (EnclaveError, OSError) as error:
                return error

        def done(result: Result | Exception) -> None:
            if isinstance(result, Exception):
                self._files.when_empty = ""
                self._files.refresh()
                self._diff.show("", [Content.styled(visible(str(result)), text.DANGER)], [])
            else:
                show(result)
            self._read_next()

        self._job.submit(attempt, done)

    # Showing

    def _point_line(self, checkpoint: Checkpoint) -> Content:
        return text.checkpoint_line(
            checkpoint,
            max(len(c.id) for c in self._points.items[:2] if c.id != BASE or c is checkpoint),
        )

    def _file_line(self, change: Change) -> Content:
        width = self._files.scrollable_content_region.width - 1
        return text.change_line(change, self._counts.get(change), width)

    def _show_listing(self, listing: Listing) -> None:
        self._listing, base, files = listing, listing.base, self._files
        at = listing.checkpoints.index(base) if base else 0
        is_picked = self._chosen not in ("", LOSS)
        if self._chosen == LOSS:
            self._chosen = _choice_of(base, listing.checkpoints) if base else ""
        self._points.show(listing.checkpoints, cursor=at)
        if not is_picked:
            self._points.call_after_refresh(self._points.scroll_to_cursor)
        path = files.current.path if files.current else None
        places = (n for n, change in enumerate(listing.changes) if change.path == path)
        files.when_empty = "Nothing has changed." if base else "None yet."
        files.show(listing.changes, cursor=next(places, files.cursor))
        files.border_title = f"Changed since {base.id}" if base else "Files"
        if base and base.id == BASE:
            files.border_title = Content(f"Changed since it left {base.label or 'its base'}")
        files.border_subtitle = text.totals(listing.summary) or None
        if len(self._counts) > _MAX_COUNTED:
            self._counts.clear()
        if not listing.changes:
            self._show_no_diff()
        if base and listing.is_default:
            self.runs.changes.recount(self._reader.workspace, Count(base.id, listing.summary.total))
        self._show_coverage()
        self.refresh_bindings()

    def _show_no_diff(self) -> None:
        hint = "The files are as the selected checkpoint has them. Select another to compare."
        if not self.session.settings["checkpoints.enabled"]:
            hint = "Runs take no checkpoints, as checkpoints.enabled is false."
        elif all(each.id == BASE for each in self._listing.checkpoints):
            hint = "Every run starts with a checkpoint, and what it changes appears here."
        self._shown = self._diff_box.border_subtitle = None
        self._diff_box.border_title = "Diff"
        self._diff.show("", [Content.styled(hint, text.MUTED)], [])

    def _show_coverage(self) -> None:
        listing, width = self._listing, self.size.width - 2
        line = text.coverage_line(listing.left_out, listing.summary.warnings, width)
        self._coverage.update(
            Content(listing.standing) or (line if listing.base else ""), layout=False
        )

    def _show_diff_title(self) -> None:
        if self._shown:
            width = max(20, self._diff_box.size.width - 6)
            self._diff_box.border_title = Content(shortened(named(self._shown), width))

    def _show_diff(self, change: Change, diff: Diff) -> None:
        self._show_diff_title()
        self._diff_box.border_subtitle = text.line_counts(diff) or None
        self._diff.show(change.path, text.diff_notes(change, diff), diff.rows)
        self._show_counts({change: diff._replace(rows=[])})

    def _show_counts(self, counts: dict[Change, Diff]) -> None:
        self._counts |= counts
        self._files.refresh()

    def on_cursor_list_moved(self) -> None:
        point, base = self._points.current, self._listing.base
        if point and self._chosen != LOSS and point.id != (self._chosen or (base and base.id)):
            self._chosen = _choice_of(point, self._points.items)
            self._is_stale, self._has_just_listed = True, False
        self._read_next()

    def on_cursor_list_chosen(self, event: CursorList.Chosen) -> None:
        if event.source is self._files:
            self.action_enlarge()

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_enlarged, has_changes = self.has_class("enlarged"), bool(self._files.items)
        point = self._points.current
        can_restore = has_changes and point is not None and point.id != BASE
        can_choose = point is not None and point.id == BASE and len(self._points.items) > 1
        return {
            "restore_file": can_restore,
            "restore_all": can_restore,
            "choose_checkpoint": can_choose and not is_enlarged,
            "merge": bool(self.session.worktree),
            "remove": bool(self.session.worktree),
            "enlarge": has_changes,
            "shrink": is_enlarged,
            "next_box": not is_enlarged,
            "left_out": bool(self._listing.left_out),
        }.get(action, True)

    def action_next_box(self, step: int) -> None:
        boxes: list[Widget] = [self._files, self._points, self._diff]
        at = boxes.index(self.screen.focused) if self.screen.focused in boxes else -step
        self.screen.set_focus(boxes[(at + step) % len(boxes)])

    def action_enlarge(self) -> None:
        if self.has_class("enlarged") or self._points.has_focus:
            self.action_shrink()
        else:
            self.screen.set_focus(self._diff)
            self.add_class("enlarged")

    def action_shrink(self) -> None:
        self.remove_class("enlarged")
        self.screen.set_focus(self._files)
        self.refresh_bindings()

    def action_left_out(self) -> None:
        body = text.with_reasons([(each.path, each.reason) for each in self._listing.left_out])
        self.app.push_screen(InfoDialog("A restore can't bring these back", body))

    def action_restore_file(self) -> None:
        if change := self._files.current:
            self.ask(self._restore, [change.path])

    def action_restore_all(self) -> None:
        self.ask(self._restore, [])

    def action_choose_checkpoint(self) -> None:
        self.screen.set_focus(self._points)
        self.notify("Select the checkpoint to go back to with ↓, and press U.")

    def action_checkpoint(self) -> None:
        self.ask(self._take_checkpoint)

    def action_merge(self) -> None:
        self.ask(self._merge)

    def action_remove(self) -> None:
        self.ask(self._remove)

    async def _merge(self) -> None:
        if worktree := worktree_at(self._reader.workspace):
            await worktree_actions.merge(self.app, worktree)
            self.action_reread()

    async def _remove(self) -> None:
        worktree = worktree_at(self._reader.workspace)
        if worktree and await worktree_actions.remove(self.app, worktree, self._reader.limits):
            self.session.select(self.session.selection._replace(workspace=worktree.project))

    def _history(self) -> History:
        """Open the checkpoints again, as the reader's are in use by its own thread."""
        return History(self._reader.workspace, self._reader.limits)

    async def _restore(self, paths: list[str]) -> None:
        if target := self._points.current:
            try:
                await restore(self._points, self._history(), target, paths)
            finally:
                self._catch_up()

    async def _take_checkpoint(self) -> None:
        dialog = TextDialog("Take a checkpoint", placeholder="A label, if you like")
        if (label := await self.app.push_screen_wait(dialog)) is not None:
            checkpoint, notes = await asyncio.to_thread(self._history().take, label)
            self.notify(" ".join([f"Took checkpoint {checkpoint.id}.", *notes]), markup=False)
            self.action_reread()
