"""Imports other sandboxes' settings, and runs Weft's tasks."""
