"""Checkpoints of a workspace, what differs between them, and undo."""
