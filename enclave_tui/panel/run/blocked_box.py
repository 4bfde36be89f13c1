"""The Blocked box: what was refused and why, one key from allowed."""

import os
import time
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

from textual import work
from textual.app import App
from textual.binding import BindingType
from textual.content import Content

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path, visible
from enclave_tui.base.workspaces import workspace_name
from enclave_tui.blocked import remedy
from enclave_tui.blocked.refusal import MORE, Refusal
from enclave_tui.decision.port import port_in
from enclave_tui.panel.run.card import Field, path_field, prose, restart_field
from enclave_tui.panel.run.steady_list import SteadyList
from enclave_tui.panel.shared.feed import WARNING, FeedRow, each_run_in_sight
from enclave_tui.panel.shared.guarded_dialog import GuardedDialog, danger_dialog
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.request_text import spelled
from enclave_tui.panel.shared.restart_dialog import restart_dialog
from enclave_tui.panel.shared.wording import run_name
from enclave_tui.policy.projects import GIT
from enclave_tui.policy.rules import OUTSIDE, SECRETS
from enclave_tui.protocol import control_client as control
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.restarts import Outcome, restart_notice
from enclave_tui.widgets.dialogs import InfoDialog, Option
from enclave_tui.widgets.fitting import shortened
from enclave_tui.widgets.keys import Hint, clickable, in_order

# The newest warnings stay at the list's end, where a flood can't scroll them away.
_PINNED_WARNINGS = 2
SAVED = "Saved. It holds from that project's next run on."
# Each rule's name for a wide column, and for a narrow one.
_SHORT_RULES = {
    OUTSIDE: ("outside the workspace", "read-only"),
    SECRETS: (SECRETS, "secret"),
    GIT: ("git hooks and config", "git"),
    "filesystem.home": ("home is hidden", "hidden"),
    "a port of the host": ("a port of the host", "host port"),
    'network.loopback = "listed"': ("not a listed port", "unlisted"),
    "not on the allow-list": ("not on the allow-list", "unlisted"),
}
_VERB_COLUMNS, _WIDE_RULES, _NARROW_RULES = 8, 21, 9
_WIDE_RULES_FROM = 50
_DIALOG_COLUMNS = 68
_ACTIONS = {"connect": "connecting to", "write": "writing to", "read": "reading"}


def _target(row: FeedRow, width: int) -> str:
    refusal = row.refusal
    if refusal.operation in ("write", "read"):
        folded = "/…" if refusal.examples else ""
        inside = refusal.target.removeprefix(f"{row.run.workspace}/")
        if inside == refusal.target:
            return shortened(spelled(short_path(inside)) + folded, width)
        # A folder named ~ must not pass for the home folder.
        return shortened(spelled(f"./{inside}" if inside[:1] == "~" else inside) + folded, width)
    target = f"{refusal.target} {refusal.program}".strip()
    return Content(spelled(target[: width + 1])).truncate(width, ellipsis=True).plain


def row_line(row: FeedRow, width: int, *, with_rule: bool = True) -> Content:
    refusal = row.refusal
    if refusal.operation == WARNING:
        words = visible(f"{refusal.target} {refusal.rule}"[: width + 1])
        return Content.styled(f"! {words}", "$text-warning").truncate(width, ellipsis=True)
    verb, colour = refusal.operation, "$text-muted" if refusal.noise else "$text-error"
    if refusal.state == "allowed":
        verb, colour = "allowed", "$text-success"
    elif refusal.operation == MORE:
        verb, colour = "and", "$text-muted"
    count = f" ×{refusal.count:,}" if refusal.count > 1 else ""
    label = verb.ljust(_VERB_COLUMNS) if with_rule else f"{verb} "
    target = _target(row, max(1, width - len(label) - len(count)))
    line = Content.assemble((label, colour), target, (count, "$text-warning"))
    room = width - line.cell_length - 2
    if not with_rule or room < (len("danger") if refusal.danger else _NARROW_RULES):
        return line
    # Rules line up in a column, which a long path or a long rule may push aside.
    column = min(room, _WIDE_RULES if width >= _WIDE_RULES_FROM else _NARROW_RULES)
    rule = _rule(refusal, column).truncate(room, ellipsis=True)
    return line.truncate(width - max(column, rule.cell_length), pad=True) + rule


