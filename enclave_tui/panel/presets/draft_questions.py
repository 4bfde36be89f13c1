"""The Presets tab's dialogs, and the hand-over to the user's own editor."""

import asyncio
import os
import signal
import subprocess
from typing import Any

from textual.app import App, SuspendNotSupported
from textual.content import Content

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within
from enclave_tui.base.text import short_path, visible
from enclave_tui.panel.shared.diff_text import diff_text
from enclave_tui.panel.shared.guarded_dialog import GuardedDialog
from enclave_tui.panel.shared.policy_words import judge_problem
from enclave_tui.panel.shared.save_dialog import confirm_link
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.trust_screen import review_trust
from enclave_tui.settings import presets
from enclave_tui.settings.edit import user_presets
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.edit.draft_file import DraftFile
from enclave_tui.settings.edit.saving import link_target
from enclave_tui.settings.settings import Settings
from enclave_tui.widgets.dialogs import Option, TextDialog, confirm_danger
from enclave_tui.widgets.textual_internals import output_diverted


async def resolve_conflict(app: App[Any], draft: Draft, file: DraftFile) -> bool:
    """Ask which version of a changed file to keep, and return whether the user chose one."""
    theirs, merged = DraftFile(file.scope, file.path), file.merged_with_disk()
    secrets = {*file.values.get("env.set", ()), *theirs.values.get("env.set", ())}
    body = Content("\n").join(
        [
            Content(f"{short_path(file.path)} changed while you had unsaved edits.\n"),
            Content.styled("Their change", "bold"),
            diff_text(file.saved or "", theirs.text, secrets),
            Content.styled("\nYours", "bold"),
            diff_text(file.saved or "", file.text, secrets),
        ]
    )
    options = [Option("b", "keep both")] if merged else []
    options += [Option("m", "keep mine"), Option("t", "take theirs")]
    answer = await app.push_screen_wait(GuardedDialog("Changed on disk", body, options))
    if answer == "m":
        file.overrule(theirs)
    elif answer:
        draft.files[file.scope] = merged if merged and answer == "b" else theirs
    return bool(answer)


async def try_out_judge(app: App[Any], settings: Settings) -> None:
    """Test the judge with the unsaved edits, so that it can be tried before it is saved."""
    from enclave_tui.judge.check import try_judge

    works, words = False, judge_problem(settings)
    if not words:
        app.notify("Asking the judge about two sample commands…", timeout=2)
        works, words = await asyncio.to_thread(try_judge, settings)
    app.notify(
        visible(words),
        title="The judge works" if works else "The judge doesn't work",
        severity="information" if works else "error",
        timeout=10,
        markup=False,
    )


async def rename_preset(app: App[Any], session: Session, name: str) -> None:
    found = user_presets.mentions(session.selection, name)
    body = _listed(found, "These files choose it, and will get the new name:").strip()

    def check(new: str) -> str:
        return "" if new == name else user_presets.name_problem(new)

    ask = TextDialog(f"Rename {name}", body, value=name, check=check)
    if (new_name := await app.push_screen_wait(ask)) and new_name != name:
        user_presets.rename(name, new_name, found)
        _follow(session, name, new_name)


async def delete_preset(app: App[Any], session: Session, name: str) -> None:
    found, successor = user_presets.mentions(session.selection, name), user_presets.successor(name)
    body = f"This deletes {short_path(presets.user_preset_path(name))}."
    if session.settings.preset.name == name:
        body += f" The next run will use {successor}."
    body += _listed(found, f"These files choose it, and will choose {successor} instead:")
    if await confirm_danger(app, f"Delete {visible(name)}?", body, Option("y", "delete")):
        user_presets.delete(name, successor, found)
        _follow(session, name, successor)


def _listed(found: list[user_presets.Mention], heading: str) -> str:
    paths = "".join(f"\n  {short_path(mention.path)}" for mention in found)
    return paths and f"\n\n{heading}{paths}"


def _follow(session: Session, old: str, new: str) -> None:
    selection = session.selection
    session.select(selection._replace(preset=new) if selection.preset == old else selection)


async def edit_outside(app: App[Any], session: Session, path: str) -> None:
    """Open the file in the user's editor. It gains no trust: a sandbox could write meanwhile."""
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
