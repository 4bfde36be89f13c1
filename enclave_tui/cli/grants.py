"""`enclave grants` lists and revokes remembered answers."""

import argparse
import asyncio
import json

from enclave_tui.cli.options import (
    add_json_option,
    current_workspace,
    point_to_enclosing_workspace,
    refuse_inside_a_run,
)
from enclave_tui.protocol.control_client import list_grants, revoke_grant
from enclave_tui.protocol.log_filter import kind_name


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--revoke", metavar="ID", help="forget this grant")
    add_json_option(parser)
    parser.epilog = """examples:
  enclave grants
  enclave grants --revoke 9c01e4d2"""


def main(arguments: argparse.Namespace) -> int:
    refuse_inside_a_run()
    point_to_enclosing_workspace()
    if arguments.revoke:
        asyncio.run(revoke_grant(current_workspace(), arguments.revoke))
        return 0
    for grant in asyncio.run(list_grants(current_workspace())):
        line = f"{grant.id}  {grant.scope:<6}  {kind_name(grant.kind):<10}  {grant.summary}"
        print(json.dumps({**grant.to_json(), "summary": grant.summary}) if arguments.json else line)
    return 0