def _rule(refusal: Refusal, column: int) -> Content:
    if refusal.danger and refusal.state == "blocked":
        return Content.styled("danger", "$text-error")
    rule = refusal.rule.removeprefix(f"{refusal.proposal} is ").removeprefix("denied ")
    wide, narrow = _SHORT_RULES.get(rule) or (visible(rule[:200]).removesuffix("."),) * 2
    return Content.styled(wide if len(wide) <= column else narrow, "$text-muted")


class BlockedBox(SteadyList[FeedRow]):
    NAME, KEY, KEY_ROWS = "blocked", "b", 2
    WHEN_EMPTY = (
        "Nothing has been blocked.\n\n"
        "When a sandbox refuses a write, a read or a host, it shows here, one key from allowed."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        in_order("a,s", "allow(False)"),
        in_order("A,shift+a", "allow(True)"),
        in_order("enter", "details", "details", "See all of this row"),
        in_order("h", "noise"),
        in_order("g", "app.suggest_settings"),
        in_order("G,shift+g", "save_as_agent"),
    ]

    shows_noise = False
    _noise = _agent_columns = 0

    def on_mount(self) -> None:
        self.runs.feed_changed.subscribe(self, self._on_feed_change, immediate=True)

    def _on_feed_change(self, _: None) -> None:
        self.source_changed()

    def source(self) -> dict[Hashable, FeedRow]:
        feed = self.runs.feed
        rows = [row for row in feed.rows if self.shows_noise or not row.refusal.noise]
        rows = each_run_in_sight(rows, self._matters)
        self._noise = sum(row.refusal.noise for row in feed.rows)
        warnings = list(feed.warnings.values())
        runs = {row.run.id: row.run for row in (*rows, *warnings)}
        self._agent_columns = max(map(len, map(self._agent, runs.values())), default=0)
        older, pinned = warnings[:-_PINNED_WARNINGS], warnings[-_PINNED_WARNINGS:]
        return {row.key: row for row in (*older, *rows, *pinned)}

    def _matters(self, row: FeedRow) -> bool:
        key = (row.run.id, row.refusal.id)
        return row.is_news and (row.run.id in self.runs.live or key in self.runs.feed.unseen)

    def sync(self) -> None:
        super().sync()
        if self.held and self.has_focus:
            self.runs.mark_feed_seen()

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        if has_focus:
            self.runs.mark_feed_seen()

    def default_index(self, items: Sequence[FeedRow]) -> int:
        """Pick the newest unseen row, or else the newest that is still blocked."""
        if (latest := self.runs.feed.latest_unseen(self.workspace())) in items:
            return items.index(latest)
        blocked = [n for n, row in enumerate(items) if row.is_news and row.refusal.proposal]
        return blocked[-1] if blocked else super().default_index(items)

    def news(self, width: int) -> Content:
        """Describe the newest row that the user hasn't looked at, in one line."""
        if not (row := self.runs.feed.latest_unseen(self.workspace())):
            return Content()
        # With nothing waiting, the panel key leads straight here.
        keys = (
            self.keys_to_focus
            if self.runs.waiting
            else self.keys_to_focus.removesuffix(f" then {self.KEY}")
        )
        way = f" · {keys} to see"
        if row.run.workspace != self.workspace():
            way = f" from {shortened(spelled(os.path.basename(row.run.workspace)), 12)}{way}"
        lead = f"{spelled(run_name(row.run.command)[:10])}: "
        lead += "" if row.refusal.operation == WARNING else "blocked "
        line = row_line(row, max(12, width - len(way) - len(lead)), with_rule=False)
        line = Content.assemble((lead, "bold $text-error"), line.stylize_before("$foreground"), way)
        return clickable(line, "app.show_box('blocked')")

    # The selected row

    def line(self, item: FeedRow, width: int) -> Content:
        agent = Content.styled(self._agent(item.run), "$text-accent")
        agent = agent.truncate(min(self._agent_columns, width // 3), ellipsis=True, pad=True) + " "
        return agent + row_line(item, width - agent.cell_length)

    def _agent(self, run: RunInfo) -> str:
        """Name a row's command, and its folder if that isn't the current pane's."""
        folder = "" if run.workspace == self.workspace() else os.path.basename(run.workspace)
        return "·".join(spelled(word[:10]) for word in (run_name(run.command), folder) if word)

    def fields(self, item: FeedRow) -> list[Field]:
        run, refusal = item
        found = self._subject(item)
        if refusal.program:
            found.append(prose("server", refusal.program))
        if refusal.danger:
            found.append(prose("danger", refusal.danger, "$text-error"))
        if refusal.operation == WARNING:
            found.append(
                prose("warning", f"{refusal.target} {refusal.rule}".strip(), "$text-warning")
            )
        elif refusal.rule:
            found.append(prose("why", refusal.rule))
        if refusal.advice and refusal.state == "blocked":
            label = "note" if refusal.proposal else "fix"
            found.append(prose(label, refusal.advice, "$text-muted"))
        return [*found, self.name_of(self.runs.current(run) or run)]

    def _subject(self, row: FeedRow) -> list[Field]:
        """Return the fields that say what a key would allow, and in which workspace."""
        found = [_proposal(row)] if row.refusal.proposal else []
        if (run := self._to_restart(row)) and row.refusal.state == "blocked":
            found.append(restart_field(run))
        return found + self.place_of(row.run)

    def _to_restart(self, row: FeedRow) -> RunInfo | None:
        """Return the row's live run, if allowing the row takes a restart of it."""
        return self.runs.current(row.run) if row.refusal.needs_restart else None

    def _choices(self, row: FeedRow | None) -> list[bool]:
        """Return the values of `always` that this row can be allowed with."""
        if not row or not row.refusal.proposal or row.refusal.state != "blocked":
            return []
        return [False, True] if self._can_widen(row) else [True]

    def _can_widen(self, row: FeedRow) -> bool:
        run = self.runs.current(row.run)
        return run is not None and not (row.refusal.needs_restart and run.restart == "never")

    def outcome(self, item: FeedRow) -> str:
        if item.refusal.state != "allowed":
            return ""
        run = self.runs.current(item.run)
        if run and (run.id != item.run.id or not item.refusal.needs_restart):
            return "Allowed. It can try again now."
        return "Allowed once it has restarted." if run else "Allowed."

    def delayed_hints(self, item: FeedRow) -> list[Hint]:
        label = "allow and restart" if self._to_restart(item) else "allow this run"
        hints = [("a", label, "allow(False)"), ("A", "always", "allow(True)")]
        choices = self._choices(item)
        if choices == [True]:
            return [("A", "allow always", "allow(True)")]
        return hints if choices else []

    def other_hints(self) -> list[Hint]:
        noise = "hide noise" if self.shows_noise else f"noise {self._noise:,}"
        hints = [("g", "suggest settings", "app.suggest_settings")] if self.item else []
        if self._run_of_new_agent():
            hints.append(("G", "save as agent", "save_as_agent"))
        return [*hints, ("h", noise, "noise")] if self._noise else hints

    def _run_of_new_agent(self) -> RunInfo | None:
        if not self.item:
            return None
        from enclave_tui.blocked.agent_draft import may_be_agent

        run = self.item.run
        refused = (row.refusal.target for row in self.runs.feed.rows if row.run.id == run.id)
        return run if may_be_agent(run.command, refused) else None

    @work(group="allow")
    async def action_save_as_agent(self) -> None:
        from enclave_tui.panel.run.new_agent import save_as_agent

        if run := self._run_of_new_agent():
            await save_as_agent(self.app, run)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "details" or self.item is not None

    async def action_noise(self) -> None:
        self.shows_noise = not self.shows_noise
        self.start_afresh()
        await self.app.run_action("show_box('blocked')")

    def action_details(self) -> None:
        if row := self.item:
            self.app.push_screen(details_dialog(row, self.fields(row)))

    def action_allow(self, always: bool) -> None:
        if not (row := self.item_for_input()) or not (choices := self._choices(row)):
            return
        if always not in choices:
            why = "can't be widened or restarted" if self.runs.current(row.run) else "has ended"
            self.notify(f"That run {why}. A allows it from the next run on.")
            return
        self.restart_delay()
        self._allow(row, always, was_cut=not self.has_room_for(self._subject(row)))

    @work(group="allow")
    async def _allow(self, row: FeedRow, always: bool, *, was_cut: bool) -> None:
        live = self.runs.current(row.run)
        current = row._replace(run=live or row.run)
        if outcome := await unblock(
            self.app, current, always=always, was_cut=was_cut, live=bool(live)
        ):
            self.runs.mark_allowed(row)
            self.replace_item(row.key, FeedRow.as_allowed)
            if outcome == "restart" or not live:
                self.notify(SAVED)


def _proposal(row: FeedRow) -> Field:
    if row.refusal.operation == "connect":
        return Field("allows", [row.refusal.proposal], "bold", quote=False)
    return path_field(
        "shows" if row.refusal.operation == "read" else "opens", row.refusal.proposal, "bold"
    )


def details_dialog(row: FeedRow, fields: Sequence[Field]) -> InfoDialog:
    refusal, found = row.refusal, list(fields)
    if refusal.operation in ("write", "read"):
        examples = (path_field("", path) for path in refusal.examples)
        found[:0] = [path_field(refusal.operation, refusal.target, "bold"), *examples]
    elif refusal.operation != WARNING:
        found.insert(0, prose(refusal.operation, refusal.target, "bold"))
    times = f"{refusal.count:,} times, last at " if refusal.count > 1 else ""
    found.append(prose("when", f"{times}{time.strftime('%X', time.localtime(refusal.time))}"))
    lines = [line for field in found for line in field.lines(_DIALOG_COLUMNS)]
    return InfoDialog("Blocked", Content("\n").join(lines))


async def unblock(app: App[Any], row: FeedRow, *, always: bool, was_cut: bool, live: bool) -> str:
    """Allow a row. Return the outcome, or "" if nothing was allowed."""
    run, refusal = row
    is_host = refusal.operation == "connect"
    what = spelled(refusal.proposal if is_host else short_path(refusal.proposal))
    action = f"{_ACTIONS[refusal.operation]} {what}"
    scope = f"always in {workspace_name(run.workspace)}" if always else "for this run"
    restarts = live and refusal.needs_restart
    if refusal.danger or was_cut:
        effect = f"This allows {action}, {scope}. {restart_notice(run) if restarts else ''}".strip()
        if refusal.danger:
            dialog = danger_dialog(effect, refusal.danger)
        else:
            dialog = GuardedDialog("Allow?", effect, [Option("y", "allow")])
        if await app.push_screen_wait(dialog) != "y":
            return ""
    try:
        outcome = await _send(row, always=always, restart=restarts and run.restart == "resume")
        if outcome != "restart" or not live or run.restart == "never":
            return outcome
        if await app.push_screen_wait(restart_dialog(run, always=always)) == "y":
            return await _send(row, always=always, restart=True)
        return outcome if always else ""
    except (EnclaveError, OSError) as error:
        report(app, error, "Not allowed")
        return ""


async def _send(row: FeedRow, *, always: bool, restart: bool) -> Outcome:
    run, refusal = row
    if refusal.operation == "connect" and (port := port_in(refusal.proposal)):
        confirmed = bool(refusal.danger)
        return await control.allow_port(
            run, port, always=always, confirmed=confirmed, restart=restart
        )
    if refusal.operation == "connect":
        await control.allow_domain(run, refusal.proposal, always=always)
        return "widened"
    outcome = await control.allow_path(
        run,
        refusal.operation,
        refusal.proposal,
        always=always,
        confirmed=bool(refusal.danger),
        restart=restart,
    )
    # A run that has ended isn't there to do it, and the next would have to guess.
    remedy.create(refusal.proposal, refusal.create)
    return outcome
