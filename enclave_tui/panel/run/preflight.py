"""Checks the workspace, the trust and the sandbox before a command starts."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from textual.app import App

from enclave_tui.base.errors import EnclaveError
from enclave_tui.doctor.trial import sandbox_problem
from enclave_tui.panel.shared.session import Session
from enclave_tui.sandbox.availability import Unavailable
from enclave_tui.settings.scopes import Selection, load_settings
from enclave_tui.settings.settings import Settings


async def offer_judge_once(app: App[Any], session: Session) -> None:
    """Offer a judge if -p chose a preset that lacks one, as choosing it in the panel does."""
    if session.selection.preset and session.settings["guard.mode"] == "auto":
        from enclave_tui.panel.shared import preset_switch

        if app not in preset_switch.OFFERED_A_JUDGE:
            await preset_switch.offer_missing_judge(app, session)


class Launch(NamedTuple):
    selection: Selection
    settings: Settings


class Preflight:
    def __init__(self, session: Session) -> None:
        self._session = session
        # Why no sandbox can start, as last checked.
        self.unavailable: Unavailable | None = None
        self._checked = False
        # The workspace in which the user has agreed to run on the host.
        self._host_confirmed_in = ""

    async def check_sandbox(self) -> None:
        try:
            self.unavailable = await asyncio.to_thread(sandbox_problem, self._session.settings)
        except OSError as error:
            self.unavailable = Unavailable(f"A trial run failed: {error}.", "run `enclave doctor`")
        self._checked = True

    def settings_problems(self) -> Sequence[EnclaveError]:
        session = self._session
        return [session.problem] if session.problem else session.settings.unenforced()

    def lacks_sandbox(self) -> bool:
        settings = self._session.settings
        required = settings["sandbox.enabled"] and settings["sandbox.availability"] == "required"
        return bool(required and self.unavailable)

    def refused_workspace(self) -> str:
        from enclave_tui.policy.build import workspace_problem

        session = self._session
        sandboxed = session.settings["sandbox.enabled"]
        return workspace_problem(session.selection.workspace) if sandboxed else ""

    def note_settings(self) -> None:
        """Withdraw consent to run on the host once the settings are back in a sandbox."""
        if self._session.settings["sandbox.enabled"] and not self.unavailable:
            self._host_confirmed_in = ""

    def move_to(self, folder: str) -> None:
        """Change the workspace. A choice to ignore untrusted files doesn't carry over."""
        self._session.select(
            self._session.selection._replace(workspace=folder, ignore_untrusted=False)
        )

    async def pick_workspace(self, app: App[Any]) -> bool:
        from enclave_tui.panel.shared.folder_picker import FolderPicker

        picker = FolderPicker(self._session.selection.workspace, self.refused_workspace())
        if folder := await app.push_screen_wait(picker):
            self.move_to(folder)
        return bool(folder)

    async def prepare_launch(self, app: App[Any], agents: Sequence[str]) -> Launch | None:
        """Check and ask all that a launch needs. Return None if it is declined or can't start."""
        session = self._session
        session.reload()
        if self.refused_workspace() and not await self.pick_workspace(app):
            return None
        if session.untrusted and not session.selection.ignore_untrusted:
            from enclave_tui.panel.shared.trust_screen import review_trust

            if await review_trust(app, session) not in ("trusted", "without"):
                return None
        if not self._checked or self.unavailable:
            await self.check_sandbox()
        if self.settings_problems() or self.lacks_sandbox():
            return None
        await offer_judge_once(app, session)
        extra = (f"agents={json.dumps(list(agents))}",) if agents else ()
        selection = session.selection._replace(assignments=session.selection.assignments + extra)
        settings = load_settings(selection)
        on_host = not settings["sandbox.enabled"] or self.unavailable
        if on_host and not await self._confirm_host(app, settings):
            return None
        return Launch(selection, settings)

    async def _confirm_host(self, app: App[Any], settings: Settings) -> bool:
        # A selection's preset comes from the command line or from the switcher, which has asked.
        origin = settings.origins["sandbox.enabled"][-1].scope
        chosen = origin == "flags" or (origin == "preset" and self._session.selection.preset)
        if (chosen and not settings["sandbox.enabled"]) or (
            self._host_confirmed_in == settings.workspace
        ):
            return True
        from enclave_tui.panel.shared.preset_switch import confirm_host

        if confirmed := await confirm_host(app):
            self._host_confirmed_in = settings.workspace
        return confirmed
