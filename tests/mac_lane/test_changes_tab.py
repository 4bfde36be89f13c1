"""The Changes tab on a Mac, where a run finds changes by polling."""

from panel.changes.test_changes import (
    test_the_tab_follows_a_live_run_and_restores_one_file,  # noqa: F401
)
