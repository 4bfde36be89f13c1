"""The control socket: one JSON line in, and one out or, for `watch`, a stream of them."""

import asyncio
import json
import socket
from typing import Any, get_args

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.request import Answer
from enclave_tui.decision.subject import Choice
from enclave_tui.protocol.in_force import describe_policy
from enclave_tui.protocol.peers import may_answer
from enclave_tui.run.services import Services

# A panel that has stopped reading is dropped rather than buffered for without end.
_MAX_BACKLOG_BYTES = 256 << 20
_INSIDE = "Requests can't be seen or answered from inside a run. Use a terminal outside it."


class ControlServer:
    def __init__(self, services: Services) -> None:
        self._services, self._run, self._queue = services, services.run, services.queue

    async def handle(self, connection: socket.socket) -> None:
        permitted = may_answer(connection)
        reader, writer = await asyncio.open_unix_connection(sock=connection, limit=1 << 20)

        def write(message: dict[str, Any]) -> None:
            if writer.transport.get_write_buffer_size() > _MAX_BACKLOG_BYTES:
                writer.transport.abort()
            elif not writer.is_closing():
                writer.write(json.dumps(message).encode() + b"\n")

        try:
            async with asyncio.timeout(10):
                line = await reader.readline()
            if not permitted:
                raise EnclaveError(_INSIDE)
            message = json.loads(line)
            if message["op"] != "watch":
                write(await self._reply(message))
                return
            write({"run": self._run.info._asdict()})
            for request in self._queue.requests:
                write({"asked": request.to_json()})
            while self._queue.missed:
                write({"logged": self._queue.missed.popleft()._asdict()})
            for snapshot in self._services.snapshots():
                write(snapshot)
            self._queue.watchers.add(write)
            self._services.on_watchers_changed()
            await reader.read(1)
        except EnclaveError as error:
            write({"error": str(error)})
        except (ValueError, KeyError, TypeError):
            write({"error": "That is not a control message. Use the same version as the run."})
        finally:
            self._queue.watchers.discard(write)
            self._services.on_watchers_changed()
            # A long reply is still in the buffer.
            writer.close()
            async with asyncio.timeout(1):
                await writer.wait_closed()

    async def _reply(self, message: dict[str, Any]) -> dict[str, Any]:
        queue = self._queue
        match message:
            case {"op": "status"}:
                return {
                    "run": self._run.info._asdict(),
                    "requests": [request.to_json() for request in queue.requests],
                    "grants": [grant.to_json() for grant in queue.run_grants],
                    "missed": len(queue.missed),
                    "status": self._services.named("status").snapshot(),
                }
            case {
                "op": "answer",
                "id": str(request_id),
                "answer": {"choice": choice, "message": str(text), "prefix": int(prefix)},
            } if choice in get_args(Choice):
                switches = (
                    message["answer"].get(name) is True
                    for name in ("confirmed", "restart", "family")
                )
                queue.answer(request_id, Answer(choice, text, prefix, *switches))
                return {"answered": True}
            case {"op": "policy"}:
                grants = [grant.to_json() for grant in queue.run_grants]
                return {"policy": describe_policy(self._run.policy), "grants": grants}
            case {"op": "revoke", "id": str(grant_id)}:
                revoked = queue.revoke(grant_id)
                for service in self._services.listening():
                    service.on_revoked()
                return {"revoked": revoked}
            case {"op": str(name)} if "." in name:
                return await self._services.named(name.partition(".")[0]).control(message)
        raise ValueError(message)
