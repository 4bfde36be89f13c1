"""Lists this user's live runs, and ends them."""

import asyncio
import os
import signal
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from enclave_tui.base import checked
from enclave_tui.base.errors import EnclaveError
from enclave_tui.protocol import control_client, directory, folder, pane_records, panes
from enclave_tui.protocol.directory import RunInfo

# An interactive shell ignores the first.
_ENDING = ((signal.SIGTERM, 2), (signal.SIGHUP, 3), (signal.SIGKILL, 5))

State = Literal["running", "working", "idle", "waiting", "suspended", "ended"]


class LiveRun(NamedTuple):
    info: RunInfo
    state: State
    # How many requests have expired since a panel last looked.
    missed: int = 0
    status: int | None = None


async def _look_at(path: str) -> LiveRun | None:
    if reply := await control_client.call(path, {"op": "status"}):
        own: State = reply["status"][0] if reply.get("status") else "running"
        state: State = "waiting" if reply["requests"] else own
        return LiveRun(directory.run_info(reply["run"]), state, reply.get("missed", 0))
    if description := checked.load(directory.description_of(path)):
        info = directory.run_info(description)
        return LiveRun(info, "suspended") if folder.is_live(info.id) else None
    return None


async def live_runs() -> list[LiveRun]:
    runs = list(filter(None, await asyncio.gather(*map(_look_at, directory.run_sockets()))))
    # While it starts or restarts, a run has no socket, but its pane has.
    pids = {run.info.pid for run in runs}
    between = {pane: pid for pane, pid in panes.live_panes().items() if pid not in pids}
    for record in pane_records.all_records() if between else ():
        if record.id in between and pane_records.is_live(record):
            runs.append(LiveRun(_info_of(record, between[record.id]), "running"))
    return sorted(runs, key=lambda run: run.info.started)


def ended_panes() -> list[LiveRun]:
    return [LiveRun(_info_of(each, 0), "ended", 0, each.status) for each in pane_records.ended()]


def _info_of(pane: pane_records.PaneRecord, pid: int) -> RunInfo:
    preset, workspace = pane.preset or "", pane.workspace
    return RunInfo(pane.id, pid, pane.command, workspace, preset, "", "", pane.started)._replace(
        first_id=pane.id
    )


def stop(run: RunInfo) -> None:
    """End a run, and wait until it has gone. A pane's is hung up on, as the panel does it."""
    in_pane = panes.live_panes().get(run.first_id) == run.pid
    if in_pane:
        panes.stop(run.first_id, run.pid)
    for number, seconds in _ENDING:
        if not in_pane and folder.is_live(run.id):
            with suppress(ProcessLookupError):
                os.kill(run.pid, number)
                os.kill(run.pid, signal.SIGCONT)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if not folder.is_live(run.id) and not (in_pane and run.first_id in panes.live_panes()):
                return
            time.sleep(0.02)
    raise EnclaveError(f"Run {run.id} doesn't end. Look at its process, {run.pid}, with ps.")
