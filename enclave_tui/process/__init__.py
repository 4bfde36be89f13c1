"""Forks helper processes, talks to them, and ends what a command leaves behind."""
