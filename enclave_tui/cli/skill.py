"""`enclave skill`."""

import argparse
import sys

from enclave_tui.agents.skill import PLACE, install_skill, skill_text
from enclave_tui.cli.options import current_workspace


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-i", "--install", action="store_true", help=f"write it to {PLACE}")
    parser.epilog = """examples:
  enclave skill --install              for Claude Code, in this project
  enclave skill >> AGENTS.md           for an agent that reads no skills"""


def main(arguments: argparse.Namespace) -> int:
    if not arguments.install:
        sys.stdout.buffer.write(skill_text())
        return 0
    backup = install_skill(current_workspace())
    print(f"The skill is installed at {PLACE}")
    if backup:
        print(f"The file that was there said something else, and is kept beside it as {backup}")
    return 0
