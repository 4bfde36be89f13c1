"""`enclave run` runs a command in the sandbox."""

import os
import sys
import time

from enclave_tui.base.errors import OWN_FAILURE, EnclaveError
from enclave_tui.base.fast_imports import TYPE_CHECKING
from enclave_tui.base.text import visible_lines
from enclave_tui.cli import options
from enclave_tui.cli.failures import guarded
from enclave_tui.run.job_control import JobControl
from enclave_tui.run.notices import say
from enclave_tui.run.restart import Handover, become, restore_terminal
from enclave_tui.run.supervisor import Run
from enclave_tui.sandbox.availability import Unavailable, explained, nested
from enclave_tui.sandbox.prepare import isolated_python
from enclave_tui.services.registry import SERVICES
from enclave_tui.settings.scopes import Selection
from enclave_tui.settings.settings import Layer, Settings

if TYPE_CHECKING:
    import argparse

# An agent that has no conversation to resume says so, and fails, within this time.
_RESUMING_SECONDS = 15


def describe(parser: "argparse.ArgumentParser") -> None:
    from enclave_tui.cli.command_argument import add_command

    options.add_settings_options(parser)
    parser.add_argument(
        "--trace", action="store_true", help="list every refusal, also the hidden ones"
    )
    parser.add_argument(
        "--detach", action="store_true", help="start it as a pane, print its ID and return"
    )
    parser.add_argument(
        "--worktree", metavar="NAME", help="run in this git worktree, made if need be"
    )
    add_command(parser)
    parser.epilog = """examples:
  enclave run claude
  enclave run -- claude --dangerously-skip-permissions
  enclave run --set 'filesystem.allow_write=["~/notes"]' bash

exit status: the command's; 128+N if signal N ended it; 125 if enclave failed;
126 if the command can't be run; 127 if it wasn't found."""


def main(arguments: "argparse.Namespace") -> int:
    selection = options.selection_from(arguments)
    if arguments.worktree is not None and any(arguments.command[:1]):
        selection = _enter_worktree(selection, arguments.worktree)
    return _start(selection, arguments.command, trace=arguments.trace, detached=arguments.detach)


def _enter_worktree(selection: Selection, name: str) -> Selection:
    from enclave_tui.integrations.worktrees.making import open_worktree

    options.refuse_inside_a_run()
    worktree, notes = open_worktree(selection, name)
    for note in notes:
        say(note)
    os.chdir(worktree.folder)
    os.environ["PWD"] = worktree.folder
    return selection._replace(workspace=worktree.folder)


def main_without_options(command: list[str]) -> int:
    return guarded(lambda: _start(Selection(options.current_workspace()), command), OWN_FAILURE)


def _start(
    selection: Selection, command: list[str], *, trace: bool = False, detached: bool = False
) -> int:
    if not any(command[:1]):
        raise EnclaveError("No command was given. Try `enclave run -- bash`.")
    if os.environ.get("ENCLAVE_SANDBOX"):
        raise nested()
    if detached:
        from enclave_tui.cli.detach import detach

        return detach(selection, command, trace=trace)
    settings = options.trusted_settings(selection)
    for error in settings.unenforced():
        raise error

    run = Run(settings, command, SERVICES, trace=trace)
    jobs = JobControl(lambda *message: run.tell_reaper(*message))
    try:
        status = run.run(jobs)
    except Unavailable as problem:
        if settings["sandbox.availability"] != "optional":
            raise
        warning = 'Running on the host, NOT sandboxed, because sandbox.availability = "optional".'
        print(f"enclave: {visible_lines(str(problem))}\nenclave: {warning}", file=sys.stderr)
        layers = [*settings.layers, Layer("flags", "", {"sandbox.enabled": False})]
        on_host = Settings(settings.workspace, layers)
        on_host.judge_policy = settings.judge_policy
        run = Run(on_host, command, SERVICES)
        status = run.run(jobs)
    except (OSError, EnclaveError) as refusal:
        raise explained(refusal) from None
    return _end(run, jobs, settings, status)


def carry_on(handover: Handover) -> int:
    """Start the run that takes another's place. It never falls back to the host."""
    settings, conversation = handover.settings, handover.conversation
    run = Run(settings, handover.command, SERVICES, trace=handover.trace, handover=handover)
    jobs = JobControl(run.tell_reaper)
    try:
        status = run.run(jobs)
    except (OSError, EnclaveError) as refusal:
        raise explained(refusal) from None
    failed_at_once = 0 < status < OWN_FAILURE and time.time() < run.info.started + _RESUMING_SECONDS
    cant_resume = conversation and handover.resumes and failed_at_once and not run.restarting
    if cant_resume and jobs.may_restart():
        say("That conversation can't be resumed, so a new one starts.")
        _restart(run, settings, resume=False)
    return _end(run, jobs, settings, status)


def _end(run: Run, jobs: JobControl, settings: Settings, status: int) -> int:
    if run.restarting and jobs.may_restart():
        _restart(run, settings, resume=True)
    # Nothing is buffered, and Python's own shutdown would take a tenth of a short run.
    os._exit(jobs.exit_status(status))


def _restart(run: Run, settings: Settings, *, resume: bool) -> None:
    argv, conversation = run.command, run.conversation
    if conversation:
        # Our hooks would have named it. The latest one would be another run's.
        has_none = conversation.is_new and run.plan.hooked and not conversation.id
        resume = resume and not has_none
        argv, conversation = conversation.resuming() if resume else conversation.afresh()
    grants = [grant.to_json() for grant in run.services().queue.run_grants]
    restore_terminal(run.terminal_modes or [])
    if run.restarting:
        say("Restarting, with what you have allowed.")
    info = run.info
    handover = Handover(
        settings, run.command, argv, conversation, resume, info.trace, grants, info.first_id
    )
    become(isolated_python("enclave_tui.cli.restarted"), handover)
