"""On a Mac the agent's state is appended to the custom profile."""

from policy.test_starter_profile import (
    test_the_starter_keeps_the_state_of_whichever_agent_runs,  # noqa: F401
)
