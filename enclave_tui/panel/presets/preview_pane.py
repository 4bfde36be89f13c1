"""Previews what the back end would be given for a draft, computed off the event loop."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.system import SYSTEM
from enclave_tui.base.text import visible_lines
from enclave_tui.decision.grants import GrantStore
from enclave_tui.panel.presets.draft_policy import draft_policy
from enclave_tui.panel.shared.policy_words import Fact, file_facts, network_facts, review_facts
from enclave_tui.policy.policy import Policy
from enclave_tui.sandbox.linux import bubblewrap
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sbpl.interruption import Outdated
from enclave_tui.settings.settings import Settings
from enclave_tui.widgets.profile_tokens import Language
from enclave_tui.widgets.profile_view import ProfileView
from enclave_tui.widgets.textual_internals import UnskippedTimers

_MARKS = {"plain": "  ", "refusal": "✗ ", "warning": "! "}
_ON_HOST = Fact("none: the command runs on the host, and can do all that you can", "warning")
FIRST_LANGUAGE: Language = "seatbelt" if SYSTEM == "darwin" else "bubblewrap"
_SYSTEMS = {"seatbelt": "darwin", "bubblewrap": "linux"}
_WORTH_WAITING_SECONDS = 0.025
_SLOW_SECONDS = 0.25


def preview_text(policy: Policy) -> tuple[str, str]:
    """Return the rules in words, and the back end's own text."""
    grants = GrantStore(policy.workspace).all()
    lines = [
        *_section("Sandbox", [] if policy.sandboxed else [_ON_HOST]),
        *_section("Files", list(file_facts(policy)) if policy.sandboxed else []),
        *_section("Network", list(network_facts(policy, grants))),
        *_section("Review", list(review_facts(policy, grants))),
    ]
    if not policy.sandboxed:
        return "\n".join(lines), ""
    if policy.system == "darwin":
        return "\n".join([*lines, "Seatbelt profile"]), seatbelt.profile(policy)
    return "\n".join([*lines, "bubblewrap arguments"]), bubblewrap.preview(policy)


def _section(heading: str, facts: list[Fact]) -> Iterator[str]:
    if facts:
        yield from (heading, *(_MARKS[fact.tone] + fact.text for fact in facts), "")


class PreviewJob(NamedTuple):
    settings: Settings
    # What to compare with, when there are unsaved edits.
    saved: Settings | None
    command: tuple[str, ...]
    language: Language


class Preview(NamedTuple):
    job: PreviewJob
    text: tuple[str, str] = ("", "")
    before: str = ""
    trouble: str = ""


class PreviewPane(UnskippedTimers, Widget):
    DEFAULT_CSS = """
    PreviewPane { height: 1fr; }
    PreviewPane #trouble { display: none; height: auto; padding: 0 1; color: $text-error; }
    PreviewPane ProfileView { height: 1fr; }
    PreviewPane.trouble #trouble { display: block; }
    PreviewPane.trouble ProfileView { visibility: hidden; }
    """

    def __init__(self) -> None:
        super().__init__(classes="box")
        self.language = FIRST_LANGUAGE
        self.view = ProfileView()
        self._trouble = Static(id="trouble", markup=False)
        # The newest job, until its result is shown.
        self.job: PreviewJob | None = None
        self._saved_text: dict[PreviewJob, str] = {}

    def compose(self) -> ComposeResult:
        yield from (self._trouble, self.view)

    def on_unmount(self) -> None:
        self.job = None

    def show(self, settings: Settings, saved: Settings | None, command: tuple[str, ...]) -> None:
        was_busy = self.job is not None
        job = self.job = PreviewJob(settings, saved, command, self.language)
        results: list[Preview] = []
        thread = threading.Thread(target=self._compute, args=(job, results), daemon=True)
        thread.start()
        # Most results are quick, and then share a frame with the edit instead of costing another.
        thread.join(0 if was_busy else _WORTH_WAITING_SECONDS)
        if results:
            self._show_result(results[0])
        else:
            self.set_timer(_SLOW_SECONDS, lambda: self._note_if_slow(job))

    def _note_if_slow(self, job: PreviewJob) -> None:
        if self.job is job:
            self._show_title("searching…")

    def _show_title(self, state: str = "") -> None:
        name = "Seatbelt" if self.language == "seatbelt" else "bubblewrap"
        if (title := f"Preview · {state or name}") != self.border_title:
            self.border_title = title

    def _compute(self, job: PreviewJob, results: list[Preview]) -> None:
        try:
            results.append(Preview(job, self._text_for(job, job.settings), self._before(job)))
        except (EnclaveError, OSError) as error:
            results.append(Preview(job, trouble=str(error)))
        except Outdated:
            return
        self.call_later(self._show_result, results[0])

    def _text_for(self, job: PreviewJob, settings: Settings) -> tuple[str, str]:
        system = _SYSTEMS[job.language]
        return preview_text(
            draft_policy(settings, job.command, system, lambda: self.job is not job)
        )

    def _before(self, job: PreviewJob) -> str:
        if not job.saved:
            return ""
        earlier = job._replace(settings=job.saved, saved=None)
        if (text := self._saved_text.get(earlier)) is None:
            try:
                text = "\n".join(self._text_for(job, job.saved))
            except (EnclaveError, OSError):
                text = ""
            self._saved_text = {earlier: text}
        return text

    def _show_result(self, result: Preview) -> None:
        if result.job is not self.job:
            return
        self.job = None
        self._show_title("" if result.job.settings["sandbox.enabled"] else "on the host")
        self.set_class(bool(result.trouble), "trouble")
        if result.trouble:
            self._trouble.update(Content(visible_lines(result.trouble)))
        else:
            words, code = result.text
            self.view.show(code, result.job.language, compared_to=result.before, preface=words)
