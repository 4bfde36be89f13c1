"""`enclave undo` puts the workspace back as a checkpoint has it."""

import argparse
import os

from enclave_tui.base.text import counted, quoted, short_path, visible, warn
from enclave_tui.base.workspaces import worktree_flag
from enclave_tui.checkpoints.undo.plan import Left, grouped
from enclave_tui.checkpoints.undo.restore import Outcome
from enclave_tui.checkpoints.wording import VERBS, cautions, described, left_name, named_with_events
from enclave_tui.cli.confirming import confirm
from enclave_tui.cli.history_options import chosen_checkpoint, open_history, relative_paths
from enclave_tui.cli.worktree_option import add_worktree_option

_MAX_LISTED = 200


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="only these files or folders")
    parser.add_argument(
        "--to", default="", metavar="ID", help="a checkpoint or run (default: the latest run)"
    )
    parser.add_argument("--yes", action="store_true", help="don't ask")
    add_worktree_option(parser)
    parser.epilog = """examples:
  enclave undo                         all that the latest run did
  enclave undo .env                    one file, even if you have changed it since
  enclave undo --to 12
  enclave undo --worktree fix-login    all that the latest run did there

exit status: 1 if you declined, or if something that was shown could not be put back."""


def main(arguments: argparse.Namespace) -> int:
    history = open_history(arguments.worktree)
    target = chosen_checkpoint(history, arguments.to, arguments.worktree)
    plan = history.plan_undo(target, relative_paths(history.workspace, arguments.paths))
    changes = history.planned_changes(plan)
    flag = worktree_flag(history.workspace)
    heading = "Going back" if plan.steps else "There is nothing to put back"
    print(f"{heading} to checkpoint {target.id}, {described(target)}.")
    _print_lines([f"{VERBS[change.change]:<7}  {named_with_events(change)}" for change in changes])
    _print_left("These stay as they are:", plan.left, history.workspace)
    if plan.can_be_forced:
        print(f"To put one back all the same, name it: enclave undo{flag} PATH")
    if not plan.steps:
        return 0
    for caution in cautions(plan):
        warn(caution)
    if not arguments.yes and not confirm("Undo?", "To undo"):
        return 1
    outcome = history.undo(plan)
    _report(outcome, history.workspace, plan.final_paths)
    return 1 if outcome.failed else 0


def _print_lines(lines: list[str]) -> None:
    for line in lines[:_MAX_LISTED]:
        print(f"  {line}")
    if len(lines) > _MAX_LISTED:
        print(f"  and {counted(len(lines) - _MAX_LISTED, 'more path')}")


def _print_left(heading: str, left: list[Left], workspace: str) -> None:
    def name(path: str) -> str:
        is_outside = path.startswith("../")
        return short_path(os.path.normpath(f"{workspace}/{path}")) if is_outside else visible(path)

    if left:
        print(heading)
        _print_lines([f"{left_name(each, name)}: {visible(each.reason)}" for each in grouped(left)])


def _report(outcome: Outcome, workspace: str, final: list[str]) -> None:
    flag = worktree_flag(workspace)
    _print_left("These could not be put back:", outcome.failed, workspace)
    if outcome.held:
        print("The host would run these, so they wait in quarantine. To see one and put it back:")
        _print_lines([f"enclave quarantine{flag} --restore {quoted(e.path)}" for e in outcome.held])
    done = "The rest is done" if outcome.failed else "Done"
    but = f", except for {visible(', '.join(final))}" if final else ""
    print(f"{done}. To take this undo back{but}: enclave undo{flag} --to {outcome.before}")
