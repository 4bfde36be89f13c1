"""The panel on a Mac."""

# ruff: noqa: F401
from panel.test_app import (
    test_a_shell_is_confined_and_its_requests_are_answered,
    test_the_last_screen_stays_and_runs_again,
)
from panel_support import CROSS, open_panel


async def test_a_refusal_comes_from_the_system_log_to_the_blocked_feed():
    # The log's reader starts beside the command, and misses what comes before it is ready.
    script = "while sleep 0.2; do (: >~/refused.txt) 2>/dev/null; done"
    async with open_panel(["sh", "-c", script]) as panel:
        await panel.until(lambda: panel.app.runs.feed.unseen)
        await panel.press(CROSS)
        await panel.sees("~/refused.txt")
