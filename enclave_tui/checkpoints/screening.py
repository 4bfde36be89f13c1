"""Hands the quarantine whatever an undo would put where the host runs it."""

import os
from stat import S_IMODE, S_ISLNK

from enclave_tui.checkpoints.git_commits import is_file
from enclave_tui.checkpoints.objects import Objects
from enclave_tui.checkpoints.trees import Entry
from enclave_tui.quarantine import git_settings, rules
from enclave_tui.quarantine.entries import LINK, MAX_BYTES, Content
from enclave_tui.quarantine.store import Store, setting_content


class Screening:
    def __init__(self, workspace: str, run: str) -> None:
        self._workspace, self._run, self._quarantine = workspace, run, Store(workspace)

    def screen(
        self, objects: Objects, path: str, old: Entry, now: Entry | None
    ) -> tuple[str, bytes | None]:
        """Returns why it was set aside, if it was, and the harmless part of a git config."""
        workspace, quarantine, is_link = self._workspace, self._quarantine, S_ISLNK(old.mode)
        # A link counts wherever any content would, so this rules most paths out unread.
        if not (reason := rules.would_run(workspace, path, b"", is_link=True)):
            return "", None
        if old.size > MAX_BYTES:
            raise OSError(0, "the host might run it, and it is too large for the quarantine")
        content = Content(objects.read(old.ref), LINK if is_link else S_IMODE(old.mode) & 0o777)
        place = os.path.normpath(os.path.join(workspace, path))
        if not rules.would_run(workspace, path, content.data, is_link=is_link):
            return "", None
        if quarantine.is_accepted(place, content):
            return "", None
        if is_link or reason != rules.REASONS["config"]:
            quarantine.hold(place, content, reason, self._run)
            return reason, None

        current = objects.read(now.ref) if now and is_file(now, MAX_BYTES) else b""
        in_force = {each[:2] for each in git_settings.settings_in(os.fsdecode(current))}
        kept, removed = git_settings.split(
            os.fsdecode(content.data),
            lambda s: s[:2] in in_force or quarantine.is_accepted(place, setting_content(*s[:2])),
        )
        if not removed:
            return "", None
        part = content._replace(data=os.fsencode(removed))
        quarantine.hold(place, part, reason, self._run, partial=True)
        return reason, os.fsencode(kept)
