"""What kqueue tells on a Mac."""

# ruff: noqa: F401
from panel.presets.test_outside import test_outside_edits_appear_through_events_alone
from run.test_idle import test_a_follower_sleeps_until_a_run_appears
from run.test_recovery import test_all_come_back_when_the_control_folder_is_removed
