"""Waits on bare descriptors. Unlike the loop's own calls, these can be cancelled at any moment."""

import asyncio
import socket
from typing import Any

from enclave_tui.process import channel


async def ready(descriptor: int, *, to_write: bool = False) -> None:
    loop, event = asyncio.get_running_loop(), asyncio.Event()
    (loop.add_writer if to_write else loop.add_reader)(descriptor, event.set)
    try:
        await event.wait()
    finally:
        (loop.remove_writer if to_write else loop.remove_reader)(descriptor)


async def until_set(event: asyncio.Event, *descriptors: int) -> None:
    """Waits for the event, and sets it when one of the descriptors has something to read."""
    loop = asyncio.get_running_loop()
    for descriptor in descriptors:
        loop.add_reader(descriptor, event.set)
    try:
        await event.wait()
    finally:
        for descriptor in descriptors:
            loop.remove_reader(descriptor)


async def next_message(descriptor: int) -> tuple[Any, ...]:
    """Waits for a message on a helper's channel. It is empty once the helper has ended."""
    await ready(descriptor)
    return channel.receive(descriptor)


async def receive(connection: socket.socket, size: int) -> bytes:
    while True:
        try:
            return connection.recv(size)
        except BlockingIOError:
            await ready(connection.fileno())


async def accept(listener: socket.socket) -> socket.socket:
    """Accepts a connection. It yields first, so that a flood of callers starves nothing else."""
    await asyncio.sleep(0)
    while True:
        try:
            connection, _ = listener.accept()
        except BlockingIOError:
            await ready(listener.fileno())
        except OSError:
            await asyncio.sleep(0.1)  # Out of descriptors, until some connections end.
        else:
            connection.setblocking(False)
            return connection


async def stop(*tasks: "asyncio.Task[Any]") -> None:
    """Cancels the tasks, and waits until they have let go of their sockets."""
    if running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running)
