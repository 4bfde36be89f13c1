"""`enclave prune` shows the disk that we use, and frees what no workspace needs."""

import argparse

from enclave_tui.base.text import short_path, visible
from enclave_tui.checkpoints import usage
from enclave_tui.checkpoints.git_words import counted
from enclave_tui.cli.confirming import confirm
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
    if not (gone := [each for each in projects if each.is_gone]):
        return 0
    what = f"{_size(sum(each.size for each in gone))} of {counted(len(gone), 'workspace')}"
    question = f"Remove {what} marked as gone? A moved or unplugged one looks gone too."
    if not arguments.yes and not confirm(question, "To remove those that are gone"):
        return 1
    for each in gone:
        usage.remove(each)
    print(f"Removed {what}.")
    return 0


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
