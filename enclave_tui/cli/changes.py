"""`enclave changes` shows what differs from a checkpoint."""

import argparse
import json
import os
import sys

from enclave_tui.base.text import visible
from enclave_tui.checkpoints.changes import Change
from enclave_tui.checkpoints.file_diff import MAX_LINES, FileDiff
from enclave_tui.checkpoints.wording import described, named
from enclave_tui.cli.history_options import chosen_checkpoint, open_history, relative_paths
from enclave_tui.cli.options import add_json_option
from enclave_tui.cli.worktree_option import add_worktree_option

_COLOURS = {"+": 32, "-": 31, "@": 36}


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="only these files or folders")
    parser.add_argument(
        "--since", default="", metavar="ID", help="a checkpoint or run (default: the latest run)"
    )
    parser.add_argument("--diff", action="store_true", help="show the changed lines")
    add_worktree_option(parser)
    add_json_option(parser)
    parser.epilog = """examples:
  enclave changes
  enclave changes --since 12 --diff src"""


def main(arguments: argparse.Namespace) -> int:
    history = open_history(arguments.worktree)
    base = chosen_checkpoint(history, arguments.since, arguments.worktree)
    paths = relative_paths(history.workspace, arguments.paths)
    changes = history.changes(base.root, history.now(base), paths)
    if not changes and not arguments.json:
        where = f" in {visible(', '.join(arguments.paths))}" if paths else ""
        print(f"No changes{where} since checkpoint {base.id}, {described(base)}.", file=sys.stderr)
    for change in changes:
        if not arguments.json:
            _print(change, history.diff(change, MAX_LINES if arguments.diff else 0))
            continue
        record: dict[str, object] = {"path": change.path, "change": change.change}
        if arguments.diff:
            record["diff"] = "\n".join(history.diff(change).lines)
        print(json.dumps(record))
    return 0


def _print(change: Change, diff: FileDiff) -> None:
    counts = [f"+{diff.added} -{diff.removed}"] if diff.added or diff.removed else []
    notes = [*counts, *diff.notes, *(["the host may run it"] if change.host_may_run else [])]
    print(f"{change.change:<8}  {named(change)}  {'; '.join(notes)}".rstrip())
    coloured = bool(diff.lines) and os.isatty(1) and not os.environ.get("NO_COLOR")
    for line in diff.lines:
        print(f"\x1b[{_COLOURS.get(line[0], 0)}m{line}\x1b[m" if coloured else line)
