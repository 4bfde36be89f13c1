"""What a workspace's latest run left in place. It spares the next work and false alarms."""

from enclave_tui.base import checked
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.quarantine.store import Store

_FORMAT = 1


class Stamp(NamedTuple):
    """Tells one version of a file from any other, since no program can set a change time."""

    inode: int
    changed: int
    size: int
    kind: str


class Survey(NamedTuple):
    stamps: dict[str, Stamp]
    # Whether searching the workspace took long.
    is_large: bool


def load_survey(store: Store) -> Survey:
    stamps, is_large = checked.load(f"{store.folder}/survey-{_FORMAT}", ({}, False))
    return Survey({path: Stamp(*stamp) for path, stamp in stamps.items()}, is_large)


def save_survey(store: Store, survey: Survey) -> None:
    stamps = {path: tuple(stamp) for path, stamp in survey.stamps.items()}
    checked.save_cache(f"{store.folder}/survey-{_FORMAT}", (stamps, survey.is_large))
