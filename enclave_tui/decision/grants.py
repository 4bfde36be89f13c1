"""Remembered answers. Those for a project are kept outside it, one file each.

Every launch reads the granted paths, so the request kinds are imported only when needed.
"""

import os
import time
from collections.abc import Iterable, Iterator, Sequence

from enclave_tui.base import locations
from enclave_tui.base.fast_imports import TYPE_CHECKING, Any, NamedTuple
from enclave_tui.base.files import damaged, read_store, remove_if_present, write_store
from enclave_tui.base.paths import is_within

if TYPE_CHECKING:
    from typing import TypeVar

    from enclave_tui.decision.subject import Subject
    from enclave_tui.policy.policy import Policy
    from enclave_tui.settings.settings import Settings

    Kind = TypeVar("Kind", bound=Subject)

_SHAPE = {
    "id": str,
    "scope": str,
    "kind": str,
    "details": dict[str, object],
    "prefix": bool,
    "created": float,
}


class Grant(NamedTuple):
    id: str
    # "run" or "always"
    scope: str
    subject: "Subject"
    # Whether the subject's words are only the start of the commands that it covers.
    prefix: bool
    created: float

    @property
    def kind(self) -> str:
        return self.subject.kind

    @property
    def summary(self) -> str:
        return self.subject.grant_summary(prefix=self.prefix)

    def to_json(self) -> dict[str, Any]:
        what = {"kind": self.kind, "details": _granted_fields(self.subject), "prefix": self.prefix}
        return {"id": self.id, "scope": self.scope, **what, "created": self.created}


def grant_from(record: dict[str, Any]) -> Grant:
    from enclave_tui.decision.kinds import subject_from

    subject = subject_from(record["kind"], record["details"])
    return Grant(record["id"], record["scope"], subject, record["prefix"], record["created"])


def new_grant(scope: str, subject: "Subject", prefix: int = 0) -> Grant:
    """Make a grant of a subject, widened as `Answer.prefix` says."""
    subject, is_prefix = subject.widened(prefix) if prefix > 0 else (subject, False)
    granted = type(subject)(**_granted_fields(subject))
    return Grant(os.urandom(4).hex(), scope, granted, is_prefix, time.time())


def _granted_fields(subject: "Subject") -> dict[str, Any]:
    return {name: value for name, value in vars(subject).items() if name not in subject.context}


def _moved(record: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    """Move a command's folder, so that its grant holds at the same place in every worktree."""
    match record["details"]:
        case {"dir": str(folder)} as details if old != new and is_within(folder, old):
            return record | {"details": {**details, "dir": new + folder[len(old) :]}}
    return record


def of_kind(grants: Iterable[Grant], kind: "type[Kind]") -> "list[tuple[Grant, Kind]]":
    return [(grant, grant.subject) for grant in grants if isinstance(grant.subject, kind)]


def _is_path(text: str) -> bool:
    return text.startswith("/") and "\0" not in text


class GrantStore:
    """Reads the disk each time, so that every run sees a new or revoked grant at once."""

    def __init__(self, workspace: str, carried: Iterable[dict[str, Any]] = ()) -> None:
        # The grants of a run that was restarted, which its launch applies with the stored ones.
        self._carried = list(carried)
        self._workspace, self._project = workspace, locations.project_of(workspace)
        self._folder = os.path.join(locations.project_state(self._project), "grants")
        self._parsed: dict[str, Grant] = {}

    def all(self) -> list[Grant]:
        known = self._parsed
        self._parsed = {
            path: grant for path in self._files() if (grant := known.get(path) or self._read(path))
        }
        return sorted(self._parsed.values(), key=lambda grant: grant.created)

    def _files(self) -> list[str]:
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        return [f"{self._folder}/{name}" for name in names if name.endswith(".json")]

    def _read(self, path: str) -> Grant | None:
        from dataclasses import fields

        from enclave_tui.base.shapes import has_shape

        if not (record := read_store(path, _SHAPE)):
            return None
        try:
            grant = grant_from(_moved(record, self._project, self._workspace))
        except (KeyError, TypeError, ValueError):
            raise damaged(path) from None
        shape = {field.name: field.type for field in fields(grant.subject)}
        # Revoking it removes the file that its id names.
        is_named_so = os.path.basename(path) == f"{grant.id}.json"
        if not (is_named_so and has_shape(vars(grant.subject), shape)):
            raise damaged(path)
        return grant

    def _records(self) -> Iterator[tuple[str, dict[str, Any] | None]]:
        """Yield each grant that a launch applies, as JSON, after the name of its file."""
        yield from ((file, read_store(file, _SHAPE)) for file in self._files())
        yield from (("", record) for record in self._carried)

    def writable_paths(self) -> dict[str, bool]:
        """Map each granted path to whether the user has confirmed its danger."""
        return self._paths("write")

    def readable_paths(self) -> dict[str, bool]:
        """Work as `writable_paths`. A link through which a path was granted follows that path."""
        return self._paths("read")

    def _paths(self, kind: str) -> dict[str, bool]:
        found = []
        for file, record in self._records():
            match record if record and record.get("kind") == kind else None:
                case {"details": {"path": str(path), **rest}, "created": at} if _is_path(path):
                    found.append((at, 0, path, bool(rest.get("danger"))))
                    found += [(at, 1, str(rest["via"]), False)] if rest.get("via") else []
                case {}:
                    raise damaged(file)
        return {path: confirmed for _, _, path, confirmed in sorted(found)}

    def policy(self, settings: "Settings", command: Sequence[str] = (), **options: str) -> "Policy":
        """Build the Policy that a launch would, with these grants."""
        from enclave_tui.policy.build import build_policy

        granted, readable = self.writable_paths(), self.readable_paths()
        return build_policy(settings, command, granted=granted, readable=readable, **options)

    def ports(self) -> list[int | None]:
        """List the granted ports of the host. None stands for every one that is free."""
        found = []
        for file, record in self._records():
            match record:
                case {"kind": "port", "details": {"port": int() | None as port}}:
                    found.append(port)
                case {"kind": "port"}:
                    raise damaged(file)
        return found

    def add(self, grant: Grant) -> None:
        """Store a grant. It replaces an earlier copy only if it confirms a danger as well."""
        same = (grant.subject.identity(), grant.prefix)
        earlier = [each for each in self.all() if (each.subject.identity(), each.prefix) == same]
        if earlier and (earlier[-1].subject.warning() or not grant.subject.warning()):
            return
        write_store(
            os.path.join(self._folder, f"{grant.id}.json"),
            _moved(grant.to_json(), self._workspace, self._project),
        )
        for each in earlier:
            self.revoke(each.id)

    def revoke(self, grant_id: str) -> bool:
        found = any(grant.id == grant_id for grant in self.all())
        if found:
            remove_if_present(os.path.join(self._folder, f"{grant_id}.json"))
        return found
