"""Takes a run's event loop over, once something has connected."""

import _socket
import asyncio
import gc
import json
import socket
from collections.abc import Awaitable, Callable

from enclave_tui.process.forks import adopt_orphans
from enclave_tui.process.waiting import accept, until_set
from enclave_tui.protocol.control_watch import CHECK_SECONDS
from enclave_tui.run.control import ControlServer
from enclave_tui.run.services import Services
from enclave_tui.run.supervisor import Run
from enclave_tui.run.unboxexec import Exchange
from enclave_tui.run.upkeep import Upkeep

MAX_CONNECTIONS = 128
_BUSY = {
    "stdout": "",
    "stderr": "",
    "exit_code": 1,
    "error": f"this run already has {MAX_CONNECTIONS} connections, which is the limit. Try again.",
}


def serve(run: Run) -> None:
    """Serve until the run is over."""
    # What a host command leaves running must still count as started by this run.
    adopt_orphans()
    gc.freeze()
    gc.enable()
    asyncio.run(_serve(run.services()))


async def _serve(services: Services) -> None:
    run, loop, over = services.run, asyncio.get_running_loop(), asyncio.Event()

    unclaimed = {each.descriptor for each in run.plan.sockets}

    def hand_on(service: str, descriptor: int, label: str) -> None:
        loop.remove_reader(descriptor)
        unclaimed.remove(descriptor)
        services.spawn(services.named(service).serve(descriptor, label))

    def on_readable(callback: Callable[[], None]) -> None:
        if not run.over:
            callback()
        if run.over:
            over.set()

    for descriptor, callback in run.readers.items():
        loop.add_reader(descriptor, on_readable, callback)
    for each in run.plan.sockets:
        loop.add_reader(each.descriptor, hand_on, *each)
    services.spawn(_serve_control(services))
    services.spawn(_accept(run.unboxexec_listener, lambda c: Exchange(services, c).handle()))
    while not run.over:
        try:
            async with asyncio.timeout(run.plan.backend.poll_seconds):
                await over.wait()
        except TimeoutError:
            run.maintain()
    # Or the end of a helper would load its service, for nothing.
    for descriptor in (*run.readers, *unclaimed):
        loop.remove_reader(descriptor)
    run.wind_down()
    for service in services.listening():
        service.on_ended()
    run.was_watched = run.is_watched


async def _serve_control(services: Services) -> None:
    run, handle = services.run, ControlServer(services).handle
    while True:
        accepting = services.spawn(_accept(run.presence.listener, handle))
        await _until_renewed(run.upkeep)
        accepting.cancel()


async def _until_renewed(upkeep: Upkeep) -> None:
    while True:
        if not upkeep.is_due:
            upkeep.on_due = (due := asyncio.Event()).set
            await until_set(due, *upkeep.descriptors)
        await asyncio.sleep(CHECK_SECONDS)
        if upkeep.check():
            return


async def _accept(raw: _socket.socket, handle: Callable[[socket.socket], Awaitable[None]]) -> None:
    listener = socket.socket(fileno=raw.detach())
    listener.setblocking(False)
    tasks: set[asyncio.Task[None]] = set()

    async def serve_one(connection: socket.socket) -> None:
        with connection:
            try:
                if len(tasks) > MAX_CONNECTIONS:
                    connection.send(json.dumps(_BUSY).encode() + b"\n")
                else:
                    await handle(connection)
            except OSError:
                pass  # The peer has gone, or stalled.

    with listener:
        while True:
            connection = await accept(listener)
            tasks.add(task := asyncio.create_task(serve_one(connection)))
            task.add_done_callback(tasks.discard)
