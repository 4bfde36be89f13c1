"""Reads logs. A line stays bytes until someone looks at it, so a long log opens at once."""

import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.protocol.folder import is_live
from enclave_tui.protocol.log import FORMAT, Entry, logged_runs

# Every line starts {"format": N, "time": and its digits sort as the number does.
_TIME = slice(22, 40)
# Room for a run's first or last line.
_END_BYTES = 256 << 10
_LAST_SECOND = 1 << 37
UNREADABLE = "unreadable"


def parse(line: bytes) -> Entry:
    """Parses a line. One that can't be understood gives an entry that says so, at time 0."""
    problem = "This line of the log is damaged."
    try:
        record = json.loads(line)
        if record["format"] > FORMAT:
            problem = "A newer enclave wrote this line. Upgrade this one."
        else:
            entry = Entry(**{field: record[field] for field in Entry._fields if field in record})
            texts_fit = all(isinstance(text, str) for text in entry[1:-1])
            if texts_fit and 0 < entry.time < _LAST_SECOND and isinstance(entry.data or {}, dict):
                return entry
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    return Entry(0, "", UNREADABLE, problem)


class Tail:
    """Follows any number of log files."""

    def __init__(self) -> None:
        # How far each file has been read.
        self.offsets: dict[str, int] = {}

    def new_lines(self, paths: Iterable[str]) -> list[bytes]:
        """Returns the lines that the files have gained since the last call, oldest first."""
        batches = [batch for path in paths if (batch := self._read(path))]
        if len(batches) == 1:
            return batches[0]
        return sorted((line for batch in batches for line in batch), key=lambda line: line[_TIME])

    def _read(self, path: str) -> list[bytes]:
        try:
            with open(path, "rb") as file:
                file.seek(self.offsets.setdefault(path, 0))
                data = file.read()
        except FileNotFoundError:
            return []  # A run has just pruned it.
        *lines, last = data.split(b"\n")
        # Half a line is being written now, or was left by a run that was killed.
        if last and parse(last).time:
            lines, last = [*lines, last], b""
        self.offsets[path] += len(data) - len(last)
        return list(filter(None, lines))


def files_of(workspace: str, run_id: str) -> list[str]:
    if paths := logged_runs(workspace).get(run_id):
        return paths
    raise EnclaveError(
        f"This workspace has no log of run {run_id}. `enclave log --runs` lists those that it has."
    )


def has_dropped_events(paths: Iterable[str]) -> bool:
    """Tells whether a run went on for so long that its oldest log files were removed."""
    parts = {path.split(".")[-2] for path in paths}
    return any(f"{part.partition('-')[0]}-1" not in parts for part in parts if "-" in part)


def exit_status(entry: Entry) -> int | None:
    """Returns the exit status of a run or a host command. It is negative for a signal."""
    word, _, number = entry.detail.partition(" ")
    if entry.event in ("exited", "finished") and word == "status":
        return int(number) if number.removeprefix("-").isdecimal() else None
    return None


class RunSummary(NamedTuple):
    id: str
    workspace: str
    # live, exited, or lost when it never logged its end
    state: str
    started: Entry | None
    exited: Entry | None

    @property
    def command(self) -> str:
        entry = self.started or self.exited
        return entry.summary if entry else ""

    @property
    def status(self) -> int | None:
        return exit_status(self.exited) if self.exited else None

    @property
    def outcome(self) -> str:
        return self.state if self.status is None else f"exit {self.status}"


def summarise_run(workspace: str, run_id: str, main_file: str) -> RunSummary:
    """Summarises a run from only the two ends of its main log file."""
    # Asked first: a run that ends just now must not pass for lost.
    live = is_live(run_id)
    try:
        with open(main_file, "rb") as file:
            first = [file.readline(_END_BYTES) for _ in range(3)]
            file.seek(max(0, file.seek(0, os.SEEK_END) - _END_BYTES))
            last = file.read().rsplit(b"\n", 4)[::-1]
    except FileNotFoundError:
        first, last = [], []
    started, exited = _find("started", first), _find("exited", last)
    state = "exited" if exited else "live" if live else "lost"
    return RunSummary(run_id, workspace, state, started, exited)


def _find(event: str, lines: list[bytes]) -> Entry | None:
    return next((entry for entry in map(parse, filter(None, lines)) if entry.event == event), None)
