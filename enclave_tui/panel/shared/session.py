"""Holds what a pane's tabs share: the workspace, its settings and the command."""

import asyncio
import os
from collections.abc import Callable, Sequence

from textual.dom import DOMNode
from textual.signal import Signal

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_store
from enclave_tui.base.locations import project_of, worktree_record
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.settings import trust
from enclave_tui.settings.scopes import Selection, load_settings
from enclave_tui.settings.settings import Settings


class Session:
    def __init__(self, owner: DOMNode, selection: Selection, command: Sequence[str] = ()) -> None:
        self.selection = selection
        # The command that is running, or that would run next.
        self.command = tuple(command)
        # The next run's settings: the last that loaded, leaving out untrusted files.
        self.settings = Settings(selection.workspace, ())
        # What the pane's live run started with.
        self.live_settings: Settings | None = None
        # The pane replaces this with a function that returns its live run.
        self.live_run: Callable[[], RunInfo | None] = lambda: None
        # Why the files on disk don't load now.
        self.problem: EnclaveError | None = None
        self.untrusted: list[trust.UntrustedFile] = []
        # What the user chose to go on without.
        self._declined: list[trust.UntrustedFile] = []
        # The main checkout, and the name of its worktree if the workspace is one.
        self.project, self.worktree = selection.workspace, ""
        self.changed: Signal[None] = Signal(owner, "session")
        self.reloaded = asyncio.Event()
        self._load()

    def select(self, selection: Selection) -> None:
        self.selection = selection
        self.reload()

    def go_without(self, files: list[trust.UntrustedFile]) -> None:
        """Ignore these untrusted files until any changes, so that no restriction is lost unseen."""
        self._declined = files
        self.select(self.selection._replace(ignore_untrusted=True))

    def reload(self) -> None:
        """Read the settings again and tell the subscribers of `changed`."""
        if self.worktree and not os.path.isdir(self.selection.workspace):
            # The worktree was removed, perhaps from another pane.
            self.selection = self.selection._replace(workspace=self.project)
        self._load()
        if self._declined and self._declined != self.untrusted:
            self._declined = []
            self.selection = self.selection._replace(ignore_untrusted=False)
            self._load()
        self.reloaded.set()
        self.changed.publish(None)

    def _load(self) -> None:
        self.problem, self.untrusted = None, []
        self.project, self.worktree = self.selection.workspace, ""
        try:
            if record := read_store(worktree_record(self.project)):
                self.project, self.worktree = project_of(self.project), str(record.get("name"))
            try:
                self.settings = load_settings(self.selection._replace(ignore_untrusted=False))
            except trust.Untrusted as error:
                self.untrusted = error.files
                self.settings = load_settings(self.selection._replace(ignore_untrusted=True))
            except EnclaveError:
                if not self.selection.ignore_untrusted:
                    raise
                self.settings = load_settings(self.selection)
        except EnclaveError as error:
            self.problem = error
