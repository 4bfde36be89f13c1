"""Git over SSH. The host's own ssh carries git's protocol, and runs no other command."""

import asyncio
import glob
import os
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.connection import decide_connection
from enclave_tui.decision.credential import CredentialUse
from enclave_tui.policy.git_config import git_text
from enclave_tui.process.waiting import ready, receive, stop
from enclave_tui.protocol.ssh_client import ERRORS, OUTPUT, STATUS, frame
from enclave_tui.run.queue import Denied
from enclave_tui.services.credentials import host_git, receive_pack
from enclave_tui.services.credentials.handlers import HandlerContext
from enclave_tui.services.credentials.source import host_output, start_on_host

_SERVER = re.compile(r"(?:\w[\w.+-]{0,99}@)?(\w[\w.-]{0,252}|[0-9a-f:]{2,45})", re.ASCII)
# The server's shell reads the path, so it holds nothing that could end its quotes.
_COMMAND = re.compile(r"git-(upload|receive)-pack '([\w/~.][\w/~.@+=, -]{0,999})'", re.ASCII)
_OPTIONS = (
    *("-T", "-a", "-x", "-oBatchMode=yes", "-oClearAllForwardings=yes", "-oConnectTimeout=30"),
    *("-oPermitLocalCommand=no", "-oRemoteCommand=none", "-oSendEnv=GIT_PROTOCOL"),
)
_RUNS = re.compile(
    r"^\s*(include|proxycommand|knownhostscommand|match|\w+provider)\b[\s=]*(.*)", re.I | re.M
)
_READ_BYTES, _LONGEST_SECONDS, _MAX_FILES = 1 << 18, 86400, 200


class Remote(NamedTuple):
    # The host, after its user if it has one.
    server: str
    host: str
    port: int
    # "upload" or "receive"
    service: str
    path: str

    @property
    def use(self) -> CredentialUse:
        server = self.server if self.port in (0, 22) else f"{self.server}:{self.port}"
        path = self.path if self.path.startswith("/") else f":{self.path}"
        return CredentialUse("ssh", server, path, source="the host's keys")


def remote_of(server: str, port: int, command: str) -> Remote:
    place, asked = _SERVER.fullmatch(server), _COMMAND.fullmatch(command)
    if not (place and 0 <= port < 1 << 16):
        raise EnclaveError("That is not the name and port of an SSH server.")
    if not asked or ".." in asked[2].split("/"):
        raise EnclaveError(
            "The host's ssh only fetches and pushes, at a path of letters, digits and plain "
            "punctuation. For anything else, use `enclave unboxexec`."
        )
    return Remote(server, place[1], port, asked[1], asked[2])


