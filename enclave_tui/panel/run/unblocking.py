"""Allows what a row of the Blocked feed proposes, after the questions that it calls for."""

import time
from collections.abc import Sequence
from typing import Any

from textual.app import App
from textual.content import Content

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path
from enclave_tui.blocked import remedy
from enclave_tui.panel.run import card
from enclave_tui.panel.shared.feed import WARNING, FeedRow
from enclave_tui.panel.shared.guarded_dialog import GuardedDialog, danger_dialog
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.request_text import spelled
from enclave_tui.protocol import control_client as control
from enclave_tui.widgets.dialogs import InfoDialog, Option

_DIALOG_COLUMNS = 68


def details_dialog(row: FeedRow, fields: Sequence[card.Field]) -> InfoDialog:
    refusal, found = row.refusal, list(fields)
    if refusal.operation in ("write", "read"):
        examples = (card.path_field("", path) for path in refusal.examples)
        found[:0] = [card.path_field(refusal.operation, refusal.target, "bold"), *examples]
    elif refusal.operation != WARNING:
        found.insert(0, card.prose(refusal.operation, refusal.target, "bold"))
    times = f"{refusal.count:,} times, last at " if refusal.count > 1 else ""
    found.append(card.prose("when", f"{times}{time.strftime('%X', time.localtime(refusal.time))}"))
    lines = [line for field in found for line in field.lines(_DIALOG_COLUMNS)]
    return InfoDialog("Blocked", Content("\n").join(lines))


async def unblock(app: App[Any], row: FeedRow, *, always: bool, was_cut: bool) -> str:
    """Returns "widened", "restart" if only the next run will have it, or "" if nothing changed."""
    run, refusal = row
    is_host = refusal.operation == "connect"
    what = spelled(refusal.proposal if is_host else short_path(refusal.proposal))
    action = f"connecting to {what}" if is_host else f"writing to {what}"
    scope = f"always in {short_path(run.workspace)}" if always else "for this run"
    if refusal.danger or was_cut:
        effect = f"This allows {action}, {scope}."
        if refusal.danger:
            dialog = danger_dialog(effect, refusal.danger)
        else:
            dialog = GuardedDialog("Allow?", effect, [Option("y", "allow")])
        if await app.push_screen_wait(dialog) != "y":
            return ""
    try:
        if is_host:
            await control.allow_domain(run, refusal.proposal, always=always)
            return "widened"
        confirmed = bool(refusal.danger)
        outcome = await control.allow_write(
            run, refusal.proposal, always=always, confirmed=confirmed
        )
        # A run that has ended isn't there to do it, and the next would have to guess.
        remedy.create(refusal.proposal, refusal.create)
        return outcome
    except (EnclaveError, OSError) as error:
        report(app, error, "Not allowed")
        return ""
