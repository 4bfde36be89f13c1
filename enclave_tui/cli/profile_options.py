"""What `enclave profile` and `enclave why` share: which profile or policy they are about."""

import argparse
import os

from enclave_tui.cli import options
from enclave_tui.settings.settings import Settings


def add_profile_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--file", help="this Seatbelt profile, not the one in force")
    parser.add_argument(
        "-D",
        dest="defined",
        action="append",
        default=[],
        type=_definition,
        metavar="K=V",
        help="set a parameter; WORKDIR and HOME have ours",
    )
    options.add_settings_options(parser)


def _definition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("write NAME=VALUE, as in -D WORKDIR=/Users/me/shop")
    return name, value


def is_about_this_run(arguments: argparse.Namespace) -> bool:
    others = arguments.file or arguments.preset or arguments.config or arguments.set
    return bool(os.environ.get("ENCLAVE_UNBOXEXEC_SOCK")) and not others


def next_settings(arguments: argparse.Namespace) -> Settings:
    settings = options.trusted_settings(options.selection_from(arguments))
    options.warn_of_unenforced(settings)
    return settings