class SshSession:
    """One fetch or push. The client sends plain bytes, and gets frames."""

    def __init__(self, context: HandlerContext, connection: socket.socket, remote: Remote) -> None:
        self._context, self._connection, self._remote = context, connection, remote
        self._sending = asyncio.Lock()
        self._ssh: list[str] = []
        self._is_rejected = False

    async def serve(self, *, version_2: bool) -> None:
        run, remote = self._context.run, self._remote
        grants = run.services().queue.grants()
        reach = decide_connection(run.policy, grants, remote.host, remote.port or 22)
        if reach.verdict == "deny":
            raise Denied(f"denied: {reach.reason}. To allow it, {reach.fix}.")
        await self._context.consent.login(None, remote.use)
        self._ssh = await self._users_ssh()
        is_push = remote.service == "receive"
        variables = {"GIT_PROTOCOL": "version=2" if version_2 and not is_push else ""}
        process = start_on_host(
            run, self._command(remote.service), host_git.VARIABLES | variables, _LONGEST_SECONDS
        )
        exited = asyncio.create_task(process.wait())
        upload = asyncio.create_task(self._upload(process.stdin))
        outputs = [
            asyncio.create_task(self._download(*each))
            for each in ((process.stdout, OUTPUT), (process.stderr, ERRORS))
        ]
        try:
            await asyncio.wait([exited, upload], return_when=asyncio.FIRST_COMPLETED)
            if upload.done():
                upload.result()
            status = await exited
            await outputs[0]
            # A shared connection that stays behind may keep this one open.
            await asyncio.wait(outputs[1:], timeout=0.1)
            if self._is_rejected:
                # Git must send all of its pack before it reads why.
                await upload
            await self._send(STATUS, bytes([0 if self._is_rejected else status & 255]))
        finally:
            await stop(exited, upload, *outputs)
            for descriptor in (process.stdout, process.stderr):
                os.close(descriptor)

    async def _users_ssh(self) -> list[str]:
        """Returns the words that start ssh, as git on the host would choose them."""
        run = self._context.run
        configured = await host_git.settings(run, "--get", "core.sshCommand")
        line = os.environ.get("GIT_SSH_COMMAND") or "".join(configured)
        program = "" if line else os.environ.get("GIT_SSH", "")
        named = host_git.paths_in(line)
        files = [f"{locations.home()}/.ssh/config", *named]
        host_git.refuse_steering(run.policy, _steering_files(files))
        return ["sh", "-c", f'{line} "$@"', "ssh"] if line else [program or "ssh"]

    def _command(self, service: str) -> list[str]:
        remote = self._remote
        port = ["-p", str(remote.port)] if remote.port else []
        return [*self._ssh, *_OPTIONS, *port, remote.server, f"git-{service}-pack '{remote.path}'"]

    async def _upload(self, stdin: int) -> None:
        os.set_blocking(stdin, False)
        try:
            with suppress(BrokenPipeError):
                if self._remote.service == "upload" or await self._start_push(stdin):
                    while data := await self._receive():
                        await _write(stdin, data)
        finally:
            os.close(stdin)

    async def _start_push(self, stdin: int) -> bool:
        """Sends nothing on until the push is allowed, and returns whether the rest may follow."""
        reader, use = receive_pack.Reader(self._receive), self._remote.use
        sent = await receive_pack.read_push(reader)
        if not sent.updates:
            await _write(stdin, receive_pack.FLUSH)
            return False
        try:
            await self._context.pushes.allow(use.host + use.path, sent, self._advertisement)
        except Denied as refusal:
            self._is_rejected = True
            await self._send(OUTPUT, receive_pack.rejection(sent, str(refusal)))
            with suppress(BrokenPipeError):
                await _write(stdin, receive_pack.FLUSH)
            while await self._receive():
                await asyncio.sleep(0)
            return False
        await _write(stdin, bytes(reader.held))
        return True

    async def _advertisement(self) -> bytes:
        variables = host_git.VARIABLES | {"GIT_PROTOCOL": ""}
        with suppress(EnclaveError):
            command = self._command("upload")
            return await host_output(self._context.run, command, receive_pack.FLUSH, variables)
        return b""

    async def _receive(self) -> bytes:
        return await receive(self._connection, _READ_BYTES)

    async def _download(self, descriptor: int, stream: int) -> None:
        with suppress(OSError):
            while True:
                await ready(descriptor)
                if not (data := os.read(descriptor, _READ_BYTES)):
                    return
                await self._send(stream, data)

    async def _send(self, stream: int, data: bytes) -> None:
        async with self._sending:
            await asyncio.get_running_loop().sock_sendall(self._connection, frame(stream, data))


async def _write(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        await ready(descriptor, to_write=True)
        with suppress(BlockingIOError):
            rest = rest[os.write(descriptor, rest) :]


def _steering_files(files: list[str]) -> Iterator[str]:
    """Yields ssh's settings, all that they include, and the programs that they name."""
    for path in files:
        yield path
        for keyword, value in _RUNS.findall(git_text(path) if os.path.isfile(path) else ""):
            if keyword.lower() != "include":
                yield from host_git.paths_in(value)
                continue
            for word in value.split():
                pattern = os.path.join(
                    locations.home(), ".ssh", os.path.expanduser(word.strip('"'))
                )
                yield pattern
                files += [each for each in glob.glob(pattern) if each not in files]
        if len(files) > _MAX_FILES:
            raise EnclaveError(f"The host's ssh settings include more than {_MAX_FILES} files.")
