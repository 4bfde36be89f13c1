"""On a Mac a hidden file is refused, not missing, and a shell still starts quietly."""

from boundary.test_quiet_shells import test_a_shell_starts_quietly  # noqa: F401
