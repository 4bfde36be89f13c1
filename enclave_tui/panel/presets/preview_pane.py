"""What the back end would be given for a draft. It is worked out off the event loop."""

import threading
from typing import NamedTuple

from textual.app import ComposeResult
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.system import SYSTEM
from enclave_tui.base.text import visible_lines
from enclave_tui.panel.presets.draft_policy import draft_policy
from enclave_tui.panel.presets.preview_text import preview_text
from enclave_tui.sbpl.interruption import Outdated
from enclave_tui.settings.settings import Settings
from enclave_tui.widgets.profile_tokens import Language
from enclave_tui.widgets.profile_view import ProfileView

FIRST_LANGUAGE: Language = "seatbelt" if SYSTEM == "darwin" else "bubblewrap"
_SYSTEMS = {"seatbelt": "darwin", "bubblewrap": "linux"}
_WORTH_WAITING_SECONDS = 0.025
_SLOW_SECONDS = 0.25


class Job(NamedTuple):
    settings: Settings
    # What to compare with, when there are unsaved edits.
    saved: Settings | None
    command: tuple[str, ...]
    language: Language


class PreviewPane(Widget):
    DEFAULT_CSS = """
    PreviewPane { height: 1fr; }
    PreviewPane #trouble { display: none; height: auto; padding: 0 1; color: $text-error; }
    PreviewPane ProfileView { height: 1fr; }
    PreviewPane.trouble #trouble { display: block; }
    PreviewPane.trouble ProfileView { visibility: hidden; }
    """

    class Ready(Message, bubble=False):
        def __init__(
            self, job: Job, text: tuple[str, str] = ("", ""), before: str = "", trouble: str = ""
        ) -> None:
            super().__init__()
            self.job, self.text, self.before, self.trouble = job, text, before, trouble

    def __init__(self) -> None:
        super().__init__(classes="box")
        self.language = FIRST_LANGUAGE
        self.view = ProfileView()
        self._trouble = Static(id="trouble", markup=False)
        # The newest, until its result is shown.
        self.job: Job | None = None
        self._saved_text: dict[Job, str] = {}

    def compose(self) -> ComposeResult:
        yield from (self._trouble, self.view)

    def on_unmount(self) -> None:
        self.job = None

    def show(self, settings: Settings, saved: Settings | None, command: tuple[str, ...]) -> None:
        was_busy = self.job is not None
        job = self.job = Job(settings, saved, command, self.language)
        results: list[PreviewPane.Ready] = []
        thread = threading.Thread(target=self._work_out, args=(job, results), daemon=True)
        thread.start()
        # Most results are quick, and then share a frame with the edit instead of costing another.
        thread.join(0 if was_busy else _WORTH_WAITING_SECONDS)
        if results:
            self.on_preview_pane_ready(results[0])
        else:
            self.set_timer(_SLOW_SECONDS, lambda: self._note_if_slow(job))

    def _note_if_slow(self, job: Job) -> None:
        if self.job is job:
            self._show_title("searching…")

    def _show_title(self, state: str = "") -> None:
        name = "Seatbelt" if self.language == "seatbelt" else "bubblewrap"
        if (title := f"Preview · {state or name}") != self.border_title:
            self.border_title = title

    def _work_out(self, job: Job, results: list[Ready]) -> None:
        try:
            results.append(self.Ready(job, self._text_for(job, job.settings), self._before(job)))
        except (EnclaveError, OSError) as error:
            results.append(self.Ready(job, trouble=str(error)))
        except Outdated:
            return
        self.post_message(results[0])

    def _text_for(self, job: Job, settings: Settings) -> tuple[str, str]:
        system = _SYSTEMS[job.language]
        return preview_text(
            draft_policy(settings, job.command, system, lambda: self.job is not job)
        )

    def _before(self, job: Job) -> str:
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

    def on_preview_pane_ready(self, result: Ready) -> None:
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
