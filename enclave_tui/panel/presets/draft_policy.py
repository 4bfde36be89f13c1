"""Builds the Policy for a draft's settings. That can take long, so use a thread."""

import sys
from collections.abc import Callable, Sequence
from types import FrameType

from enclave_tui.explain.profile_check import next_policy
from enclave_tui.policy.policy import Policy
from enclave_tui.sbpl.interruption import Outdated
from enclave_tui.settings import globs
from enclave_tui.settings.scopes import merge
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.table import TABLE


def draft_policy(
    settings: Settings, command: Sequence[str], system: str, is_outdated: Callable[[], bool]
) -> Policy:
    """Build the Policy, or raise Outdated as soon as `is_outdated` is true."""

    def stop_if_outdated(frame: FrameType, event: str, argument: object) -> None:
        if frame.f_globals is vars(globs) and is_outdated():
            raise Outdated

    tracer = sys.gettrace()
    # A ** can search the whole disk, and a thread can't be stopped from outside.
    if _has_glob(settings):
        sys.settrace(stop_if_outdated)
    try:
        return next_policy(merge(settings.workspace, settings.layers), command, system)
    finally:
        sys.settrace(tracer)


def _has_glob(settings: Settings) -> bool:
    lists = (key for key, each in TABLE.items() if each.item == "path" and each.kind == "list")
    return any("*" in path for key in lists for path in settings[key])
