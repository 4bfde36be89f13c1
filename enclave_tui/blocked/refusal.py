"""A row of the Blocked feed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

# The operation of the one row that counts what the feed had no room for.
MORE = "more"


class Refusal(NamedTuple):
    """One refused operation. Its text comes from the sandbox, so show it through `visible`."""

    # write, read, connect, or MORE
    operation: str
    # A real path or host:port. Once neighbours have folded, the folder that holds them all.
    target: str
    rule: str
    count: int = 1  # type: ignore[assignment]
    # The real path or the host that one key would allow. Empty when a grant is not the remedy.
    proposal: str = ""
    # What allowing the proposal would uncover. It then takes a confirmation.
    danger: str = ""
    advice: str = ""
    # Harmless: programs try this and carry on.
    noise: bool = False
    # When it was last refused, in seconds since the epoch.
    time: float = 0.0
    # The row's identity in its run. A row replaces an earlier one with the same id.
    id: int = 0
    # The first few of the paths that folded into it, when there are several.
    examples: tuple[str, ...] = ()
    # "blocked"; "allowed" once the run has been widened; "gone" when the row is to be removed.
    state: str = "blocked"
    # "file" or "folder", when the proposal is missing and a grant would create the other.
    create: str = ""
    # Whether the live sandbox can't take the proposal on.
    needs_restart: bool = False
    # For a port of the host, the program that listens there.
    program: str = ""

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Refusal":
        """Reads a refusal from an update or a log entry, even one of another version."""
        known = {name: data[name] for name in cls._fields if name in data}
        known["examples"] = tuple(known.get("examples", ()))
        return cls(**known)
