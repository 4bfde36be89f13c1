"""Edits and saves settings files."""
