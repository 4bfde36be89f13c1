"""Parses a command line and runs its subcommand."""

import argparse
from functools import partial
from importlib import import_module
from types import ModuleType

from enclave_tui import __version__
from enclave_tui.base.errors import OWN_FAILURE
from enclave_tui.base.fast_imports import TYPE_CHECKING, Any
from enclave_tui.base.text import did_you_mean, visible_lines
from enclave_tui.cli import COMMANDS
from enclave_tui.cli.failures import guarded

if TYPE_CHECKING:
    from typing import NoReturn

_EXAMPLES = """examples:
  enclave run claude                   an agent in the sandbox
  enclave run -- ls -la                -- goes before a command that takes flags
  enclave why write ~/notes            why is this blocked?
  enclave-tui                          the panel

`enclave COMMAND --help` says more."""
# Given no width, argparse imports shutil for every parser.
_FORMATTER = partial(argparse.RawDescriptionHelpFormatter, max_help_position=28, width=80)


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, formatter_class=_FORMATTER, allow_abbrev=False)

    def error(self, message: str) -> "NoReturn":
        # A run's low statuses belong to its command.
        status = OWN_FAILURE if self.prog == "enclave run" else 2
        self.exit(status, f"{self.prog}: {visible_lines(message)}\nTry `{self.prog} --help`.\n")


def _module(name: str) -> ModuleType:
    return import_module(f"enclave_tui.cli.{name}")


def full_parser(*, with_arguments: bool = True) -> Parser:
    description = "Runs any command in an OS sandbox."
    parser = Parser(prog="enclave", description=description, epilog=_EXAMPLES)
    parser.add_argument("-v", "--version", action="version", version=f"enclave {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary)
        if with_arguments:
            _module(module).describe(subparser)
    return parser


def panel_parser() -> Parser:
    parser = Parser(prog="enclave-tui", description="The control panel for sandboxed commands.")
    _module("panel").describe(parser)
    return parser


def dispatch(words: list[str]) -> int:
    if words[:1] in (["help"], ["h"]):
        words = [*words[1:2], "--help"]
    if not words or words[0].startswith("-"):
        full_parser(with_arguments=False).parse_args(words or ["--help"])
    name, *rest = words
    # Upstream's older name.
    name = "init-user" if name == "init-global" else name
    if name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS, likeness=0.7)
        hint = hint or f"To run it in the sandbox: enclave run {name}"
        Parser(prog="enclave").error(f"{name} is not a subcommand. {hint}")
    module, summary = COMMANDS[name]
    parser = Parser(prog=f"enclave {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    _module(module).describe(parser)
    parser.set_defaults(subcommand=name)
    failure = OWN_FAILURE if name == "run" else 1
    return guarded(partial(_module(module).main, parser.parse_args(rest)), failure)


def dispatch_panel(words: list[str]) -> int:
    return guarded(partial(_module("panel").main, panel_parser().parse_args(words)), 1)
