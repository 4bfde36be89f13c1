"""On a Mac too, what the host's hooks run changes only with a yes."""

# ruff: noqa: F401
from quarantine.test_managed_hooks import repo, test_a_change_to_a_managers_file_waits_for_a_yes
