"""On a Mac, hooks are the only way to review Codex, Gemini CLI and Copilot."""

from agents.test_dialects import (  # noqa: F401
    start,
    test_commands_run_only_past_a_working_hook,
    test_geminis_login_lasts_and_is_chosen_from_then_on,
)
