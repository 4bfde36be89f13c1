"""What a workspace's latest run left in place. It spares the next work and false alarms."""

import marshal

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.files import write_atomically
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
    try:
        with open(f"{store.folder}/survey-{_FORMAT}", "rb") as file:
            stamps, is_large = marshal.loads(file.read())
        return Survey({path: Stamp(*stamp) for path, stamp in stamps.items()}, is_large)
    except (OSError, EOFError, ValueError, TypeError):
        return Survey({}, False)


def save_survey(store: Store, survey: Survey) -> None:
    stamps = {path: tuple(stamp) for path, stamp in survey.stamps.items()}
    try:
        write_atomically(
            f"{store.folder}/survey-{_FORMAT}", marshal.dumps((stamps, survey.is_large))
        )
    except EnclaveError:
        pass  # The next run does without.
