"""Hands a grant to a workspace's live runs, and restarts those that can't take it on."""

import asyncio
import sys
from typing import Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import counted
from enclave_tui.protocol.control_client import call_run
from enclave_tui.protocol.directory import RunInfo, run_info
from enclave_tui.protocol.restarts import restart_notice

NO_RUN = (
    "No sandbox is running in this workspace, or it is suspended. "
    "Add --always to allow it for later runs."
)


def grant_to(runs: list[str], message: dict[str, Any], what: str, *, restart: bool) -> None:
    """Send the message to each run, and print `what` with where it now holds."""
    outcomes, problems = [], []
    for run_id in runs:
        try:
            outcomes.append(_outcome(run_id, message, restart=restart))
        except EnclaveError as error:
            problems.append(error)  # The other runs still get it.
    if widened := outcomes.count("widened"):
        print(f"{what} in {counted(widened, 'live run')}.")
    if restarting := outcomes.count("restarting"):
        which = "1 run that restarts" if restarting == 1 else f"{restarting} runs that restart"
        print(f"{what} in {which} now.")
    if problems:
        raise problems[0]
    if "restart" in outcomes and not message["always"]:
        raise EnclaveError(
            "A run that can't be widened was left as it is. Add --restart to restart it, "
            "or --always to allow it for later runs."
        )
    if "restart" in outcomes:
        print("It is saved for this project, but a live run can't take it on. Restart that run.")
    elif not any(outcomes) and not message["always"]:
        raise EnclaveError(NO_RUN)


def _outcome(run_id: str, message: dict[str, Any], *, restart: bool) -> str:
    """Return what became of the grant, or "" if the run has ended."""
    reply = asyncio.run(call_run(run_id, message))
    if reply and reply["outcome"] == "restart":
        status = asyncio.run(call_run(run_id, {"op": "status"}))
        run = run_info(status["run"]) if status else None
        if run and run.restart != "never" and (restart or _agrees(run)):
            reply = asyncio.run(call_run(run_id, message | {"restart": True}))
    return str(reply["outcome"]) if reply else ""


def _agrees(run: RunInfo) -> bool:
    """Ask whether to restart. With nobody to ask, only a run that resumes is restarted."""
    resumes = run.restart == "resume"
    if not (sys.stdin and sys.stdin.isatty()):
        return resumes
    question = f"{restart_notice(run)} Restart run {run.id}? [{'Y/n' if resumes else 'y/N'}] "
    print(question, end="", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    return line.strip().lower() in ("y", "yes") or (resumes and line == "\n")
