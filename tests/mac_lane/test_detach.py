"""Panes that outlive the panel, on a Mac."""

# ruff: noqa: F401
from cli.test_detach import (
    test_a_detached_run_has_a_terminal_and_is_listed_and_stopped,
    test_a_pane_that_ends_while_detached_leaves_its_status,
    test_a_suspended_run_delays_nothing_and_can_be_stopped,
)
from panel.run.test_reattach import test_quitting_can_leave_a_pane_for_the_next_panel
from terminal.test_pane_server import test_nothing_that_a_run_started_can_attach_or_stop
