"""`enclave stop` ends a run."""

import argparse
import asyncio

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import quoted
from enclave_tui.cli.options import refuse_inside_a_run
from enclave_tui.protocol.live_runs import ended_panes, live_runs, stop


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="as `enclave ps` lists it")
    parser.epilog = """examples:
  enclave stop 3fa9c1"""


def main(arguments: argparse.Namespace) -> int:
    refuse_inside_a_run()
    for run in asyncio.run(live_runs()):
        # A restart gives a run a new id, and a script may hold the first.
        if arguments.id in (run.info.id, run.info.first_id):
            stop(run.info)
            return 0
    for run in ended_panes():
        if arguments.id == run.info.id:
            raise EnclaveError(f"Run {run.info.id} has ended already, with status {run.status}.")
    raise EnclaveError(f"No run {quoted(arguments.id)} is live. `enclave ps` lists those that are.")
