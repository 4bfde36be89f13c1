"""`enclave config` prints the settings in force."""

import argparse
import os
import sys

from enclave_tui.base.files import read_text
from enclave_tui.cli.options import (
    add_settings_options,
    selection_from,
    trusted_settings,
    warn_of_unenforced,
)
from enclave_tui.settings.toml_text import effective_config


def describe(parser: argparse.ArgumentParser) -> None:
    add_settings_options(parser)
    parser.epilog = """Inside a run, it prints the settings that the run started with,
as far as a sandbox may see them. The values of env.set are always hidden.

examples:
  enclave config                       every scope, merged
  enclave config -p free               the same, on another preset
  enclave config > all.toml            a file for `enclave run -c all.toml`"""


def main(arguments: argparse.Namespace) -> int:
    of_this_run = os.environ.get("ENCLAVE_CONFIG")
    asks_for_others = arguments.preset or arguments.config or arguments.set
    if of_this_run and not asks_for_others and (text := read_text(of_this_run)):
        sys.stdout.buffer.write(text.encode())
        return 0
    settings = trusted_settings(selection_from(arguments))
    # TOML is UTF-8, whatever the locale.
    sys.stdout.buffer.write(effective_config(settings, for_user=True).encode())
    warn_of_unenforced(settings)
    return 0
