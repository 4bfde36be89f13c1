"""Sets aside what the host would run, when a sandbox may have written it."""
