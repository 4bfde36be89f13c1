"""`enclave import` converts another sandbox's settings."""

import argparse
import os
import sys

from enclave_tui.base.text import warn
from enclave_tui.integrations.importers import import_file


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="its contents tell which format it is")
    parser.epilog = """It reads the settings of claude-sandbox, opencode-sandbox, sandbox-runtime,
Claude Code and Clarvis. It prints TOML, and names what didn't carry over.

examples:
  enclave import .claude/sandbox.toml > enclave.toml
  enclave import .claude/settings.json
  enclave import ~/.srt-settings.json
  enclave import ~/.config/opencode-sandbox/config.json"""


def main(arguments: argparse.Namespace) -> int:
    conversion = import_file(os.path.expanduser(arguments.file))
    sys.stdout.buffer.write(conversion.toml().encode())
    sys.stdout.flush()
    for note in conversion.notes():
        warn(note)
    return 0
