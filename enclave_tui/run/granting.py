"""Puts a grant into effect: in the live sandbox if it can be widened, and else by a restart."""

import asyncio
import signal
from collections.abc import Awaitable, Callable

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.grants import new_grant
from enclave_tui.decision.request import Answer
from enclave_tui.decision.subject import Subject
from enclave_tui.protocol.restarts import Outcome
from enclave_tui.run.services import Services
from enclave_tui.sandbox.backend import NeedsRestart

# Time for the requester to hear the answer, and then for the agent to save its conversation.
_REPLY_SECONDS, _ENDING_SECONDS = 0.5, 4
Widen = Callable[[], Awaitable[None]]


async def grant(
    services: Services, subject: Subject, widen: Widen, *, always: bool, restart: bool
) -> Outcome:
    """Allow what the user has named. `restart` says that they have agreed to one."""
    choice = "always" if always else "run"
    if always:
        services.queue.remember(new_grant("always", subject))
    outcome = await _take_effect(services, subject, widen, always=always, restart=restart)
    if always or outcome != "restart":
        services.queue.record("allowed", subject, f"answered {choice}", "user", choice)
    return outcome


async def grant_as_answered(
    services: Services, subject: Subject, widen: Widen, answer: Answer
) -> None:
    """Allow what a request asked for. Unless it holds at once, an error tells the requester."""
    always = answer.choice == "always"
    match await _take_effect(services, subject, widen, always=always, restart=answer.restart):
        case "restarting":
            raise EnclaveError("It is allowed, and this run restarts now. Try again after that.")
        case "restart" if always:
            raise EnclaveError("This run can't be widened. The grant is saved: restart the run.")
        case "restart":
            raise EnclaveError("That takes a restart, to which the user has not agreed.")


async def _take_effect(
    services: Services, subject: Subject, widen: Widen, *, always: bool, restart: bool
) -> Outcome:
    run = services.run
    try:
        await widen()
    except NeedsRestart:
        if run.info.restart == "never":
            if not always:
                raise
            return "restart"
        if not (restart or run.restarting):
            return "restart"
        if not always:
            services.queue.remember(new_grant("run", subject))
        if not run.restarting:
            run.restarting = True
            services.spawn(_end_command(services))
        return "restarting"
    return "widened"


async def _end_command(services: Services) -> None:
    run = services.run
    await asyncio.sleep(_REPLY_SECONDS)
    # A shell ignores SIGTERM.
    run.tell_reaper("signal", int(signal.SIGTERM if run.conversation else signal.SIGHUP))
    await asyncio.sleep(_ENDING_SECONDS)
    run.tell_reaper("kill")
