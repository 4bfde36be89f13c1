"""One queue for all of this user's runs: what the panel and the scripting commands talk to."""

import asyncio
import json
import os
import socket
from collections.abc import Callable
from typing import Any, NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import remove_if_present
from enclave_tui.base.sockets import listen_at
from enclave_tui.decision.grants import Grant, GrantStore, grant_from
from enclave_tui.decision.port import Port
from enclave_tui.decision.request import Answer, Request
from enclave_tui.process.suspension import is_suspended
from enclave_tui.process.waiting import until_set
from enclave_tui.protocol import directory, folder
from enclave_tui.protocol.control_watch import folders_above, is_settled
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.log import Entry
from enclave_tui.protocol.restarts import Outcome

# A request of 1 MiB grows when its characters are escaped.
MAX_MESSAGE_BYTES = 16 << 20
REPLY_SECONDS = 3
# A run that is suspended never replies, so after this long we look whether it is.
_PROMPT_REPLY_SECONDS = 0.05
# A run that has a question calls us at once. The others are listed this long after they appear,
# which spares a short one the loading of its servers.
_RESCAN_SECONDS = 0.5
_ENDED = "That run has ended. Allow it always, and the next one will have it."


class RunAttached(NamedTuple):
    run: RunInfo


class RunDetached(NamedTuple):
    """A run has ended. Its requests have been settled before this."""

    run: RunInfo


class Asked(NamedTuple):
    run: RunInfo
    request: Request


class Settled(NamedTuple):
    """A request was answered, has expired or was withdrawn."""

    request_id: str


class Logged(NamedTuple):
    run: RunInfo
    entry: Entry


class Updated(NamedTuple):
    run: RunInfo
    # The service that sent it: blocked, network or ports.
    topic: str
    data: Any


class Refused(NamedTuple):
    """A run won't talk to us, because we are inside a run ourselves."""

    reason: str


