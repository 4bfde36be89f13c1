"""The Blocked feed, as a part of a run."""

import asyncio
import math
import time
from collections.abc import Iterable
from typing import Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path
from enclave_tui.blocked import remedy, wording
from enclave_tui.blocked.confirming import in_hidden_place
from enclave_tui.blocked.feed import Feed
from enclave_tui.blocked.folders import CommandFolders
from enclave_tui.blocked.refusal import Refusal
from enclave_tui.blocked.scanner import Scanner
from enclave_tui.decision.kinds import Connection, Write
from enclave_tui.decision.port import Port, port_in
from enclave_tui.decision.subject import Subject
from enclave_tui.policy.rules import Access
from enclave_tui.process.channel import receive
from enclave_tui.process.waiting import ready
from enclave_tui.protocol.wire import BadRequest
from enclave_tui.run.services import Service, Services
from enclave_tui.sandbox.refusal_report import MAX_REPORTS, RefusalReport, from_json, is_path
from enclave_tui.services.ports.refusals import PortRefusals
from enclave_tui.settings.domains import (
    DEFAULT_PORTS,
    BadHost,
    DomainList,
    entry_for,
    parse_target,
)

PUBLISH_SECONDS = 0.04
# Finding a row's danger reads the disk, and the run's requests wait meanwhile.
_TURN_SECONDS = 0.02
# Rows that are logged as they appear. Those still listed at the end are all logged.
MAX_LOGGED_ROWS = 1000
# The pause between looks at refused ports, which a sandbox can cause without end.
_RESETS_SECONDS = 0.1
MAX_ADVICE_LINES = 5


