"""The unboxexec daemon: the one socket that a sandbox can reach.

Upstream's client sends one JSON object and gets one back. Ours adds `"stream": true`. It is then
sent a newline that carries the command's three pipes, and may send signals, one byte each.
"""

import asyncio
import json
import os
import signal
import socket
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import resolve
from enclave_tui.base.text import command_line, command_summary, short_path
from enclave_tui.decision.kinds import HostCommand
from enclave_tui.guard.host_command import decide_command, resolve_command
from enclave_tui.protocol import wire
from enclave_tui.protocol.in_force import describe_policy
from enclave_tui.protocol.unboxexec_client import FORWARDED_SIGNALS
from enclave_tui.protocol.wire import BadRequest, check_path_length, check_strings
from enclave_tui.run.host_process import HostProcess
from enclave_tui.run.queue import Denied
from enclave_tui.run.services import Services

MAX_BUFFERED_BYTES = 64 << 20
_Result = TypeVar("_Result")
_CHANGED = "not run: its program or folder changed while it waited. Ask again."


async def answer_query(services: Services, message: dict[str, Any]) -> dict[str, Any]:
    match message:
        case {"query": "policy"}:
            return {"policy": describe_policy(services.run.policy)}
        case {"query": "run", "argv": [str(name), *_] as argv, "dir": str(folder)} if name:
            check_strings([*argv, folder])
            return {"verdict": _explain_command(services, argv, folder)}
        case {"query": "connect", "host": str(host), "port": int(port)}:
            from enclave_tui.decision.connection import decide_connection

            grants = services.queue.grants()
            return {"decision": decide_connection(services.run.policy, grants, host, port)}
        case {"query": str(name)} if "." in name:
            return await services.named(name.partition(".")[0]).query(message)
    raise BadRequest("there is no such query.")


def _explain_command(
    services: Services, argv: list[str], folder: str
) -> tuple[str, str, int | None]:
    from enclave_tui.explain.why import ask_command

    policy = services.run.policy
    check_path_length(folder + argv[0])
    folder = os.path.join(policy.workspace, folder)
    for path in (folder, os.path.join(folder, argv[0])) if "/" in argv[0] else (folder,):
        real, links = resolve(path)
        # Asking leaves no trace in the log, so the answer must not tell what is there.
        if not all(policy.reads.deciding(place).allow for place in (real, *links)):
            return "unknown", "its program or folder is out of sight; ask outside the run", None
    return ask_command(policy, services.queue.grants(), argv, folder)


async def _unless_abandoned(
    answer: Coroutine[Any, Any, _Result], gone: Coroutine[Any, Any, None]
) -> _Result:
    work, listening = asyncio.create_task(answer), asyncio.create_task(gone)
    try:
        await asyncio.wait([work, listening], return_when=asyncio.FIRST_COMPLETED)
    finally:
        abandoned = work.cancel()
        listening.cancel()
        await asyncio.wait([work, listening])
    if abandoned:
        raise EnclaveError("the requester went away.")
    return work.result()


