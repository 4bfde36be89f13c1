"""What the panel knows of this user's live runs: who they are, what they ask and what they do."""

from textual.dom import DOMNode
from textual.signal import Signal

from enclave_tui.blocked.refusal import Refusal
from enclave_tui.panel.shared.feed import Feed, FeedRow
from enclave_tui.panel.shared.traffic import Traffic
from enclave_tui.protocol import control_client as control
from enclave_tui.protocol.directory import RunInfo


class Runs:
    def __init__(self, owner: DOMNode) -> None:
        self.live: dict[str, RunInfo] = {}
        # In the order to answer them.
        self.waiting: dict[str, control.Asked] = {}
        self._turns: dict[str, int] = {}
        # Why requests can't reach this panel.
        self.problem = ""
        self.changed: Signal[control.Event] = Signal(owner, "runs")
        self.feed, self.traffic = Feed(), Traffic()
        self.feed_changed: Signal[None] = Signal(owner, "feed")

    def apply(self, event: control.Event) -> None:
        match event:
            case control.RunAttached(run):
                self.live[run.id] = run
            case control.RunDetached(run):
                self.live.pop(run.id, None)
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
            case control.Refused(reason):
                self.problem = reason
        self.changed.publish(event)

    def _enqueue(self, new: control.Asked) -> None:
        """Runs take turns, so that a flood from one doesn't bury another's request."""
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

    def with_pid(self, pid: int | None) -> RunInfo | None:
        return next((run for run in self.live.values() if run.pid == pid), None)
