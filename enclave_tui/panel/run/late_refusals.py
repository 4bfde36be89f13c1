"""Confirms and logs the error lines of a run that ended before it could hear of them."""

import time
from collections.abc import Sequence
from contextlib import closing

from enclave_tui.base.paths import is_within
from enclave_tui.blocked.feed import Feed
from enclave_tui.blocked.folders import CommandFolders
from enclave_tui.blocked.refusal import MORE, Refusal
from enclave_tui.blocked.wording import headline
from enclave_tui.decision.grants import GrantStore
from enclave_tui.protocol import log
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.sandbox.availability import backend_name
from enclave_tui.sandbox.refusal_report import RefusalReport
from enclave_tui.settings.settings import Settings

# Ids start here so that they can't collide with those of the run's own rows.
_FIRST_ID = 1 << 40


def ended_run(pid: int, settings: Settings, command: Sequence[str]) -> RunInfo:
    """Find a run that ended before it attached, by the process id in its log's first line."""
    workspace, mark = settings.workspace, f'"pid": {pid}}}'.encode()
    for run_id, (main, *_) in reversed(log.logged_runs(workspace).items()):
        with open(main, "rb") as file:
            if mark in file.readline():
                facts = (settings.label, backend_name(True), settings["network.mode"])
                return RunInfo(run_id, pid, list(command), workspace, *facts, time.time())
    raise FileNotFoundError


def refusals(
    run: RunInfo, settings: Settings, reports: Sequence[RefusalReport], known: Sequence[Refusal]
) -> list[Refusal]:
    """Confirm and log the reported refusals that are not among the `known`. This blocks."""
    feed = Feed(GrantStore(run.workspace).policy(settings, run.command, run_id=run.id), run.command)
    folders = CommandFolders(None, run.workspace, " ".join(run.command))
    for report in reports:
        feed.see(report, folders, "pane")
    new = [
        row._replace(id=_FIRST_ID + row.id)
        for row in feed.rows()
        if row.operation != MORE and not any(is_within(row.target, old.target) for old in known)
    ]
    if new:
        with closing(log.Log(run.workspace, run.id)) as late:
            for row in new:
                kind = row.operation if row.operation in ("write", "read") else ""
                late.write("refused", headline(row), row.rule, kind, "rule", row._asdict())
    return new
