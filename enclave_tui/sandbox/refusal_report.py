"""A claim that something was refused, before the run has checked it against its Policy."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, get_args

from enclave_tui.base.paths import MAX_PATH

MAX_REPORTS = 200
_MAX_TIMES = 10**9
_MAX_BATCH_CHARACTERS = 60_000

# EPERM is Seatbelt's answer to everything.
Error = Literal["EROFS", "EACCES", "EBUSY", "ENOENT", "EPERM"]
# "open" reads or writes a file, "folder" makes one, "entry" removes or renames, "probe" only
# looks, and "" is unknown.
Operation = Literal["", "open", "read", "write", "folder", "entry", "probe", "connect", "exec"]


class RefusalReport(NamedTuple):
    """Claims that something was refused. It travels as a JSON list."""

    # A rename names two. With none, it stands for errors that came too fast to be read.
    paths: tuple[str, ...]
    error: Error
    operation: Operation = ""
    times: int = 1


def merged(reports: Iterable[RefusalReport]) -> list[RefusalReport]:
    """Shortens reports to fit one message: repeats are summed, and the excess is only counted."""
    counts: dict[tuple[tuple[str, ...], Error, Operation], int] = {}
    room = _MAX_BATCH_CHARACTERS
    # A missing file is nearly always just that, so those come last and aren't counted.
    for paths, error, operation, times in sorted(reports, key=lambda s: s.error == "ENOENT"):
        key = (paths, error, operation)
        if key not in counts:
            room -= sum(map(len, paths))
            if len(counts) >= MAX_REPORTS or room < 0:
                if error == "ENOENT":
                    continue
                key = ((), "EROFS", "")
        counts[key] = counts.get(key, 0) + times
    return [RefusalReport(*key, times) for key, times in counts.items()]


def from_json(item: Any) -> RefusalReport | None:
    match item:
        case [[*paths], error, operation, int(times)] if (
            len(paths) <= 2
            and all(isinstance(path, str) and is_path(path) for path in paths)
            and error in get_args(Error)
            and operation in get_args(Operation)
            and times > 0
        ):
            return RefusalReport(tuple(paths), error, operation, min(times, _MAX_TIMES))
    return None


def is_path(text: str) -> bool:
    try:
        raw = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return False
    return 0 < len(raw) < MAX_PATH and b"\0" not in raw
