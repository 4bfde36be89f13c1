"""Remembered answers. Those for a project are kept outside it, one file each."""

import os
import time

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.base.files import read_store, remove_if_present, write_store
from enclave_tui.base.text import command_line, short_path, visible
from enclave_tui.decision.request import Answer, HostCommand, Request


class Grant(NamedTuple):
    id: str
    # "run" or "always"
    scope: str
    kind: str
    details: dict[str, Any]
    # Whether `argv` is only the start of the commands that it covers.
    prefix: bool
    created: float

    def covers(self, command: HostCommand) -> bool:
        if self.kind != "unboxexec":
            return False
        granted = HostCommand(**self.details)
        argv = command.argv[: len(granted.argv)] if self.prefix else command.argv
        return granted == command._replace(argv=argv, timeout=granted.timeout)

    @property
    def summary(self) -> str:
        """Safe to show."""
        details = self.details
        if self.kind == "write":
            return f"write {short_path(details['path'])}"
        if self.kind == "network":
            from enclave_tui.settings.domains import Entry

            return visible(f"connect {Entry(**details)}")
        variables = (f"{name}={value}" for name, value in details.get("env", {}).items())
        argv = details["argv"]
        words = command_line([*variables, *argv]) if argv else visible(details["line"])
        return f"{words}{' …' if self.prefix else ''}  in {short_path(details['dir'])}"


def new_grant(scope: str, kind: str, details: dict[str, Any], *, prefix: bool = False) -> Grant:
    return Grant(os.urandom(4).hex(), scope, kind, details, prefix, time.time())


def grant_for(request: Request, answer: Answer) -> Grant:
    details, kind = dict(request.details), request.kind
    if kind == "network":
        wildcard = details.pop("wildcard")
        details["host"] = (answer.prefix > 0 and wildcard) or details["host"]
    elif kind == "command":
        details = {key: details[key] for key in ("line", "argv", "dir")}
    if prefix := answer.prefix > 0 and bool(details.get("argv")):
        details["argv"] = details["argv"][: answer.prefix]
    return new_grant(answer.choice, kind, details, prefix=prefix)


class GrantStore:
    """Reads the disk each time, so that every run sees a new or revoked grant at once."""

    def __init__(self, workspace: str) -> None:
        self._folder = os.path.join(locations.project_state(workspace), "grants")
        self._parsed: dict[str, Grant] = {}

    def all(self) -> list[Grant]:
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        known = self._parsed
        self._parsed = {
            name: grant
            for name in names
            if name.endswith(".json") and (grant := known.get(name) or self._read(name))
        }
        return sorted(self._parsed.values(), key=lambda grant: grant.created)

    def _read(self, name: str) -> Grant | None:
        path = os.path.join(self._folder, name)
        record = read_store(path)
        try:
            return Grant(**record) if record else None
        except TypeError:
            raise EnclaveError(f"{path} is damaged. Delete it.") from None

    def writable_paths(self) -> dict[str, bool]:
        """Each path → whether the user has confirmed its danger."""
        writes = (grant.details for grant in self.all() if grant.kind == "write")
        return {each["path"]: bool(each.get("danger")) for each in writes}

    def add(self, grant: Grant) -> None:
        """One that is there already stays as it is."""
        same = (grant.kind, grant.details, grant.prefix)
        if all((each.kind, each.details, each.prefix) != same for each in self.all()):
            write_store(os.path.join(self._folder, f"{grant.id}.json"), grant._asdict())

    def revoke(self, grant_id: str) -> bool:
        found = any(grant.id == grant_id for grant in self.all())
        if found:
            remove_if_present(os.path.join(self._folder, f"{grant_id}.json"))
        return found
