"""Hands the terminal to the user's own editor."""

import asyncio
import os
import signal
import subprocess
from typing import Any

from textual.app import App, SuspendNotSupported

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within
from enclave_tui.panel.shared.save_dialog import confirm_link
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.trust_screen import review_trust
from enclave_tui.settings.edit.saving import link_target
from enclave_tui.widgets.textual_internals import output_diverted


async def edit_outside(app: App[Any], session: Session, path: str) -> None:
    """Raises EnclaveError. Nothing is trusted by this: a sandbox could write meanwhile."""
    target = link_target(session.selection, path)
    if target and not await confirm_link(app, path, target):
        return
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # Ctrl-C reaches the whole foreground group, and is meant for the editor.
    on_interrupt = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        # A suspended driver queues what it is given, and blocks once its queue is full.
        with app.suspend(), output_diverted(app, _ring_only):
            # In a thread, so that the pane is still read and its command doesn't stall.
            status = await asyncio.to_thread(_run, editor, path)
    except SuspendNotSupported:
        raise EnclaveError(f"This terminal can't be handed over. Open {path} yourself.") from None
    except OSError as error:
        raise EnclaveError(f"Can't open {path}: {error.strerror}.") from None
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
    session.reload()
    if status in (126, 127):
        raise EnclaveError(f"Can't start {editor}. Set $VISUAL or $EDITOR to your editor.")
    if session.untrusted and is_within(path, session.selection.workspace):
        await review_trust(app, session)


def _ring_only(output: str) -> None:
    if output == "\a":
        os.write(2, b"\a")


def _run(editor: str, path: str) -> int:
    try:
        # As git does it, so that the variable may hold arguments and quotes.
        return subprocess.call(["/bin/sh", "-c", f'{editor} "$@"', editor, path])
    except OSError:
        return 127
