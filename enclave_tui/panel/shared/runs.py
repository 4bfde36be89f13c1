"""Tracks this user's live runs, with their requests, refusals, hosts and ports."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from textual.dom import DOMNode
from textual.signal import Signal

from enclave_tui.blocked.refusal import Refusal
from enclave_tui.panel.shared.change_counts import ChangeCounts
from enclave_tui.panel.shared.feed import Feed, FeedRow, excess
from enclave_tui.protocol import control_client as control
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.status import State

MAX_HOSTS = 2000


class Host(NamedTuple):
    run: RunInfo
    host: str
    port: int
    connections: int
    sent: int
    received: int
    refused: int


class Port(NamedTuple):
    run: RunInfo
    port: int
    program: str
    published: bool


class Traffic:
    """Holds hosts and ports. Hosts outlast their run, or a short one would show nothing."""

    def __init__(self) -> None:
        self.hosts: dict[tuple[str, str, int], Host] = {}
        self.ports: dict[str, list[Port]] = {}

    def update_hosts(self, run: RunInfo, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            host = Host(run, *(row[name] for name in Host._fields[1:]))
            self.hosts[run.id, host.host, host.port] = host
        for key in excess(self.hosts, MAX_HOSTS):
            del self.hosts[key]

    def update_ports(self, run: RunInfo, rows: Iterable[Mapping[str, Any]]) -> None:
        if ports := [Port(run, *(row[name] for name in Port._fields[1:])) for row in rows]:
            self.ports[run.id] = ports
        else:
            self.ports.pop(run.id, None)


class Runs:
    def __init__(self, owner: DOMNode) -> None:
        self.live: dict[str, RunInfo] = {}
        # The waiting requests, in the order to answer them.
        self.waiting: dict[str, control.Asked] = {}
        self._turns: dict[str, int] = {}
        # What each pane's program is doing, by its run.
        self.states: dict[str, State] = {}
        # Why requests can't reach this panel.
        self.problem = ""
        self.changed: Signal[control.Event] = Signal(owner, "runs")
        self.feed, self.traffic = Feed(), Traffic()
        self.feed_changed: Signal[None] = Signal(owner, "feed")
        self.changes = ChangeCounts(owner)

    def apply(self, event: control.Event) -> None:
        match event:
            case control.RunAttached(run):
                self.live[run.id] = run
                if run.first_id != run.id:
                    self.feed_changed.publish(None)
            case control.RunDetached(run):
                self.live.pop(run.id, None)
                self.states.pop(run.id, None)
                self.changes.recording.pop(run.id, None)
                self.traffic.update_ports(run, [])
                self.feed_changed.publish(None)
            case control.Asked():
                self._enqueue(event)
            case control.Settled(request_id):
                self.waiting.pop(request_id, None)
                self._turns.pop(request_id, None)
            case control.Logged(run, entry):
                if self.feed.note(run, entry):
                    self.feed_changed.publish(None)
            case control.Updated(run, "blocked", rows):
                self.feed.update(run, map(Refusal.from_dict, rows))
                self.feed_changed.publish(None)
            case control.Updated(run, "network", rows):
                self.traffic.update_hosts(run, rows)
            case control.Updated(run, "ports", rows):
                self.traffic.update_ports(run, rows)
            case control.Updated(run, "checkpoints", state) if state:
                self.changes.update(run, state)
            case control.Updated(run, "status", (state, _)):
                self.states[run.id] = state
            case control.Refused(reason):
                self.problem = reason
        self.changed.publish(event)

    def _enqueue(self, new: control.Asked) -> None:
        """Queue a request. Runs take turns, so that one's flood doesn't bury another's request."""
        turns = self._turns
        own = (turns[key] + 1 for key, asked in self.waiting.items() if asked.run.id == new.run.id)
        turns.setdefault(new.request.id, max(own, default=min(turns.values(), default=0)))
        self.waiting[new.request.id] = new
        self.waiting = {key: self.waiting[key] for key in sorted(turns, key=turns.__getitem__)}

    def mark_feed_seen(self) -> None:
        if self.feed.unseen:
            self.feed.unseen.clear()
            self.feed_changed.publish(None)

    def mark_allowed(self, row: FeedRow) -> None:
        self.feed.mark_allowed(row)
        self.feed_changed.publish(None)

    def current(self, run: RunInfo) -> RunInfo | None:
        """Return the run if it is live, or else the live one that a restart put in its place."""
        heirs = (each for each in self.live.values() if each.first_id == run.first_id != "")
        return self.live.get(run.id) or next(heirs, None)

    def with_pid(self, pid: int | None) -> RunInfo | None:
        return next((run for run in self.live.values() if run.pid == pid), None)
