"""Shows what an undo will do, asks, does it and says how it went."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from textual.content import Content
from textual.widget import Widget

from enclave_tui.base.text import counted
from enclave_tui.base.workspaces import worktree_flag
from enclave_tui.checkpoints.changes import Change
from enclave_tui.checkpoints.history import History
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.undo.plan import Left, UndoPlan, grouped
from enclave_tui.checkpoints.wording import (
    VERBS,
    cautions,
    described,
    in_words,
    left_name,
    named_with_events,
)
from enclave_tui.panel.changes import text
from enclave_tui.panel.shared.guarded_dialog import GuardedDialog
from enclave_tui.widgets.dialogs import InfoDialog, Option

_STYLES = {"added": "$text-error", "modified": "$text-warning", "deleted": "$text-success"}
Result = TypeVar("Result")


async def restore(box: Widget, history: History, target: Checkpoint, paths: list[str]) -> None:
    """`box` says in its border when the user waits for us."""

    async def work(job: Callable[[], Result]) -> Result:
        box.border_subtitle = "working…"
        try:
            return await asyncio.to_thread(job)
        finally:
            box.border_subtitle = None

    app = box.app
    plan = await work(lambda: history.plan_undo(target, paths))
    body = await work(lambda: _plan_text(plan, history.planned_changes(plan)))
    if not plan.steps:
        await app.push_screen_wait(InfoDialog("There is nothing to put back", body))
        return
    title = f"Restore {'this' if paths else 'everything'} to checkpoint {target.id}?"
    dialog = GuardedDialog(title, body, [Option("y", "restore")])
    # The first lines sum the list up, and a restore can be taken back.
    dialog.must_see_end = False
    if not await app.push_screen_wait(dialog):
        return
    outcome = await work(lambda: history.undo(plan))
    back = f"To take this back, restore checkpoint {outcome.before}."
    command = f"enclave quarantine{worktree_flag(history.workspace)} --restore PATH"
    held = f"The host would run these, so they wait for `{command}`:"
    parts = _left("These could not be put back:", outcome.failed)
    # The command takes their paths.
    parts += _left(held, outcome.held, name=str)
    if parts:
        body = Content("\n\n").join([*parts, Content(f"The rest is done. {back}")])
        app.push_screen(InfoDialog("Partly restored", body))
    else:
        app.notify(back, title="Restored")


def _plan_text(plan: UndoPlan, changes: Sequence[Change]) -> Content:
    counts = Counter(VERBS[change.change] for change in changes)
    opening = f"Checkpoint {plan.target.id} is {described(plan.target)}."
    if len(changes) > 1:
        *first, last = (f"{verb} {counted(n, 'path')}" for verb, n in counts.items())
        opening += f"\nThis will {' and '.join(filter(None, [', '.join(first), last]))}."
    if changes:
        opening += "\nA checkpoint is taken first, so you can take this back."
    parts = [Content(opening), *(Content.styled(each, "$text-warning") for each in cautions(plan))]
    forcing = " (u on a file restores it all the same)" if plan.can_be_forced else ""
    parts += _left(f"These stay as they are{forcing}:", plan.left)
    steps = [
        Content.assemble((f"{VERBS[c.change]:<9}", _STYLES[c.change]), named_with_events(c))
        for c in changes[: text.MAX_LISTED]
    ]
    return Content("\n\n").join(filter(None, [*parts, text.listed(steps, len(changes))]))


def _left(heading: str, left: list[Left], name: Callable[[str], str] = in_words) -> list[Content]:
    lines = text.with_reasons([(left_name(each, name), each.reason) for each in grouped(left)])
    return [Content.assemble((f"{heading}\n", "bold"), lines)] if left else []
