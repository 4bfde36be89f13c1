"""Runs the command under bubblewrap, and talks to the sandbox's mount monitor."""

from collections.abc import Callable, Sequence

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.process.channel import receive, send
from enclave_tui.process.loopback import FIRST_UNPRIVILEGED, listen_on_localhost
from enclave_tui.quarantine.arrivals import Arrivals
from enclave_tui.sandbox import prepare
from enclave_tui.sandbox.backend import Backend, Launched, NeedsRestart
from enclave_tui.sandbox.linux import bubblewrap
from enclave_tui.sandbox.linux.start import MONITOR_KILLED, start_bubblewrap


class Bubblewrap(Backend):
    can_widen = can_hold_commands = has_network_namespace = True
    channel: int
    _tracer: Sequence[str] = ()
    _on_widened: Callable[[str], None]

    def __init__(self) -> None:
        self._server_names: dict[int, str] = {}

    def render(self, policy: Policy) -> str:
        return bubblewrap.preview(policy)

    def watch_refusals(self, policy: Policy, *, trace: bool) -> int | None:
        if not trace:
            return None
        from enclave_tui.sandbox.linux.tracing import start_tracing

        self._tracer, channel = start_tracing(policy)
        return channel

    def start(self, policy: Policy, arrivals: Arrivals, ports: Sequence[int]) -> Launched:
        usual = [port for port in ports if port >= FIRST_UNPRIVILEGED]
        launched, self.channel = start_bubblewrap(
            policy, arrivals, usual, self._tracer, self.while_starting
        )
        self._init_pid = launched.init_pid or 0
        # The sandbox's first process lacks the power to take these.
        low = [
            (port, each) for port in ports if port not in usual for each in self.listen_inside(port)
        ]
        return launched._replace(listeners=[*launched.listeners, *low])

    def host_servers(self) -> dict[int, str]:
        from enclave_tui.sandbox.linux.netns import host_servers

        return host_servers(self._server_names)

    def listen_inside(self, port: int) -> list[int]:
        from enclave_tui.sandbox.linux.inner_sockets import made_inside

        return made_inside(self._init_pid, lambda: listen_on_localhost(port))

    def maintain(self) -> list[str]:
        match receive(self.channel):
            case ("notice", text):
                return [text]
            case ("widened", problem):
                self._on_widened(problem)
                return []
            case message:
                raise EnclaveError(message[1] if message else MONITOR_KILLED)

    def restart_cause(self, policy: Policy, path: str) -> str:
        from enclave_tui.sandbox.linux.revealing import can_reveal

        if policy.access(path) is Access.HIDDEN and not can_reveal(policy, path):
            return f"A denied pattern reaches into {short_path(path)}, which is hidden"
        return ""

    async def widen(
        self, before: Policy, after: Policy, path: str, adopt: Callable[[], None]
    ) -> None:
        if cause := self.restart_cause(before, path):
            raise NeedsRestart(cause)
        hidden = before.access(path) is Access.HIDDEN
        prepare.create_missing(after)
        problem = await self._ask_monitor("reveal", after, path) if hidden else ""
        if not problem:
            adopt()
            problem = await self._ask_monitor("widen", after, path)
        if problem:
            raise EnclaveError(f"Can't open {short_path(path)} to the sandbox: {problem}.")

    async def _ask_monitor(self, change: str, policy: Policy, path: str) -> str:
        """Have the mount monitor make a change, and return its problem, if it had one."""
        import asyncio
        import pickle

        done: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._on_widened = done.set_result
        send(self.channel, change, pickle.dumps(policy), path)
        return await done

    def finish(self) -> list[str]:
        send(self.channel, "finish")
        messages = iter(lambda: receive(self.channel), ())
        return [message[1] for message in messages if message[0] in ("notice", "failed")]
