"""`enclave quarantine` lists, restores or discards what was set aside."""

import argparse
import json
import os
import sys

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import lineage
from enclave_tui.base.text import short_path, warn
from enclave_tui.base.workspaces import overlapping_workspaces, workspace_name
from enclave_tui.cli.confirming import confirm
from enclave_tui.cli.options import add_json_option, current_workspace, refuse_inside_a_run
from enclave_tui.cli.worktree_option import add_worktree_option, enter_worktree
from enclave_tui.decision.held_file import HeldFile
from enclave_tui.quarantine.diff import diff_of
from enclave_tui.quarantine.inspector import recover
from enclave_tui.quarantine.store import Item, Store
from enclave_tui.quarantine.switched_on import with_switched_on


def describe(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--restore", metavar="PATH", help="show it, ask, and put it back")
    action.add_argument("--discard", metavar="PATH", help="delete it for good")
    parser.add_argument("--yes", action="store_true", help="restore without asking")
    add_worktree_option(parser)
    add_json_option(parser)
    parser.epilog = """examples:
  enclave quarantine
  enclave quarantine --restore .mcp.json"""


def main(arguments: argparse.Namespace) -> int:
    refuse_inside_a_run()
    enter_worktree(arguments.worktree)
    here = current_workspace()
    stores = (store for store in map(Store, lineage(here)) if os.path.isdir(store.folder))
    store = next(stores, Store(here))
    for each in recover(store.workspace):
        warn(each.notice)
    if arguments.discard is not None:
        for item in _named(store, arguments.discard):
            store.discard(item)
    elif arguments.restore is not None:
        return _restore(store, _named(store, arguments.restore), ask=not arguments.yes)
    else:
        _list(store.items(), as_json=arguments.json)
        for other in overlapping_workspaces(store.workspace):
            if Store(other).items():
                warn(f"Files are set aside in {workspace_name(other)}. To list them, go there.")
    return 0


def _list(items: list[Item], *, as_json: bool) -> None:
    if not items and not as_json:
        print("Nothing is set aside in this workspace.", file=sys.stderr)
    for item in {item.path: item for item in items}.values():
        line = f"{item.run or '-':<6}  {short_path(item.path)}: {item.reason}"
        record = {"path": item.path, "reason": item.reason, "run": item.run}
        print(json.dumps(record) if as_json else line)


def _named(store: Store, path: str) -> list[Item]:
    """Returns every version of the file that is named, or of all files in the folder."""
    items = store.items()
    for start in (current_workspace(), store.workspace) if path else ():
        wanted = os.path.normpath(os.path.join(start, os.path.expanduser(path)))
        if found := [i for i in items if wanted in lineage(os.path.join(store.workspace, i.path))]:
            return found
    raise EnclaveError(
        f"{short_path(path)} is not in quarantine. `enclave quarantine` lists it all."
    )


def _restore(store: Store, items: list[Item], *, ask: bool) -> int:
    # Of a whole file, the latest version. Git's settings add up.
    latest = {item.id if item.partial else item.path: item for item in items}
    latest = {key: with_switched_on(item, store) for key, item in latest.items()}
    if ask:
        for item in latest.values():
            print("\n    ".join(HeldFile(item.path, *diff_of(item, store.current(item))).listing()))
        if not confirm("The host will be able to run this. Put it back?", "To put it back"):
            return 1
    for item in latest.values():
        store.restore(item)
    return 0
