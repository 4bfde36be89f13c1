"""`enclave log` prints or follows what runs asked, and what came of it."""

import argparse
import json
import os
import select
import stat
import sys
import time

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible, warn
from enclave_tui.cli.options import (
    add_json_option,
    current_workspace,
    point_to_enclosing_workspace,
    refuse_inside_a_run,
)
from enclave_tui.cli.worktree_option import add_worktree_option, enter_worktree
from enclave_tui.protocol import log_reading
from enclave_tui.protocol.folder import is_live
from enclave_tui.protocol.log import Entry, logged_runs
from enclave_tui.protocol.log_filter import Filter, kind_name
from enclave_tui.protocol.log_reading import Tail, parse

_FOLLOW_SECONDS = 0.1


def describe(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--run", metavar="ID", help="this run instead of the latest")
    which.add_argument("--all", action="store_true", help="every run of this workspace")
    which.add_argument("--runs", action="store_true", help="list the runs, not their events")
    parser.add_argument(
        "--filter", default="", metavar="WORDS", help="only what has all these words"
    )
    parser.add_argument(
        "-f", "--follow", action="store_true", help="keep printing; with --run, until it ends"
    )
    add_worktree_option(parser)
    add_json_option(parser)
    parser.epilog = """A filter's word may name a field (event:, kind:, by:, run:); ! excludes.

examples:
  enclave log
  enclave log --runs
  enclave log --all --filter 'kind:host by:user'
  enclave log --follow --filter '!by:rule'
  enclave log --all --json | jq 'select(.event == "allowed")'"""


def main(arguments: argparse.Namespace) -> int:
    refuse_inside_a_run()
    enter_worktree(arguments.worktree)
    workspace = current_workspace()
    point_to_enclosing_workspace()
    if arguments.runs:
        if arguments.follow:
            raise EnclaveError("--runs can't be followed. Try --follow --filter event:started.")
        _list_runs(workspace, Filter(arguments.filter), arguments.json)
        return 0
    printer = _Printer(Filter(arguments.filter), arguments.json)
    runs = logged_runs(workspace)
    if arguments.run:
        chosen = {arguments.run: log_reading.files_of(workspace, arguments.run)}
    else:
        chosen = runs if arguments.all else dict(list(runs.items())[-1:])
    if not chosen and not arguments.json:
        warn("Nothing has run in this workspace yet.")
    for run_id, paths in chosen.items():
        if log_reading.has_dropped_events(paths):
            warn(f"Run {run_id} was long: its oldest refusals and routine answers are gone.")
        printer.show(paths)
    if arguments.follow:
        _follow(workspace, printer, arguments.run, runs.keys() - chosen.keys())
    return 0


class _Printer:
    def __init__(self, wanted: Filter, as_json: bool) -> None:
        self._wanted, self._as_json = wanted, as_json
        self._tail = Tail()
        self._problems: set[str] = set()

    def show(self, paths: list[str]) -> None:
        for entry in map(parse, self._wanted.select(self._tail.new_lines(paths))):
            if entry.time:
                print(json.dumps(entry._asdict()) if self._as_json else _line(entry))
            elif entry.summary not in self._problems:
                self._problems.add(entry.summary)
                warn(f"Skipped: {entry.summary}")
        sys.stdout.flush()


def _follow(workspace: str, printer: _Printer, only: str | None, passed_over: set[str]) -> None:
    output = select.poll()
    if stat.S_ISFIFO(os.fstat(1).st_mode):
        output.register(1, select.POLLHUP)
    # A reader that has left, such as `head`, must not keep us waiting for the next event.
    while not output.poll(0):
        time.sleep(_FOLLOW_SECONDS)
        ended = only and not is_live(only)
        runs = logged_runs(workspace)
        followed = [only] if only else runs.keys() - passed_over
        printer.show([path for run_id in followed for path in runs.get(run_id, ())])
        if ended:
            return


def _list_runs(workspace: str, wanted: Filter, as_json: bool) -> None:
    for run_id, paths in logged_runs(workspace).items():
        run = log_reading.summarise_run(workspace, run_id, paths[0])
        started = run.started or Entry(0, run_id, "started", run.command)
        if not wanted.matches(started._replace(event=run.outcome)):
            continue
        record = {
            "run": run_id,
            "command": run.command,
            "detail": started.detail,
            "state": run.state,
            "status": run.status,
            "started": run.started and run.started.time,
            "ended": run.exited and run.exited.time,
        }
        line = f"{_when(started.time)}  {run_id}  {run.outcome:<9} {run.command}  {started.detail}"
        print(json.dumps(record) if as_json else visible(line.rstrip()))


def _line(entry: Entry) -> str:
    columns = f"{entry.event:<9} {entry.by:<8} {kind_name(entry.kind):<10}"
    line = f"{_when(entry.time)}  {entry.run}  {columns}  {entry.summary}  {entry.detail}"
    return visible(line.rstrip())


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment)) if moment else "?".ljust(19)
