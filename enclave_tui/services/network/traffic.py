"""Counts the connections and bytes of each host, and tells the panels what has changed."""

import asyncio
from collections.abc import Callable

MAX_HOSTS = 2000
UPDATE_SECONDS = 0.5
_OTHERS = ("(other hosts)", 0)

TrafficRow = dict[str, str | int]


class Tally:
    def __init__(self, host: str, port: int, changed: Callable[["Tally"], None]) -> None:
        self._host, self._port, self._changed = host, port, changed
        self._counts = dict.fromkeys(("connections", "sent", "received", "refused"), 0)

    def add(
        self, sent: int = 0, received: int = 0, *, connections: int = 0, refused: int = 0
    ) -> None:
        self._counts["sent"] += sent
        self._counts["received"] += received
        self._counts["connections"] += connections
        self._counts["refused"] += refused
        self._changed(self)

    def row(self) -> TrafficRow:
        return {"host": self._host, "port": self._port, **self._counts}


class Traffic:
    def __init__(self, publish: Callable[[list[TrafficRow]], None]) -> None:
        self._publish = publish
        self._tallies: dict[tuple[str, int], Tally] = {}
        self._changed: dict[Tally, None] = {}

    def of(self, host: str, port: int) -> Tally:
        key = (host, port)
        if key not in self._tallies and len(self._tallies) >= MAX_HOSTS:
            key = _OTHERS
        if key not in self._tallies:
            self._tallies[key] = Tally(*key, self._on_change)
        return self._tallies[key]

    def rows(self) -> list[TrafficRow]:
        return [tally.row() for tally in self._tallies.values()]

    def _on_change(self, tally: Tally) -> None:
        if not self._changed:
            asyncio.get_running_loop().call_later(UPDATE_SECONDS, self.flush)
        self._changed[tally] = None

    def flush(self) -> None:
        changed, self._changed = self._changed, {}
        if changed:
            self._publish([tally.row() for tally in changed])
