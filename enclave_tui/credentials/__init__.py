"""Finds the credentials of a run, and holds the logic for using them that needs no socket."""
