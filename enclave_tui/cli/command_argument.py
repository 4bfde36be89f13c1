"""The command at the end of `run`, `unboxexec` and `enclave-tui`."""

import argparse

from enclave_tui.base.fast_imports import Any


class _Command(argparse.Action):
    def __call__(self, _: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        words = list(values or ())
        namespace.command = words[1:] if words[:1] == ["--"] else words


def add_command(parser: argparse.ArgumentParser) -> None:
    """Adds the trailing command, which takes every word from its first on, flags included."""
    parser.add_argument(
        "command",
        nargs=argparse.REMAINDER,
        action=_Command,
        metavar="[--] CMD",
        help="the command and its arguments",
    )
