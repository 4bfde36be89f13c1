"""Holds a run's commands, and leaves its servers unloaded until one needs review."""

import gc

from enclave_tui.run.plan import ServiceSocket
from enclave_tui.run.supervisor import Run
from enclave_tui.services.commands.admitter import Admitter


def hold_commands(run: Run, descriptor: int) -> None:
    # A run may admit commands for hours before its servers turn collection back on.
    gc.freeze()
    gc.enable()
    plan = run.plan
    plan.prepared["review"] = admitter = Admitter(run, descriptor)
    listener = admitter.listener
    socket = ServiceSocket("review", listener.channel)

    def admit_next() -> bool:
        call = listener.peek()
        if call is None:
            plan.sockets.remove(socket)
            del plan.shortcuts[socket.descriptor]
            listener.close()
        elif admitter.take(call):
            # The call stays in the channel, where the service will find it.
            return False
        else:
            listener.receive(1)
        return True

    plan.sockets.append(socket)
    plan.shortcuts[socket.descriptor] = admit_next
