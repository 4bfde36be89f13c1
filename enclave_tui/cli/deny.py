"""`enclave deny` refuses a waiting request."""

import argparse
import asyncio

from enclave_tui.cli.options import refuse_inside_a_run
from enclave_tui.decision.request import Answer
from enclave_tui.protocol.control_client import answer


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="as `enclave requests` prints it")
    parser.add_argument(
        "-m", "--message", default="", metavar="TEXT", help="tell the requester why"
    )
    parser.epilog = """examples:
  enclave deny 3fa9c1-1 -m 'Use the test database instead.'"""


def main(arguments: argparse.Namespace) -> int:
    refuse_inside_a_run()
    asyncio.run(answer(arguments.id, Answer("deny", arguments.message)))
    return 0
