"""Run commands in an OS sandbox and approve their escape requests live."""

__version__ = "0.3.0"
