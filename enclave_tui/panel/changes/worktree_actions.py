"""Shows what merging or removing a worktree will do, asks, and does it."""

import asyncio
from collections.abc import Sequence
from typing import Any

from textual.app import App
from textual.content import Content

from enclave_tui.base.text import counted, short_path, visible
from enclave_tui.checkpoints.store import Limits
from enclave_tui.integrations.worktrees import finishing
from enclave_tui.integrations.worktrees.worktree import Worktree
from enclave_tui.panel.changes import text
from enclave_tui.panel.shared.guarded_dialog import GuardedDialog
from enclave_tui.widgets.dialogs import Option


def _paths(heading: str, paths: Sequence[str], style: str = "bold") -> list[Content]:
    lines = [Content(visible(path)) for path in paths[: text.MAX_LISTED]]
    listed = Content.assemble((f"{heading}\n", style), text.listed(lines, len(paths)))
    return [listed] if paths else []


async def merge(app: App[Any], worktree: Worktree) -> None:
    plan = await asyncio.to_thread(finishing.plan_merge, worktree)
    found, base = plan.comparison, visible(plan.comparison.base or "HEAD")
    counts = {"commit": found.commits, "uncommitted file": len(found.uncommitted)}
    work = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    summary = f"{base} in {short_path(worktree.project)} gets {work}"
    summary += ", which will be committed" if found.uncommitted else ""
    danger = "The host will run these by itself. Read them first:"
    parts = [
        Content(f"{summary}. The worktree stays."),
        *_paths(danger, plan.dangerous, text.DANGER),
        *_paths("These change:", plan.paths),
    ]
    title, body = f"Merge {worktree.name} into {base}?", Content("\n\n").join(parts)
    dialog = GuardedDialog(title, body, [Option("y", "merge")], danger=bool(plan.dangerous))
    dialog.must_see_end = bool(plan.dangerous)
    if await app.push_screen_wait(dialog):
        await asyncio.to_thread(finishing.merge, worktree, plan)
        app.notify(f"{base} has this worktree's work.", title="Merged", markup=False)


async def remove(app: App[Any], worktree: Worktree, limits: Limits) -> bool:
    plan = await asyncio.to_thread(finishing.plan_removal, worktree)
    branch = "Its branch has nothing to merge, and goes too."
    if plan.has_work:
        branch = "Its branch stays, with the work that is not merged."
    elif not worktree.owns_branch:
        branch = "Its branch was there before it, and stays."
    ignored = "These are ignored by git. A checkpoint keeps all that can't be rebuilt:"
    parts = [
        Content(f"The worktree's folder is deleted. {branch}"),
        *_paths("These are committed to the branch first:", list(plan.comparison.uncommitted)),
        *_paths(ignored, plan.ignored),
    ]
    title = f"Remove the worktree {worktree.name}?"
    dialog = GuardedDialog(title, Content("\n\n").join(parts), [Option("y", "remove")])
    dialog.must_see_end = False
    if not await app.push_screen_wait(dialog):
        return False
    last = await asyncio.to_thread(finishing.remove, worktree, limits)
    back = f"To get anything back, open {worktree.name} again and see checkpoint {last}."
    app.notify(back, title="Removed", markup=False)
    return True
