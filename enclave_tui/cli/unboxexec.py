"""`enclave unboxexec` with options. A plain call goes straight to `unboxexec_client`."""

import argparse

from enclave_tui.base.errors import EnclaveError
from enclave_tui.cli.command_argument import add_command
from enclave_tui.protocol.unboxexec_client import unboxexec


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", "--dir", default="", help="where it starts (default: here)")
    parser.add_argument(
        "-t", "--timeout", type=int, default=0, metavar="SECS", help="how long it may run (60)"
    )
    parser.add_argument(
        "-e", "--env", action="append", default=[], metavar="K=V", help="set a variable for it"
    )
    add_command(parser)
    parser.epilog = """examples:
  enclave unboxexec -- open http://localhost:3000
  enclave unboxexec --timeout 300 --env DEBUG=1 -- playwright test

It waits for your answer in the panel, unless a pattern or a grant allows it.
exit status: the command's, or 1 with the reason if it was refused."""


def main(arguments: argparse.Namespace) -> int:
    if not arguments.command:
        raise EnclaveError("No command was given. Try `enclave unboxexec -- uname -a`.")
    env = {}
    for assignment in arguments.env:
        name, equals, env[name] = assignment.partition("=")
        if not equals:
            raise EnclaveError(f"--env takes KEY=VALUE, but {assignment} has no =.")
    return unboxexec(arguments.command, arguments.dir, env, arguments.timeout)
