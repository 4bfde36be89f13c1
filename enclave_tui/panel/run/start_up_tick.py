"""The launcher's remembered choice to show a sandboxed shell the user's start-up files."""

import json
from collections.abc import Sequence
from typing import Any

from textual.app import App
from textual.content import Content

from enclave_tui.base.text import short_path, visible
from enclave_tui.panel.shared.guarded_dialog import danger_dialog
from enclave_tui.policy.home import start_up_files

_MAX_NAMES = 20


def tick(shell: str) -> Content:
    mark = "[x]" if start_up_files.chosen_files(shell) else "[ ]"
    first, *others = start_up_files.start_up_files(shell)
    about = (
        f" your shell may read {short_path(first)}{f' and {len(others)} more' if others else ''}"
    )
    return Content.assemble(mark, (about, "$text-muted"))


async def toggle(app: App[Any], shell: str) -> None:
    """Turn the choice on or off. Turning it on first names what looks like a secret."""
    if start_up_files.chosen_files(shell):
        start_up_files.remember(shell, None)
        return
    if secrets := start_up_files.secret_variables(shell):
        names = ", ".join(map(visible, secrets[:_MAX_NAMES]))
        more = f" and {len(secrets) - _MAX_NAMES} more" if len(secrets) > _MAX_NAMES else ""
        dialog = danger_dialog(
            "This lets your sandboxed shell, and all that it starts, read your start-up files.",
            f"These in them look like secrets: {names}{more}.",
        )
        if await app.push_screen_wait(dialog) != "y":
            return
    start_up_files.remember(shell, secrets)


def flags(command: Sequence[str]) -> list[str]:
    """Return the flags that show the files, if the command is a shell for which they are chosen."""
    files = start_up_files.chosen_files(command[0]) if len(command) == 1 else []
    return [f"--set=filesystem.allow_read={json.dumps(files, ensure_ascii=False)}"] if files else []
