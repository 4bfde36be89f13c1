"""Hands the quarantine what an undo would put where the host runs it, unless it is the user's."""

import os
import re
from stat import S_ISLNK

from enclave_tui.checkpoints.git_commits import is_file
from enclave_tui.checkpoints.objects import Objects
from enclave_tui.checkpoints.own_files import OwnFiles, content_of
from enclave_tui.checkpoints.trees import Entry
from enclave_tui.quarantine import git_settings, rules
from enclave_tui.quarantine.entries import MAX_BYTES, Content
from enclave_tui.quarantine.store import Store, setting_content


class Screening:
    def __init__(self, workspace: str, run: str, own: OwnFiles, *, is_live: bool) -> None:
        """`is_live` tells that a run is going, whose quarantine must learn what is the user's."""
        self._workspace, self._run, self._quarantine = workspace, run, Store(workspace)
        self._own, self._is_live = own, is_live
        self._classifier = rules.Classifier(workspace)

    def screen(
        self, objects: Objects, path: str, old: Entry, now: Entry | None
    ) -> tuple[str, bytes | None]:
        """Returns why it was set aside, if it was, and the harmless part of a git config."""
        workspace, quarantine, is_link = self._workspace, self._quarantine, S_ISLNK(old.mode)
        if not self._classifier.may_run(path):
            return "", None
        is_own = old == self._own.entry(path)
        if old.size > MAX_BYTES:
            if is_own:
                return "", None
            raise OSError(0, "the host might run it, and it is too large for the quarantine")
        content = content_of(objects, old)
        place = os.path.normpath(os.path.join(workspace, path))
        if not (reason := self._classifier.would_run(path, content.data, is_link=is_link)):
            return "", None
        if quarantine.is_accepted(place, content) or _is_plain_commondir(path, content):
            return "", None
        if is_link or reason != rules.REASONS["config"]:
            if is_own and not (is_link and self._own.leads_elsewhere(os.fsdecode(content.data))):
                self._let_in(place, content)
                return "", None
            quarantine.hold(place, content, reason, self._run)
            return reason, None

        in_force, own = _settings(objects, now), _settings(objects, self._own.entry(path))

        def may_return(setting: git_settings.Setting) -> bool:
            key, value = setting[:2]
            stand_in = setting_content(key, value)
            if (key, value) in in_force or quarantine.is_accepted(place, stand_in):
                return True
            names_code = key == "core.hookspath" or key.startswith("include")
            if (key, value) not in own or (names_code and self._own.leads_elsewhere(value)):
                return False
            self._let_in(place, stand_in)
            return True

        kept, removed = git_settings.split(os.fsdecode(content.data), may_return)
        if not removed:
            return "", None
        part = content._replace(data=os.fsencode(removed))
        quarantine.hold(place, part, reason, self._run, partial=True)
        return reason, os.fsencode(kept)

    def _let_in(self, place: str, content: Content) -> None:
        if self._is_live:
            self._quarantine.accept(place, content)


def _is_plain_commondir(path: str, content: Content) -> bool:
    """Recognises a worktree's pointer to the git folder that it lies in, as git writes it."""
    # Only in a folder named .git are the config and the hooks sure to be screened.
    is_in_place = re.search(r"(^|/)\.git/worktrees/[^/]+/commondir\Z", path) is not None
    return is_in_place and not content.is_link and content.data == b"../..\n"


def _settings(objects: Objects, config: Entry | None) -> set[tuple[str, str]]:
    text = objects.read(config.ref) if config and is_file(config, MAX_BYTES) else b""
    return {each[:2] for each in git_settings.settings_in(os.fsdecode(text))}
