"""Lets an editor stop work on a text that has changed, since a thread can't be killed."""

from collections.abc import Callable
from contextvars import ContextVar

# Each thread has its own.
is_outdated: ContextVar[Callable[[], bool]] = ContextVar("is_outdated", default=bool)


class Outdated(BaseException):
    """Ends the work on a text that has changed."""


def stop_if_outdated() -> None:
    if is_outdated.get()():
        raise Outdated
