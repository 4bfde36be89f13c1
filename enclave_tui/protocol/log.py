"""Writes what happens in a run, one JSON object a line, outside the workspace.

A run's main file holds what must never be lost. What a sandbox can cause at will goes into
series of files beside it, each of which drops its oldest file as it grows.
"""

import os
import time
from collections.abc import Callable

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.base.files import remove_if_present
from enclave_tui.base.json_text import json_text
from enclave_tui.base.text import shortened
from enclave_tui.protocol.folder import is_live

FORMAT = 2
KEPT_RUNS = 100
MAX_WORKSPACE_BYTES = 256 << 20
MAX_MAIN_BYTES = 32 << 20
PART_BYTES, KEPT_PARTS = 4 << 20, 4
MAX_TEXT_CHARACTERS, MAX_DATA_BYTES = 8000, 64 << 10


class Entry(NamedTuple):
    time: float
    run: str
    # started, asked, allowed, denied, withdrawn, finished, refused, notice or exited
    event: str
    # These two, and `data`, may hold text from the sandbox.
    summary: str
    detail: str = ""
    # Of a request: unboxexec, command, network, write or open.
    kind: str = ""
    # Who answered: rule, grant, judge, user, time-out or nobody.
    by: str = ""
    data: dict[str, Any] | None = None


def logs_folder(workspace: str) -> str:
    return os.path.join(locations.project_state(workspace), "logs")


def logged_runs(workspace: str) -> dict[str, list[str]]:
    """Maps each run's id to its files, the main one first. The oldest run comes first."""
    folder = logs_folder(workspace)
    runs: dict[str, list[str]] = {}
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
        if name.endswith(".jsonl") and name.count(".") > 1:
            runs.setdefault(name.split(".")[1], []).append(f"{folder}/{name}")
    return runs


def size_of(path: str) -> int:
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return 0  # Another run has just pruned it.


class _File:
    def __init__(self, path: str) -> None:
        self.path, self.size = path, 0
        self._descriptor: int | None = None
        self._torn = False

    def append(self, line: bytes) -> None:
        if self._descriptor is None:
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        # Half a line, left by a full disk, must not swallow this one.
        rest = b"\n" + line if self._torn else line
        while rest:
            written = os.write(self._descriptor, rest)
            self.size += written
            rest = rest[written:]
            self._torn = bool(rest)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class Log:
    def __init__(self, workspace: str, run_id: str) -> None:
        self._workspace, self._run_id = workspace, run_id
        folder = logs_folder(workspace)
        try:
            os.makedirs(locations.state_folder(), mode=0o700, exist_ok=True)
            os.makedirs(folder, mode=0o700, exist_ok=True)
            locations.note_workspace(workspace)
            self._prune()
        except OSError as error:
            raise EnclaveError(
                f"Can't keep the log in {folder}: {error.strerror}. "
                "Make that folder writable, or set XDG_STATE_HOME to another."
            ) from None
        self._stem = f"{folder}/{time.time_ns()}.{run_id}"
        self._main = _File(f"{self._stem}.jsonl")
        # Each series' newest file, and that file's number.
        self._series: dict[str, tuple[int, _File]] = {}
        self._last_time = 0.0
        self.on_entry: Callable[[Entry], None] = lambda _: None

    def write(
        self,
        event: str,
        summary: str,
        detail: str = "",
        kind: str = "",
        by: str = "",
        data: dict[str, Any] | None = None,
        *,
        required: bool = False,
    ) -> Entry:
        """Returns the entry as it was logged. A `required` one that can't be raises."""
        summary, detail = _text(summary), _text(detail)
        entry = Entry(self._now(), self._run_id, event, summary, detail, kind, by, _data(data))
        line = json_text({"format": FORMAT, **entry._asdict()}).encode() + b"\n"
        has_room = self._main.size + len(line) <= MAX_MAIN_BYTES or event == "exited"
        if required and not has_room:
            raise EnclaveError(
                f"not run: this run's log of host commands has reached its limit of "
                f"{MAX_MAIN_BYTES >> 20} MiB. Start a new run."
            )
        try:
            if has_room and (required or _must_last(entry)):
                self._main.append(line)
            else:
                self._part(entry, len(line)).append(line)
        except OSError as error:
            # Otherwise a full disk is no reason to end the user's session.
            if required:
                raise EnclaveError(
                    f"not run: it can't be logged ({error.strerror}). "
                    f"Make room in {os.path.dirname(self._stem)}."
                ) from None
        self.on_entry(entry)
        return entry

    def close(self) -> None:
        for file in (self._main, *(file for _, file in self._series.values())):
            file.close()

    def _now(self) -> float:
        """Returns a time that never repeats, since it puts a run's files back in one order."""
        now = round(time.time(), 6)
        if 0 <= self._last_time - now < 1:
            now = round(self._last_time + 1e-6, 6)
        self._last_time = now
        return now

    def _part(self, entry: Entry, needed: int) -> _File:
        series = "refusals" if entry.event in ("refused", "denied") else "requests"
        number, file = self._series.get(series, (0, None))
        if file is None or file.size + needed > PART_BYTES:
            number, full = number + 1, file
            file = _File(f"{self._stem}.{series}-{number}.jsonl")
            self._series[series] = number, file
            if full:
                full.close()
                remove_if_present(f"{self._stem}.{series}-{number - KEPT_PARTS}.jsonl")
                self._prune()
        return file

    def _prune(self) -> None:
        runs = logged_runs(self._workspace)
        count = len(runs) + (self._run_id not in runs)
        sizes = {run_id: sum(map(size_of, paths)) for run_id, paths in runs.items()}
        total = sum(sizes.values())
        for run_id, paths in runs.items():
            if count <= KEPT_RUNS and total <= MAX_WORKSPACE_BYTES:
                return
            if run_id != self._run_id and not is_live(run_id):
                for path in paths:
                    remove_if_present(path)
                count, total = count - 1, total - sizes[run_id]


def _must_last(entry: Entry) -> bool:
    return (
        entry.event in ("started", "finished", "notice", "exited")
        or entry.by == "user"
        or (entry.event == "allowed" and entry.kind == "unboxexec")
    )


def _text(text: str) -> str:
    text = shortened(text, MAX_TEXT_CHARACTERS)
    if "=" not in text:
        return text
    from enclave_tui.protocol.log_values import line_without_values

    return line_without_values(text)


def _data(data: dict[str, Any] | None) -> dict[str, Any] | None:
    encoded = json_text(data)
    if data and len(encoded) > MAX_DATA_BYTES:
        return {"too_long": True}
    if not data or not ("=" in encoded or "env" in data):
        return data
    from enclave_tui.protocol.log_values import data_without_values

    return data_without_values(data)
