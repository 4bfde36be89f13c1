"""Connects agents to a run through their hooks, and teaches them with a skill."""