class Exchange:
    """One connection, from its request to its reply."""

    def __init__(self, services: Services, connection: socket.socket) -> None:
        self._services, self._run, self._connection = services, services.run, connection
        self._loop = asyncio.get_running_loop()
        self._process: HostProcess | None = None
        self._streams = False
        self._output = {1: bytearray(), 2: bytearray()}
        self._overflowed = False

    async def handle(self) -> None:
        reply: dict[str, Any] = {"exit_code": 0, "error": ""}
        try:
            message = await wire.read_object(self._connection)
            if isinstance(name := message.get("attach"), str):
                attached = self._services.named(name).attach(message, self._connection)
                return await _unless_abandoned(attached, self._until_closed())
            self._streams = message.get("stream") is True
            reply |= await _unless_abandoned(self._answer(message), self._listen_until_gone())
        except (EnclaveError, OSError) as error:
            reply = {"exit_code": 1, "error": str(error)}
        stdout, stderr = (self._output.pop(stream).decode(errors="replace") for stream in (1, 2))
        try:
            line = json.dumps({"stdout": stdout, "stderr": stderr, **reply}).encode() + b"\n"
            await self._loop.sock_sendall(self._connection, line)
            self._connection.shutdown(socket.SHUT_WR)
            # Closing on unread input would reset the connection and lose the reply.
            async with asyncio.timeout(None if self._process and self._streams else 2):
                while await self._loop.sock_recv(self._connection, 1 << 16):
                    await asyncio.sleep(0)
        finally:
            self._discard_further_output()

    async def _listen_until_gone(self) -> None:
        try:
            while data := await self._loop.sock_recv(self._connection, 256):
                for number in data if self._streams else ():
                    if self._process and number in FORWARDED_SIGNALS:
                        self._process.signal(number)
                await asyncio.sleep(0.001)
        except OSError:
            return
        await self._until_closed()

    async def _until_closed(self) -> None:
        # End-of-file may only mean that it has finished sending. A write tells.
        with suppress(OSError):
            while True:
                with suppress(BlockingIOError):
                    self._connection.send(b"")
                await asyncio.sleep(0.05)

    async def _answer(self, message: dict[str, Any]) -> dict[str, Any]:
        if "query" in message:
            return await answer_query(self._services, message)
        request = wire.exec_request(message)
        summary = command_summary(request.argv)
        command = await self._permit(request, summary)
        outcome = "ended early"
        try:
            async with AsyncExitStack() as contexts:
                for service in self._services.listening("host_command"):
                    await contexts.enter_async_context(service.around_host_command(command))
                status = await self._execute(command)
            outcome = f"status {status}"
        finally:
            self._run.record("finished", summary, outcome, "unboxexec")
        return {"exit_code": status}

    async def _permit(self, request: wire.ExecRequest, summary: str) -> HostCommand:
        run, queue = self._run, self._services.queue

        def resolved(expected: HostCommand | None = None) -> HostCommand:
            try:
                command = resolve_command(run.policy, *request)
                if expected and command != expected:
                    raise Denied(_CHANGED)
            except EnclaveError as refusal:
                run.record("denied", summary, str(refusal), "unboxexec", "rule")
                raise
            return command

        command = resolved()
        for service in self._services.listening("host_command"):
            if await service.on_host_command(command):
                return resolved(command)
        decision = decide_command(run.policy, queue.grants(), command)
        words = command_line([*(f"{name}=" for name in command.env), *command.argv])[:4000]
        logged = f"{words} in {short_path(command.dir)}"
        await queue.settle(command, decision, logged=logged)
        return command if decision.verdict == "allow" else resolved(command)

    async def _execute(self, command: HostCommand) -> int:
        run, services = self._run, self._services
        # In a host run, what it starts is under the same review as the run's other commands.
        hold = not run.policy.sandboxed and bool(run.plan.holder)
        self._process = process = HostProcess(run.policy, run.id, command, hold=hold)
        if process.listener is not None:
            services.spawn(services.named(run.plan.holder).serve(process.listener, "unboxexec"))
        try:
            if self._streams:
                pipes = [process.stdin, process.stdout, process.stderr]
                socket.send_fds(self._connection, [b"\n"], pipes)
            else:
                process.read_output(self._collect)
        except OSError:
            process.signal(signal.SIGKILL)
        process.close_stdin()
        status = await process.wait()
        if not self._streams:
            process.flush_output()
        if self._overflowed:
            raise EnclaveError(
                "the output passed the limit of 64 MiB for one reply. `enclave unboxexec` streams."
            )
        return status

    def _collect(self, stream: int, data: bytes) -> None:
        if len(self._output) < 2 or self._overflowed or not self._process:
            return
        self._output[stream] += data
        if sum(map(len, self._output.values())) > MAX_BUFFERED_BYTES:
            self._overflowed = True
            self._process.signal(signal.SIGKILL)

    def _discard_further_output(self) -> None:
        """Drains the output, or a helper that stays behind would die of SIGPIPE."""
        if self._process and self._streams:
            self._process.read_output(lambda *_: None)
