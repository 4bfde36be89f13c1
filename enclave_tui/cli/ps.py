"""`enclave ps`."""

import argparse
import asyncio
import json

from enclave_tui.base.text import command_summary, short_path, shortened
from enclave_tui.cli.options import refuse_inside_a_run
from enclave_tui.protocol.live_runs import live_runs


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="one JSON object a line")
    parser.epilog = """examples:
  enclave ps
  enclave ps --json | jq -r .id"""


def main(arguments: argparse.Namespace) -> int:
    refuse_inside_a_run()
    runs = asyncio.run(live_runs())
    if arguments.json:
        for info, state, missed in runs:
            fields = {"id": info.id, "command": info.command, "workspace": info.workspace}
            print(json.dumps(fields | {"state": state, "missed": missed}))
        return 0
    rows = [("ID", "STATE", "WORKSPACE", "COMMAND")] if runs else []
    for info, state, missed in runs:
        words = f"{state}, {missed} missed" if missed else state
        command = shortened(command_summary(info.command), 60)
        rows.append((info.id, words, short_path(info.workspace), command))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    return 0
