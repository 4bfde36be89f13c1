"""`enclave ps` lists the runs."""

import argparse
import asyncio
import json

from enclave_tui.base.text import command_summary, shortened, warn
from enclave_tui.base.workspaces import workspace_name
from enclave_tui.cli.options import add_json_option, refuse_inside_a_run
from enclave_tui.protocol.live_runs import ended_panes, live_runs


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-a", "--all", action="store_true", help="also the panes that ended while detached"
    )
    add_json_option(parser)
    parser.epilog = """examples:
  enclave ps
  enclave ps --all
  enclave ps --json | jq -r .id"""


def main(arguments: argparse.Namespace) -> int:
    refuse_inside_a_run()
    runs, ended = asyncio.run(live_runs()), ended_panes()
    if arguments.all:
        runs = [*ended, *runs]
    if arguments.json:
        for info, state, missed, status in runs:
            fields = {"id": info.id, "first_id": info.first_id, "command": info.command}
            more = {"workspace": info.workspace, "state": state, "missed": missed, "status": status}
            print(json.dumps(fields | more))
        return 0
    rows = [("ID", "STATE", "WORKSPACE", "COMMAND")] if runs else []
    for info, state, missed, status in runs:
        words = state if status is None else f"{state}, status {status}"
        if missed:
            words += f", {missed} missed"
        if info.first_id not in ("", info.id):
            words += f", was {info.first_id}"
        command = shortened(command_summary(info.command), 60)
        rows.append((info.id, words, workspace_name(info.workspace), command))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if ended and not arguments.all:
        warn(f"`enclave ps --all` also lists what ended while detached ({len(ended)}).")
    return 0
