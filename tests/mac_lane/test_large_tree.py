"""A large tree on a Mac, where workers share the checkpoint too."""

# ruff: noqa: F401
from checkpoints.test_look_ahead import test_what_a_launch_creates_is_no_change_of_the_run
from services.checkpoints.test_large_tree import (
    test_what_workers_stored_before_the_command_comes_back,
)
