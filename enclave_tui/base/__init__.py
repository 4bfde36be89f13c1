"""Errors, text, paths, files and other utilities that know nothing of sandboxes."""
