"""`enclave requests` lists the requests that wait for an answer."""

import argparse
import asyncio
import json
import os
import select
import stat

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import quoted, visible
from enclave_tui.base.workspaces import workspace_name
from enclave_tui.cli.options import add_json_option, refuse_inside_a_run
from enclave_tui.protocol.control_client import Asked, Event, Refused, waiting_requests, watch_runs
from enclave_tui.protocol.restarts import restart_notice


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f", "--follow", action="store_true", help="keep listing; runs then ask, as with a panel"
    )
    add_json_option(parser)
    parser.epilog = """examples:
  enclave requests
  enclave requests --follow --json | jq -r .summary"""


def main(arguments: argparse.Namespace) -> int:
    refuse_inside_a_run()
    if arguments.follow:
        asyncio.run(_follow(arguments.json))
    else:
        for asked in asyncio.run(waiting_requests()):
            _show(asked, arguments.json)
    return 0


async def _follow(as_json: bool) -> None:
    events: asyncio.Queue[Event] = asyncio.Queue()
    watching = asyncio.create_task(watch_runs(events.put_nowait))
    output = select.poll()
    if stat.S_ISFIFO(os.fstat(1).st_mode):
        output.register(1, select.POLLHUP)
    # Once nobody reads us, we must no longer count as a panel.
    while not watching.done() and not output.poll(0):
        try:
            async with asyncio.timeout(0.2):
                event = await events.get()
        except TimeoutError:
            continue
        if isinstance(event, Refused):
            raise EnclaveError(event.reason)
        if isinstance(event, Asked):
            _show(event, as_json)
    if watching.done():
        watching.result()


def _show(asked: Asked, as_json: bool) -> None:
    run, request = asked
    if as_json:
        print(json.dumps({**request.to_json(), "workspace": run.workspace}), flush=True)
        return
    first, *rest = request.subject.listing()
    lines = [f"{request.id}  {request.subject.kind}  {first}", *rest]
    if request.needs_restart:
        lines.append(f"restart  {restart_notice(run)}")
    asker = quoted(os.path.basename(run.command[0]))
    lines.append(f"asked by {asker} in {workspace_name(run.workspace)}: {visible(request.reason)}")
    print("\n    ".join(lines), flush=True)