Event = RunAttached | RunDetached | Asked | Settled | Logged | Updated | Refused
_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def watch_runs(on_event: Callable[[Event], None]) -> None:
    """Report on every run, now and later, until cancelled. Meanwhile runs ask, not refuse."""
    from enclave_tui.sandbox.folder_watch import FolderWatch

    called, changed, watch = asyncio.Event(), asyncio.Event(), FolderWatch()

    def on_call(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.close()
        called.set()
        changed.set()

    async def listen() -> tuple[str, asyncio.Server]:
        directory.run_sockets()
        path = directory.new_panel_socket()
        listener = socket.socket(fileno=listen_at(path).detach())
        return path, await asyncio.start_unix_server(on_call, sock=listener)

    presence, server = await listen()
    followed: dict[str, asyncio.Task[None]] = {}
    try:
        while True:
            called.clear()
            changed.clear()
            is_watched = watch.start(folders_above(presence)) and is_settled(presence)
            try:
                if not os.path.exists(presence):
                    server.close()
                    presence, server = await listen()
                paths = directory.run_sockets()
            except FileNotFoundError:
                paths = []  # The control folder is being removed just now.
            # By name, as a run that we follow keeps its connection when the folder moves.
            names = {os.path.basename(path): path for path in paths}
            followed = {n: task for n, task in followed.items() if n in names or not task.done()}
            for name, path in names.items():
                if name not in followed or (followed[name].done() and not _is_alive(path)):
                    followed[name] = asyncio.create_task(_follow(path, on_event))
                    followed[name].add_done_callback(lambda _: changed.set())
            # A killed run's folder stays locked for its last checks, whose end raises no event.
            if is_watched and not any(task.done() for task in followed.values()):
                await until_set(changed, *watch.descriptors)
            timer = asyncio.get_running_loop().call_later(_RESCAN_SECONDS, called.set)
            await called.wait()
            timer.cancel()
    finally:
        remove_if_present(presence)
        server.close()
        watch.close()
        for task in followed.values():
            task.cancel()


def _is_alive(path: str) -> bool:
    return folder.is_live(directory.run_of(path)[0])


async def _follow(path: str, on_event: Callable[[Event], None]) -> None:
    streams = await _send(path, {"op": "watch"})
    if not streams:
        return
    reader, writer = streams
    run, waiting = None, set()
    try:
        async for line in reader:
            message = json.loads(line)
            if "error" in message:
                on_event(Refused(message["error"]))
            elif "run" in message:
                run = directory.run_info(message["run"])
                on_event(RunAttached(run))
            elif run and "asked" in message:
                waiting.add(message["asked"]["id"])
                on_event(Asked(run, Request.from_json(message["asked"])))
            elif "settled" in message:
                waiting.discard(message["settled"])
                on_event(Settled(message["settled"]))
            elif run and "logged" in message:
                on_event(Logged(run, Entry(**message["logged"])))
            elif run and "update" in message:
                on_event(Updated(run, message["update"], message["data"]))
    except (ConnectionResetError, ValueError):
        pass  # The run was killed, perhaps in the middle of a line.
    finally:
        writer.close()
    for request_id in waiting:
        on_event(Settled(request_id))
    if run:
        on_event(RunDetached(run))


async def _send(path: str, message: dict[str, Any]) -> _Streams | None:
    try:
        reader, writer = await asyncio.open_unix_connection(path, limit=MAX_MESSAGE_BYTES)
    except (ConnectionRefusedError, FileNotFoundError):
        if not _is_alive(path):
            directory.remove_run(path)
        return None
    writer.write(json.dumps(message).encode() + b"\n")
    return reader, writer


async def call(path: str, message: dict[str, Any]) -> dict[str, Any] | None:
    """Send a run one message. Returns its reply, or None when it is gone or suspended."""
    streams = await _send(path, message)
    if not streams:
        return None
    line = asyncio.create_task(streams[0].readline())
    try:
        async with asyncio.timeout(REPLY_SECONDS):
            await asyncio.wait([line], timeout=_PROMPT_REPLY_SECONDS)
            if not line.done() and is_suspended(directory.run_of(path)[1]):
                return None
            reply: dict[str, Any] = json.loads(await line)
    except (OSError, ValueError):
        return None
    finally:
        line.cancel()
        streams[1].close()
    if "error" in reply:
        raise EnclaveError(reply["error"])
    return reply


async def call_run(run_id: str, message: dict[str, Any]) -> dict[str, Any] | None:
    """Send one message to the run with this id. Returns None when it has ended."""
    for path in directory.run_sockets():
        if directory.run_of(path)[0] == run_id:
            if (reply := await call(path, message)) is not None:
                return reply
            if _is_alive(path):
                raise EnclaveError("That run doesn't reply. If it is suspended, resume it with fg.")
    return None


async def call_all(message: dict[str, Any]) -> list[dict[str, Any]]:
    replies = await asyncio.gather(*(call(path, message) for path in directory.run_sockets()))
    return [reply for reply in replies if reply]


async def waiting_requests() -> list[Asked]:
    return [
        Asked(directory.run_info(reply["run"]), Request.from_json(request))
        for reply in await call_all({"op": "status"})
        for request in reply["requests"]
    ]


async def answer(request_id: str, reply: Answer) -> None:
    """Answer a request. Raises EnclaveError if it no longer waits: the first answer wins."""
    message = {"op": "answer", "id": request_id, "answer": reply._asdict()}
    if not await call_run(request_id.partition("-")[0], message):
        raise EnclaveError(
            f"No request {request_id} is waiting. `enclave requests` lists those that are."
        )


async def allow_path(
    run: RunInfo,
    kind: str,
    path: str,
    *,
    always: bool = False,
    confirmed: bool = False,
    restart: bool = False,
) -> Outcome:
    """Allow a "read" or a "write". `restart` says that the user agrees to one, if it takes that."""
    message = {"op": f"{kind}s.allow", "path": path, "always": always, "confirmed": confirmed}
    if reply := await call_run(run.id, message | {"restart": restart}):
        outcome: Outcome = reply["outcome"]
        return outcome
    if not always:
        raise EnclaveError(_ENDED)
    from enclave_tui.decision.allowing import save_path

    save_path(run.workspace, kind, path, confirmed=confirmed)
    return "restart"


async def allow_port(
    run: RunInfo, wanted: Port, *, always: bool, confirmed: bool, restart: bool
) -> Outcome:
    """Open a port of the host's loopback. `restart` says that the user agrees to one."""
    how = {"always": always, "confirmed": confirmed, "restart": restart}
    if reply := await call_run(run.id, {"op": "host_ports.allow", "port": wanted.port, **how}):
        outcome: Outcome = reply["outcome"]
        return outcome
    if not always:
        raise EnclaveError(_ENDED)
    from enclave_tui.decision.port_grants import save_port

    save_port(run.workspace, wanted, confirmed=confirmed)
    return "restart"


async def allow_domain(run: RunInfo, entry: str, *, always: bool = False) -> None:
    if always:
        from enclave_tui.decision.allowing import save_domain

        save_domain(run.workspace, entry)
    if await call_run(run.id, {"op": "network.allow", "entry": entry}) is None and not always:
        raise EnclaveError(_ENDED)


async def list_grants(workspace: str) -> list[Grant]:
    """List the project's lasting grants, then those of its live runs."""
    replies = await call_all({"op": "status"})
    here = (reply for reply in replies if reply["run"]["workspace"] == workspace)
    return GrantStore(workspace).all() + [grant_from(g) for reply in here for g in reply["grants"]]


async def revoke_grant(workspace: str, grant_id: str) -> None:
    stored = GrantStore(workspace).revoke(grant_id)
    # Live runs hear of a stored one too, so that they end its tunnels.
    replies = await call_all({"op": "revoke", "id": grant_id})
    if not stored and not any(reply["revoked"] for reply in replies):
        raise EnclaveError(f"There is no grant {grant_id} here. `enclave grants` lists them.")
