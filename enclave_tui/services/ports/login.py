"""What happens when a sandbox asks for a browser: a card, the link, and the way back in."""

import asyncio
import os
import shlex
import socket
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.kinds import Page
from enclave_tui.guard.host_command import resolve_command
from enclave_tui.policy.policy import Policy
from enclave_tui.process.desktop import link_openers
from enclave_tui.process.waiting import receive
from enclave_tui.run.host_process import HostProcess
from enclave_tui.run.queue import Denied
from enclave_tui.run.supervisor import Run
from enclave_tui.services.ports.login_link import Link, parse_link
from enclave_tui.settings.domains import DomainList, parse_entry

if TYPE_CHECKING:
    from enclave_tui.services.ports.service import Ports

LOGIN_SECONDS = 600
_FIRST_UNPRIVILEGED_PORT = 1024
_MIN_STATE = 16
_MAX_LINE_BYTES, _LINE_SECONDS = 1 << 16, 60


# An opener may become the browser, which must outlive the login and the run.
_IN_BACKGROUND = '"$@" </dev/null >/dev/null 2>&1 &'
_SECONDS = 20


async def open_in_browser(run: Run, url: str) -> bool:
    """Start the browser. Returns False when this machine has none."""
    argv = browser_command(run.policy, url)
    if not argv:
        return False
    shell = ["/bin/sh", "-c", _IN_BACKGROUND, "sh", *argv]
    command = resolve_command(run.policy, shell, "/", {}, _SECONDS)
    process = HostProcess(run.policy, run.id, command, hold=False)
    for descriptor in (process.stdin, process.stdout, process.stderr):
        os.close(descriptor)
    return await process.wait() == 0


def browser_command(policy: Policy, url: str) -> list[str]:
    """Choose from BROWSER and the system's openers the first that no sandbox could change."""
    for candidate in (*os.environ.get("BROWSER", "").split(":"), *link_openers(policy.system)):
        try:
            name, *words = [candidate] if os.path.isfile(candidate) else shlex.split(candidate)
            command = resolve_command(policy, [name], "/", {}, 0)
        except (ValueError, EnclaveError):
            continue
        # A word such as `firefox %s` within `sh -c` would let a link's text run as a command.
        if not command.digest and not any("%s" in word and word != "%s" for word in words):
            words = words if "%s" in words else [*words, "%s"]
            return [name, *(url if word == "%s" else word for word in words)]
    return []


class StateCheckpoint:
    """Lets nothing in until a browser comes back with the login's `state`.

    So a sandbox gains nothing by taking a port that some other program of the host calls.
    """

    def __init__(self, state: str) -> None:
        self._state, self._opened = state, False

    async def __call__(self, connection: socket.socket) -> bytes:
        data = b""
        async with asyncio.timeout(_LINE_SECONDS):
            while not self._opened and b"\n" not in data:
                more = await receive(connection, _MAX_LINE_BYTES)
                if not more or len(data := data + more) > _MAX_LINE_BYTES:
                    raise ConnectionRefusedError
        match data.partition(b"\n")[0].decode("latin-1").split():
            case ["GET", target, _]:
                states = parse_qs(target.partition("?")[2]).get("state")
                self._opened |= states == [self._state]
        if not self._opened:
            raise ConnectionRefusedError
        return data


async def open_link(ports: "Ports", text: str) -> str:
    """Open a link, and return what the user must still do. Raises EnclaveError if it can't."""
    link, policy = parse_link(text), ports.run.policy
    leads_to = link.port if link.is_local else link.callback
    port = leads_to if leads_to in ports.listening() else None
    decision = _decide(policy, link)
    unasked = False
    if port and ports.unasked_left and decision.verdict == "ask" and _is_own_login(policy, link):
        # Before the card, for whoever copies the link by hand. If it fails, approving says why.
        with suppress(EnclaveError):
            ports.unasked_left -= 1
            ports.publish_briefly(port, LOGIN_SECONDS, StateCheckpoint(link.state))
            unasked = True
    try:
        await _ask(ports, link, port, decision)
    except Denied as refusal:
        if unasked and refusal.by != "user":
            return f"open the link in your browser: port {port} waits for the login to return."
        if port and unasked:
            ports.unasked_left = 0
            if port in ports.brief:
                await ports.unpublish(port)
        raise
    try:
        # First, or the browser could hand the login to another program that has the port.
        if port and link.is_local:
            ports.publish(port)
        elif port:
            ports.publish_briefly(port, LOGIN_SECONDS, None)
    except EnclaveError as error:
        ports.run.record("notice", f"The link wasn't opened. {error}")
        raise
    if await open_in_browser(ports.run, link.url):
        return ""
    advice = "no browser was found on the host. Open the link yourself, or set BROWSER there."
    ports.run.record("notice", advice[0].upper() + advice[1:])
    return advice


async def _ask(ports: "Ports", link: Link, port: int | None, decision: Decision) -> None:
    """Asks until the login's server goes, as it does once the login is finished or given up."""
    asking = asyncio.create_task(ports.queue.settle(Page(link.url, port), decision))
    tasks = [asking, *([asyncio.create_task(ports.until_closed(port))] if port else [])]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    if asking not in done:
        raise EnclaveError(f"the link wasn't opened, because port {port} has closed.")
    asking.result()


def _decide(policy: Policy, link: Link) -> Decision:
    """Deny or ask, but never allow: a link carries data out to a browser with the user's logins."""
    entries = map(parse_entry, policy.settings["network.denied_domains"])
    rule = DomainList(entries, every_port=True).match(link.host, link.port)
    if rule and not link.is_local:
        return Decision("deny", f"{rule} is in network.denied_domains")
    return Decision("ask", "it would open in your browser, outside the sandbox", "copy the link")


def _is_own_login(policy: Policy, link: Link) -> bool:
    return (
        policy.network == "allowlist"
        and link.scheme == "https"
        and not link.is_local
        and DomainList(map(parse_entry, policy.domains)).match(link.host, link.port) is not None
        and (link.callback or 0) >= _FIRST_UNPRIVILEGED_PORT
        and len(link.state) >= _MIN_STATE
    )
