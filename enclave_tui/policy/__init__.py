"""Resolves the settings and this machine into one frozen Policy."""
