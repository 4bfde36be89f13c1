"""Opens, saves and exports the Profile tab's document, with the dialogs that this needs."""

import asyncio
import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from textual.app import App
from textual.content import Content

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_text
from enclave_tui.base.text import short_path, visible
from enclave_tui.explain.profile_check import read_profile
from enclave_tui.panel.profile.analysis import ProfileAnalysis, Subject, linted
from enclave_tui.panel.profile.ask_box import complete_path
from enclave_tui.panel.shared.diff_text import diff_text
from enclave_tui.panel.shared.entry_input import CompletingInput
from enclave_tui.panel.shared.save_dialog import confirm_link, save_with_review
from enclave_tui.panel.shared.session import Session
from enclave_tui.settings.edit import saving
from enclave_tui.settings.edit.toml_edit import with_line_endings_of
from enclave_tui.settings.settings import Settings
from enclave_tui.widgets.dialogs import Option, TextDialog, confirm_danger


class Document(NamedTuple):
    kind: Literal["generated", "custom", "file"]
    # With its own line endings.
    saved: str = ""
    path: str = ""
    # A custom profile that no scope has yet.
    is_new: bool = False

    @property
    def text(self) -> str:
        return self.saved.replace("\r\n", "\n")


def in_force(settings: Settings) -> Document:
    if not (settings["sandbox.enabled"] and settings.custom_profile):
        return Document("generated")
    return Document("custom", settings.custom_profile, settings["sandbox_profile_file"])


def reread(document: Document) -> Document:
    try:
        return document._replace(saved=read_profile(document.path))
    except EnclaveError:
        # What was read before is all that is left of it.
        return document


class PathDialog(TextDialog):
    """Asks for a path. Its result is the path as typed; `full_path` makes it absolute."""

    def __init__(self, title: str, body: str, folder: str, value: str, *, reading: bool) -> None:
        super().__init__(title, body, check=self._problem)
        self._folder, self._reading, self._submitted = folder, reading, False
        self.input = CompletingInput(self._complete, value, "a path; tab completes it")

    def _complete(self, text: str) -> list[str]:
        found = complete_path(text, self._folder)
        return sorted(found, key=lambda path: not path.endswith((".sb", ".sbpl")))

    def full_path(self, typed: str) -> str:
        return os.path.normpath(os.path.join(self._folder, os.path.expanduser(typed.strip())))

    def on_input_submitted(self) -> None:  # type: ignore[override]
        self._submitted = True

    def _problem(self, typed: str) -> str:
        # A path that is half typed is no mistake yet.
        submitted, self._submitted = self._submitted, False
        if not submitted:
            return ""
        if "\0" in typed or os.path.isdir(path := self.full_path(typed)):
            return "That is a folder. Name a file in it."
        if not os.path.isdir(os.path.dirname(path)):
            return f"There is no folder {short_path(os.path.dirname(path))}."
        is_missing = self._reading and not os.path.exists(path)
        return f"There is no file {short_path(path)}." if is_missing else ""


async def choose_file(app: App[Any], session: Session) -> Document | None:
    body = "Any Seatbelt profile. Opening one changes nothing about your runs."
    dialog = PathDialog("Open a profile", body, session.selection.workspace, "", reading=True)
    if not (typed := await app.push_screen_wait(dialog)):
        return None
    path = dialog.full_path(typed)
    is_in_force = in_force(session.settings).path == path
    return Document("custom" if is_in_force else "file", read_profile(path), path)


async def choose_parameter(app: App[Any], parameters: Mapping[str, str]) -> dict[str, str]:
    def problem(text: str) -> str:
        return "" if text.find("=") > 0 else "Write NAME=VALUE."

    now = "\n".join(visible(f"{name}={value}") for name, value in parameters.items())
    dialog = TextDialog("Set a parameter", now, placeholder="NAME=VALUE", check=problem)
    name, _, value = (await app.push_screen_wait(dialog) or "").partition("=")
    return {name.strip(): value} if name else {}


async def confirm_errors(app: App[Any], subject: Subject) -> bool:
    """Return whether a run would start with the text, or the user wants it saved anyway."""
    custom = subject._replace(kind="custom")
    analysis = await asyncio.to_thread(
        lambda: ProfileAnalysis(linted(custom), custom.text, False, None)
    )
    stops = (f"line {f.line}: {f.message}" for f in analysis.findings if f.severity == "error")
    if not (problem := analysis.trouble or next(stops, "")):
        return True
    body = f"No run would start with this profile.\n\n{visible(problem)}"
    return await confirm_danger(app, "It has an error", body, Option("y", "save anyway"))


async def export(app: App[Any], session: Session, text: str, what: str, name: str) -> None:
    folder = session.selection.workspace
    dialog = PathDialog("Export", f"Writes {what} to a file.", folder, name, reading=False)
    if not (typed := await app.push_screen_wait(dialog)):
        return
    path = dialog.full_path(typed)
    there = read_text(path)
    if there is not None:
        body = f"{short_path(path)} exists already, with {len(there.splitlines()):,} lines."
        if not await confirm_danger(app, "Overwrite it?", body, Option("y", "overwrite")):
            return
    if await _write(app, session, path, there, text):
        app.notify(f"Exported to {short_path(path)}.", timeout=3, markup=False)


async def save_in_place(
    app: App[Any], session: Session, document: Document, text: str
) -> str | None:
    """Save to the document's file. Return the text as written, or None if the user declined."""
    there = read_text(document.path)
    if there is not None and not await _may_replace(app, document, there, text):
        return None
    text = with_line_endings_of(document.saved, text)
    if not await _write(app, session, document.path, there, text):
        return None
    app.notify(f"Saved {short_path(document.path)}.", timeout=3, markup=False)
    return text


async def save_to_scope(app: App[Any], session: Session, document: Document, text: str) -> bool:
    if not text.strip():
        raise EnclaveError("The profile is empty. To do without one, press u and then G.")
    now = session.settings.custom_profile
    edits_a_setting = document.kind == "custom" and not document.is_new and not document.path
    if edits_a_setting and now and not await _may_replace(app, document, now, text):
        return False
    return await save_with_review(app, session, {"sandbox_profile": text})


async def _may_replace(app: App[Any], document: Document, there: str, text: str) -> bool:
    if there.replace("\r\n", "\n") in (document.text, text):
        return True
    name = short_path(document.path) if document.path else "sandbox_profile"
    body = Content(f"{name} changed while you were editing. Saving would undo this:\n\n")
    body += diff_text(document.saved, there)
    return await confirm_danger(app, "Changed on disk", body, Option("m", "save mine over it"))


async def _write(app: App[Any], session: Session, path: str, there: str | None, text: str) -> bool:
    target = saving.link_target(session.selection, path)
    if target and not await confirm_link(app, path, target):
        return False
    saving.save(session.selection, path, there, text, through=target)
    return True
