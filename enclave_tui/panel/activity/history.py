"""What the Activity tab knows from disk: the runs, and the lines of those that it shows."""

from collections.abc import Mapping
from typing import NamedTuple

from enclave_tui.protocol.log import logged_runs, size_of
from enclave_tui.protocol.log_reading import RunSummary, Tail, has_dropped_events, summarise_run

# "All runs" stops adding older ones here. Each can still be opened by itself.
MAX_BYTES_TOGETHER = 64 << 20


class Reading(NamedTuple):
    # Newest first, as are the lines.
    runs: list[RunSummary]
    lines: list[bytes]
    # Whether the lines go on top of those read before, or replace them.
    continues: bool
    # What the lines leave out.
    note: str


class History:
    """Its methods block, and must be called one at a time."""

    def __init__(self) -> None:
        self._tail = Tail()
        self._shown: set[str] = set()
        self._ended: dict[str, RunSummary] = {}

    def read(self, workspace: str, elsewhere: Mapping[str, str], chosen: str) -> Reading:
        """`elsewhere` gives the workspaces of other runs to list. No `chosen` run means all."""
        files: dict[str, list[str]] = {}
        runs = []
        for place in {workspace, *elsewhere.values()}:
            for run_id, paths in logged_runs(place).items():
                if place == workspace or run_id in elsewhere:
                    files[run_id] = paths
                    runs.append(self._ended.get(run_id) or summarise_run(place, run_id, paths[0]))
        self._ended = {run.id: run for run in runs if run.state == "exited"}
        runs.sort(key=lambda run: files[run.id][0].rpartition("/")[2], reverse=True)

        shown, note = ({chosen}, "") if chosen in files else _newest(runs, files)
        if any(has_dropped_events(files[run_id]) for run_id in shown):
            note = note or "oldest routine events dropped"
        paths = [path for run_id in shown for path in files[run_id]]
        # Another run's lines may not belong on top, and a dropped file's must be let go.
        continues = shown == self._shown and self._tail.offsets.keys() <= set(paths)
        if not continues:
            self._tail = Tail()
        self._shown = shown
        return Reading(runs, self._tail.new_lines(paths)[::-1], continues, note)


def _newest(runs: list[RunSummary], files: Mapping[str, list[str]]) -> tuple[set[str], str]:
    shown: set[str] = set()
    size = 0
    for run in sorted(runs, key=lambda run: run.state != "live"):
        size += sum(map(size_of, files[run.id]))
        if shown and size > MAX_BYTES_TOGETHER:
            return shown, f"only the newest {len(shown)} of {len(runs)} runs"
        shown.add(run.id)
    return shown, ""
