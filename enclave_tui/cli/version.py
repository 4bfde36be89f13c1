"""`enclave version` prints the version."""

import argparse

from enclave_tui import __version__


def describe(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  enclave version"


def main(arguments: argparse.Namespace) -> int:
    print(f"enclave version {__version__}")
    return 0
