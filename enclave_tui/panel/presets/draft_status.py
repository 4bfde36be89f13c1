"""The Presets tab's title and notice, which say which settings apply and what is wrong."""

from textual.content import Content

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.text import short_path, visible
from enclave_tui.panel.shared.policy_words import judge_problem
from enclave_tui.panel.shared.session import Session
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.settings import Settings


def title(session: Session, unsaved: Settings | None) -> Content:
    """Name the live and the next run's settings, and the `unsaved` ones if there are any."""
    parts = [Content(f"Next run: {visible(session.settings.label)}")]
    if live := session.live_settings:
        older = "" if _alike(live, session.settings) else " (old settings)"
        parts.insert(0, Content(f"Running: {visible(live.label)}{older}"))
    if unsaved:
        becomes = f" make it {visible(unsaved.label)}"
        words = "unsaved edits" + (becomes if unsaved.label != session.settings.label else "")
        parts.append(Content.styled(words, "$text-warning"))
    return Content(" · ").join(parts)


def _alike(live: Settings, coming: Settings) -> bool:
    # The launcher adds agents of its own to a run.
    has_agents = set(coming["agents"]) <= set(live["agents"])
    ignored = {"agents": (), "panel.key": "", "panel.notify": ""}
    same_values = live.values | ignored == coming.values | ignored
    return has_agents and same_values and live.profile_text == coming.profile_text


def notice(
    session: Session, draft: Draft, settings: Settings, problem: EnclaveError | None
) -> Content:
    """Return the one thing that most needs the user's attention, or nothing."""
    for file in sorted(draft.files.values(), key=lambda file: file is not draft.file):
        if file.error and file.unsaved:
            return _error(file.error, file.scope)
        if file.error:
            fix = "Press e" if file.unreadable else "Press t"
            return _error(file.error, file.scope, f" The last good settings are shown. {fix}.")
    if problem := problem or (None if draft.unsaved_files else session.problem):
        return _error(problem)
    if conflicts := [file.scope for file in draft.unsaved_files if file.changed_on_disk()]:
        return _warning(f"{conflicts[0]} changed on disk. ctrl+s asks which version to keep.")
    if session.untrusted:
        names = ", ".join(visible(file.name) for file in session.untrusted)
        return _warning(f"Not trusted, so without effect: {names}. Press T to review.")
    if errors := settings.unenforced():
        return _warning(f"No run starts: {errors[0].problem}")
    if settings["guard.mode"] == "auto" and judge_problem(settings):
        return _warning("No judge is set up, so you will be asked instead. Press J to set one up.")
    return Content()


def _error(error: EnclaveError, scope: str = "", advice: str = "") -> Content:
    text = str(error)
    if isinstance(error, SettingsError):
        line = f", line {error.line}" if error.line else ""
        text = f"{scope or short_path(error.source)}{line}: {error.problem}"
    return Content.assemble((f"✗ {visible(text)}", "$text-error"), advice)


def _warning(text: str) -> Content:
    return Content.styled(f"! {text}", "$text-warning")
