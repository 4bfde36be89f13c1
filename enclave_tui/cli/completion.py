"""`enclave completion` prints a shell's completion script."""

import argparse

import shtab

from enclave_tui.cli.dispatch import full_parser, panel_parser
from enclave_tui.settings.presets import BUILT_IN

# What to complete for an argument, by its placeholder in --help.
_HINTS = {
    "FILE": shtab.FILE,
    "PATH": shtab.FILE,
    "TARGET": shtab.FILE,
    "DIR": shtab.DIRECTORY,
    "[--] CMD": {**shtab.FILE, "zsh": "_normal"},
}


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to complete in")
    parser.epilog = """The script completes both enclave and enclave-tui.

examples:
  eval "$(enclave completion bash)"    in ~/.bashrc
  eval "$(enclave completion zsh)"     in ~/.zshrc, after compinit
  enclave completion fish | source     in ~/.config/fish/config.fish"""


def main(arguments: argparse.Namespace) -> int:
    for parser in (full_parser(), panel_parser()):
        _add_hints(parser)
        print(shtab.complete(parser, arguments.shell))
    return 0


def _add_hints(parser: argparse.ArgumentParser) -> None:
    """Says how to complete each argument. Doing it here spares other subcommands shtab."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                _add_hints(subparser)
        elif action.dest == "preset":
            action.choices = BUILT_IN
        elif hint := _HINTS.get(str(action.metavar or action.dest).upper()):
            vars(action)["complete"] = hint
