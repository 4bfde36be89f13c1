"""`enclave prune` shows the disk that we use, and frees what is gone or too old."""

import argparse

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import counted, short_path, visible, warn
from enclave_tui.checkpoints import retention, usage
from enclave_tui.checkpoints.store import Store
from enclave_tui.cli.confirming import confirm
from enclave_tui.cli.history_options import limits_in
from enclave_tui.cli.options import refuse_inside_a_run


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="don't ask")
    parser.epilog = """examples:
  enclave prune"""


def main(arguments: argparse.Namespace) -> int:
    refuse_inside_a_run()
    projects = usage.projects()
    print(f"{'checkpoints':>11}  {'caches':>9}  {'other':>9}  workspace")
    for each in projects:
        name = short_path(each.workspace) if each.workspace else f"unknown ({visible(each.key)})"
        sizes = f"{_size(each.checkpoints):>11}  {_size(each.caches):>9}  {_size(each.other):>9}"
        print(f"{sizes}  {name}{' (gone)' if each.is_gone else ''}")
    print(f"{_size(sum(each.size for each in projects))} in all.")
    gone = [each for each in projects if each.is_gone]
    old = _with_old_checkpoints([each for each in projects if each not in gone])
    parts = []
    if old:
        parts.append(f"{counted(sum(old.values()), 'checkpoint')} past checkpoints.keep_days")
    if gone:
        size = _size(sum(each.size for each in gone))
        parts.append(f"{size} of {counted(len(gone), 'workspace')} marked as gone")
    if not (what := " and ".join(parts)):
        return 0
    caution = " A moved or unplugged one looks gone too." if gone else ""
    if not arguments.yes and not confirm(f"Remove {what}?{caution}", f"To remove {what}"):
        return 1
    for store in old:
        retention.expire(store)
    for each in gone:
        usage.remove(each)
    print(f"Removed {what}.")
    return 0


def _with_old_checkpoints(projects: list[usage.Project]) -> dict[Store, int]:
    """Counts the expired checkpoints of each store that has some, by its workspace's settings."""
    found = {}
    for each in projects:
        if each.workspace and each.checkpoints:
            store = Store(each.workspace, limits_in(each.workspace))
            try:
                found[store] = len(retention.expired(store))
            except EnclaveError as error:
                warn(str(error))
    return {store: count for store, count in found.items() if count}


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