class Blocked(Service):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._feed = Feed(self.run.policy, self.run.command)
        self._ports = PortRefusals(self.run)
        self._logged: dict[int, Refusal] = {}
        self._due, self._next_turn = False, 0.0

    async def control(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"op": "blocked.seen", "reports": [*items]}:
                screen = str(message.get("screen", ""))
                text = f"{' '.join(self.run.info.command)}\n{screen}"
                folders = CommandFolders(
                    self.run.launched.init_pid, self.run.policy.workspace, text
                )
                for index, report in enumerate(filter(None, map(from_json, items)), 1):
                    self._feed.see(report, folders, "pane")
                    if index % MAX_REPORTS == 0:
                        await asyncio.sleep(0)
                self._publish_soon()
                return {"seen": True}
        return await super().control(message)

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        if message["query"] != "blocked.output":
            return await super().query(message)
        policy = self.run.policy
        text, folder = message.get("text"), message.get("dir") or policy.workspace
        if not (isinstance(text, str) and isinstance(folder, str) and is_path(folder)):
            raise BadRequest("text must be a string, and dir a path.")
        folders = [folder if folder.startswith("/") else f"{policy.workspace}/{folder}"]
        advice: dict[str, str] = {}
        line = str(message.get("line", ""))
        for report in Scanner().feed(text.encode(errors="replace") + b"\n"):
            if hidden := in_hidden_place(policy, report, folders[0]):
                path, writing = hidden
                advice.setdefault(path, wording.hidden_hint(policy, path, writing=writing))
            if not (found := self._feed.see(report, folders, "hook", line)):
                continue
            refused, fix = found
            in_sight = refused.access is Access.READ
            # Confirming a missing path, or folding by its place, would tell what is hidden.
            if not refused.noise and (in_sight or report.error != "ENOENT"):
                key = fix.place if in_sight else refused.path
                advice.setdefault(key, remedy.naming(wording.for_agent(policy, refused, fix), line))
        self._take_resets()
        advice |= {line: line for line in self._ports.advice(text)}
        for service in self.services.listening():
            advice |= {line: line for line in service.advice(text)}
        self._publish_soon()
        return {"advice": "\n".join(list(advice.values())[:MAX_ADVICE_LINES])} if advice else {}

    async def serve(self, descriptor: int, label: str) -> None:
        while label == "resets":
            self._take_resets()
            await asyncio.sleep(_RESETS_SECONDS)
            await ready(descriptor)
        loop = asyncio.get_running_loop()

        def on_readable() -> None:
            if message := receive(descriptor):
                self.on_messages([message])
            else:
                loop.remove_reader(descriptor)

        loop.add_reader(descriptor, on_readable)

    def _take_resets(self) -> None:
        for refusal in self._ports.from_resets():
            self._feed.add(refusal)
            self._publish_soon()

    def on_messages(self, messages: Iterable[tuple[Any, ...]]) -> None:
        for kind, content in messages:
            if kind == "notice":
                self.run.notices.give(content)
                continue
            if kind == "resets":
                self._take_resets()
                continue
            for report in filter(None, map(from_json, content)):
                if report.operation == "connect":
                    local = self._ports.from_denial(report.paths[0], report.times)
                    self._feed.add(local or _direct_connection(report))
                elif report.operation == "exec":
                    self._feed.add(_refused_program(report))
                else:
                    self._feed.see(report, (), "exact")
        self._publish_soon()

    def on_refused(self, operation: str, target: str, rule: str, advice: str = "") -> None:
        proposal = ""
        if operation == "connect" and not advice:
            proposal, advice = self._host_to_allow(target)
        self._feed.add(Refusal(operation, target[:300], rule, proposal=proposal, advice=advice))
        self._publish_soon()

    def _host_to_allow(self, target: str) -> tuple[str, str]:
        from enclave_tui.decision.connection import decide_connection

        try:
            host, port = parse_target(target)
        except BadHost:
            return "", ""
        port = port or DEFAULT_PORTS[0]
        decision = decide_connection(self.run.policy, self.queue.grants(), host, port)
        if decision.verdict == "ask":
            return str(entry_for(host, port)), ""
        # An allowed name was refused for the address that it resolves to.
        return "", f"To allow it, {decision.fix}." if decision.fix else ""

    def on_granting(self, subject: Subject) -> None:
        """Create a missing path: its refusal tells a file from a folder better than its name."""
        if not isinstance(subject, Write):
            return
        path = subject.path
        kinds = (row.create for row in self._feed.rows() if row.proposal == path)
        try:
            remedy.create(path, next(kinds, ""))
        except OSError as error:
            raise EnclaveError(f"Can't create {short_path(path)}: {error.strerror}.") from None

    def on_policy_changed(self) -> None:
        self._feed.set_policy(self.run.policy)
        self._publish_soon()

    def on_granted(self, subject: Subject) -> None:
        if isinstance(subject, Port):
            self._feed.allow_hosts(lambda target: target == subject.address)
            self._publish_soon()
        if not isinstance(subject, Connection):
            return
        granted = DomainList([subject.entry])

        def covers(target: str) -> bool:
            if port_in(target):
                return False
            host, port = parse_target(target)
            return granted.match(host, port or DEFAULT_PORTS[0]) is not None

        self._feed.allow_hosts(covers)
        self._publish_soon()

    def snapshot(self) -> object | None:
        return [row._asdict() for row in self._feed.rows()] or None

    def _publish_soon(self) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return  # The run is closing, which publishes.
        if not self._due:
            self._due = True
            loop.call_later(self._next_turn - time.monotonic(), self._take_turn)

    def _take_turn(self) -> None:
        self._due, start = False, time.monotonic()
        if self._feed.has_changes:
            self.publish(_TURN_SECONDS)
            # In a flood, half of the run's time stays free for its other work.
            self._next_turn = start + max(PUBLISH_SECONDS, 2 * (time.monotonic() - start))
        if self._feed.has_changes:
            self._publish_soon()

    def publish(self, seconds: float = math.inf) -> None:
        if rows := self._feed.changes(seconds):
            self.update([row._asdict() for row in rows])
        for row in rows:
            is_new = row.id not in self._logged and len(self._logged) < MAX_LOGGED_ROWS
            if is_new or (row.id in self._logged and row.state != self._logged[row.id].state):
                self._log(row)

    def _log(self, row: Refusal) -> None:
        event, detail = "refused", row.rule
        if row.id in self._logged and row.state != "blocked":
            # The row has only changed its state, and nothing was refused anew.
            event = "cleared"
            detail = "now allowed" if row.state == "allowed" else "no longer listed by itself"
        self._logged[row.id] = row
        kind = {"write": "write", "read": "read", "connect": "network"}.get(row.operation, "")
        self.run.record(event, wording.headline(row), detail, kind, "rule", row._asdict())

    def on_ended(self) -> None:
        self.publish()

    def close(self) -> list[str]:
        self.publish()
        for row in self._feed.rows():
            if self._logged.get(row.id) != row:
                self._log(row)
        return wording.summary(self._feed.rows(), self.run.policy.home)


def _refused_program(report: RefusalReport) -> Refusal:
    program = report.paths[0]
    if program == "sandbox-exec":
        rule = "Seatbelt doesn't nest"
        advice = "Turn the program's own sandbox off, as in `swift build --disable-sandbox`."
    else:
        rule = "setuid programs"
        advice = "No sandbox on a Mac can start one. Use the host: enclave unboxexec -- COMMAND"
    return Refusal("start", program, rule, report.times, advice=advice)


def _direct_connection(report: RefusalReport) -> Refusal:
    target = report.paths[0]
    if target.startswith("/"):
        rule, advice = "host sockets", "Add it to network.unix_sockets."
    else:
        rule, advice = "network.mode", "It went past the proxy. Have the program use $HTTPS_PROXY."
    return Refusal("connect", target, rule, report.times, advice=advice)
