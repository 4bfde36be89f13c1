"""Chooses the text that tells the judge what to approve. It is read once, with the settings."""

import os

from enclave_tui.base import locations
from enclave_tui.base.errors import SettingsError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.files import read_text
from enclave_tui.settings import trust

MAX_POLICY_BYTES = 64 << 10


class JudgePolicy(NamedTuple):
    # Both are empty for the built-in one.
    path: str = ""
    text: str = ""


def user_policy_path() -> str:
    return os.path.join(locations.config_folder(), "guard-judge.md")


def policy_text(path: str) -> str:
    """Returns the file's text, or "" if it is missing, blank, unreadable or too large."""
    try:
        return read_policy(path)
    except SettingsError:
        return ""


def read_policy(path: str) -> str:
    text = read_text(path) or ""
    if len(text.encode()) > MAX_POLICY_BYTES or "\0" in text:
        raise SettingsError(path, "this is not text of up to 64 KiB. Shorten it, or save it anew.")
    return "\n".join(text.strip().splitlines())


def choose_judge_policy(workspace: str, *, from_workspace: bool = True) -> JudgePolicy:
    """Chooses the workspace's policy if it is trusted, else the user's, else the built-in one."""
    path = trust.judge_prompt_path(workspace)
    text = policy_text(path) if from_workspace else ""
    if text and not trust.untrusted(workspace, {trust.JUDGE_PROMPT: text}):
        return JudgePolicy(path, text)
    if text := policy_text(user_policy_path()):
        return JudgePolicy(user_policy_path(), text)
    return JudgePolicy()
