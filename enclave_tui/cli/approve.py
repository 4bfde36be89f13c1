"""`enclave approve` allows a waiting request."""

import argparse
import asyncio

from enclave_tui.cli.options import add_danger_option, refuse_inside_a_run
from enclave_tui.decision.request import Answer
from enclave_tui.protocol.control_client import answer


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="as `enclave requests` prints it")
    lasting = parser.add_mutually_exclusive_group()
    for choice, until in (("run", "for the rest of this run"), ("always", "for this project")):
        flag, about = f"--{choice}", f"remember it {until}"
        lasting.add_argument(flag, dest="choice", action="store_const", const=choice, help=about)
    about = "allow the command's whole family for the rest of this run"
    lasting.add_argument("--family", action="store_true", help=about)
    add_danger_option(parser)
    about = "if it takes a restart, start even a command that can't be resumed again"
    parser.add_argument("--restart", action="store_true", help=about)
    parser.epilog = """examples:
  enclave approve 3fa9c1-1
  enclave approve 3fa9c1-1 --always"""


def main(arguments: argparse.Namespace) -> int:
    refuse_inside_a_run()
    reply = Answer(
        arguments.choice or ("run" if arguments.family else "once"),
        confirmed=arguments.danger,
        restart=arguments.restart,
        family=arguments.family,
    )
    asyncio.run(answer(arguments.id, reply))
    return 0
