"""Reviews the commands that an agent starts."""
