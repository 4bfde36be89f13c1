"""Forwards localhost ports in both directions, and opens browser logins."""
