"""Localhost, both ways: the host's ports inside a sandbox, and its ports on the host."""

import asyncio
import os
import socket
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.run.services import Service, Services
from enclave_tui.sandbox.backends import has_own_loopback
from enclave_tui.services.ports.forward import Checkpoint, Forward
from enclave_tui.services.ports.launch import listen_on_host

if TYPE_CHECKING:
    from enclave_tui.sandbox.linux.netns import SocketMaker

# The kernel announces no new listener. While the run's terminal is silent, we look less often.
POLL_SECONDS, SILENT_POLL_SECONDS = 0.5, 5
# How often a run may publish a login's port with nobody asked.
MAX_UNASKED = 8
_PUBLISH = "publish:"


class Ports(Service):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._init_pid = self.run.launched.init_pid or 0
        self.published: dict[int, Forward] = {}
        # Those of `published` that close by themselves, with what will close each.
        self.brief: dict[int, asyncio.Task[None]] = {}
        self.unasked_left = MAX_UNASKED
        self._to_host: dict[int, Forward] = {}
        self._maker: SocketMaker | None = None
        # By the inode of its listener.
        self._programs: dict[int, str] = {}
        self._told: list[dict[str, Any]] = []
        # All at once, so that one that nobody has called yet is listed, and can be unpublished.
        at_launch: dict[int, list[int]] = {}
        for service, descriptor, label in self.run.plan.sockets:
            if service == name and label.startswith(_PUBLISH):
                asyncio.get_running_loop().remove_reader(descriptor)
                at_launch.setdefault(int(label.removeprefix(_PUBLISH)), []).append(descriptor)
        for port, listeners in at_launch.items():
            self.published[port] = Forward(port, listeners, self._inner_socket)

    async def serve(self, descriptor: int, label: str) -> None:
        if not label.startswith(_PUBLISH):
            port = int(label)
            forward = self._to_host.setdefault(port, Forward(port, (), socket.socket))
            forward.add_listener(descriptor)

    async def control(self, message: dict[str, Any]) -> dict[str, Any]:
        port = message["port"]
        if type(port) is not int or not 0 < port < 65536:
            raise EnclaveError("A port is a number from 1 to 65535.")
        if message["op"] == "ports.publish":
            self.publish(port)
        elif message["op"] == "ports.unpublish":
            # Or the sandbox could take it straight back.
            self.unasked_left = 0
            await self.unpublish(port)
        else:
            raise ValueError(message)
        return {"published": port in self.published}

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"query": "ports.open", "url": str(url)}:
                from enclave_tui.services.ports.login import open_link

                return {"advice": await open_link(self, url)}
        return await super().query(message)

    def publish(self, port: int) -> None:
        """Publish a port for the rest of the run."""
        self._open(port, None, "for the run")
        if closer := self.brief.pop(port, None):
            closer.cancel()

    def publish_briefly(self, port: int, seconds: float, checkpoint: Checkpoint | None) -> None:
        """Publish a port until its server stops. One that the user published stays as it is."""
        if port in self.published and port not in self.brief:
            return
        self._open(port, checkpoint, "for a login")
        if closer := self.brief.get(port):
            closer.cancel()
        self.brief[port] = self.services.spawn(self._expire(port, seconds))

    def _open(self, port: int, checkpoint: Checkpoint | None, purpose: str) -> None:
        if not has_own_loopback(self.run.policy):
            raise EnclaveError("This run shares the host's localhost, so nothing needs publishing.")
        if port not in self.published:
            listeners = listen_on_host(self.run.policy, port)
            self.published[port] = Forward(port, listeners, self._inner_socket)
            words = f"published on the host's localhost {purpose}"
            self._changed("allowed", port, words, "rule" if checkpoint else "user")
        self.published[port].checkpoint = checkpoint

    async def unpublish(self, port: int, *, hang_up: bool = True) -> None:
        if closer := self.brief.pop(port, None):
            closer.cancel()
        if forward := self.published.pop(port, None):
            await forward.close(hang_up=hang_up)
            self._changed("finished", port, "no longer published")

    async def _expire(self, port: int, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.until_closed(port)
        del self.brief[port]
        # The last page of a login may still be on its way.
        await self.unpublish(port, hang_up=False)

    async def until_closed(self, port: int) -> None:
        while port in self.listening():
            await asyncio.sleep(POLL_SECONDS)

    def listening(self) -> dict[int, int]:
        """Map the port of each of the sandbox's own servers to its inode."""
        policy = self.run.policy
        if not has_own_loopback(policy):
            return {}
        from enclave_tui.sandbox.linux import netns

        ours = {*policy.settings["network.host_ports"]}
        if policy.network == "allowlist":
            ours.add(policy.proxy_port)
        found = netns.listening(self._init_pid)
        return {port: inode for port, inode in found.items() if port not in ours}

    async def watched(self) -> None:
        if not has_own_loopback(self.run.policy):
            return
        from enclave_tui.sandbox.linux.netns import tcp_sockets
        from enclave_tui.services.ports.pace import paced

        ours, before, thorough_at = len(self.run.launched.listeners), -1, 0.0
        terminals = list(filter(os.isatty, (1, 2)))
        async for _ in paced(POLL_SECONDS, SILENT_POLL_SECONDS, terminals):
            count, now = tcp_sockets(self._init_pid), time.monotonic()
            # Now and then even so, as a listener may have come just when a connection went, or
            # have come, been listed and gone between two counts.
            may_differ = count > ours or bool(self._told)
            if count != before or (may_differ and now >= thorough_at):
                thorough_at = now + SILENT_POLL_SECONDS
                self._tell()
            before = count

    def snapshot(self) -> object | None:
        self._tell()
        return self._told or None

    def _changed(self, event: str, port: int, words: str, by: str = "") -> None:
        self.run.record(event, f"port {port}", words, "port", by)
        if self.queue.watchers:
            self._tell()

    def _tell(self) -> None:
        rows = self._rows()
        if rows != self._told:
            self._told = rows
            self.update(rows)

    def _rows(self) -> list[dict[str, Any]]:
        listening = self.listening()
        inodes = set(listening.values())
        if new := inodes - self._programs.keys():
            from enclave_tui.sandbox.linux.netns import programs_holding

            found = programs_holding(self._init_pid, new)
            self._programs |= {inode: found.get(inode) or "?" for inode in new}
        self._programs = {inode: self._programs[inode] for inode in inodes}
        return [
            {
                "port": port,
                "program": self._programs[listening[port]] if port in listening else "",
                "published": port in self.published,
            }
            for port in sorted(listening.keys() | self.published.keys())
        ]

    def _inner_socket(self, family: int) -> socket.socket:
        if not self._maker:
            from enclave_tui.sandbox.linux.netns import SocketMaker

            self._maker = SocketMaker(self._init_pid)
        return self._maker.socket(family)

    def close(self) -> list[str]:
        if self._maker:
            self._maker.close()
        return []
