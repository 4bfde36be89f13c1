"""A pane's status and its notifications, on a Mac."""

# ruff: noqa: F401
from services.test_status import (
    notified,
    test_a_detached_question_is_listed_and_notified_as_text,
)
