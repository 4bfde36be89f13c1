"""`enclave checkpoint` takes a checkpoint, or lists them."""

import argparse
import json
import time

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within
from enclave_tui.base.text import visible, warn
from enclave_tui.checkpoints.history import History
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.wording import described
from enclave_tui.cli.history_options import open_history
from enclave_tui.cli.options import add_json_option
from enclave_tui.cli.worktree_option import add_worktree_option


def describe(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("-m", dest="label", default="", metavar="TEXT", help="label the new one")
    action.add_argument("--list", action="store_true", help="list them, newest last")
    action.add_argument("--left-out", metavar="ID", help="list what that one doesn't cover")
    add_worktree_option(parser)
    add_json_option(parser)
    parser.epilog = """examples:
  enclave checkpoint -m 'tests pass'
  enclave checkpoint --list"""


def main(arguments: argparse.Namespace) -> int:
    history = open_history(arguments.worktree)
    if arguments.list:
        for each in history.checkpoints():
            when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(each.time))
            line = f"{each.id:>4}  {when}  {each.run or '-':<6}  {described(each)}"
            print(_json(each) if arguments.json else line)
    elif arguments.left_out is not None:
        for gap in history.left_out(history.find(arguments.left_out)):
            line = f"{visible(gap.path)}: {gap.reason}"
            print(json.dumps(gap._asdict()) if arguments.json else line)
    else:
        taken = _take(history, arguments.label)
        print(_json(taken) if arguments.json else taken.id)
    return 0


def _take(history: History, label: str) -> Checkpoint:
    if is_within(locations.home(), history.workspace):
        raise EnclaveError("This would copy your whole home folder. Go to a project's folder.")
    taken, notes = history.take(label)
    for note in notes:
        warn(note)
    return taken


def _json(checkpoint: Checkpoint) -> str:
    return json.dumps({key: value for key, value in checkpoint._asdict().items() if key != "root"})
