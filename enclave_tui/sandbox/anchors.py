"""Notices when a place that the boundary is built on is moved or removed."""

import os
from collections.abc import Iterable

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import with_ancestors
from enclave_tui.base.text import short_path
from enclave_tui.policy.policy import Policy, file_identity
from enclave_tui.policy.rules import Access


class Anchors:
    """The workspace, each writable folder that holds something guarded, and files of our own.

    Rules name paths, so under another name what such a folder holds would have none.
    """

    def __init__(self, policy: Policy, own_files: Iterable[str] = ()) -> None:
        self.identities: dict[str, tuple[int, int] | None] = {}
        self._remember(own_files)
        self.adopt(policy)

    def adopt(self, policy: Policy) -> None:
        self._policy = policy
        denied = (rule for rule in (*policy.reads, *policy.writes) if not rule.allow)
        holding = with_ancestors(rule.path for rule in denied if rule.if_missing != "remove")
        roots = (rule.path for rule in policy.writes if rule.allow and rule.path in holding)
        roots = (path for path in roots if policy.access(path) is Access.WRITE)
        outermost = (path for path in roots if not policy.could_create(path))
        self._remember([policy.workspace, *filter(os.path.isdir, outermost)])

    def _remember(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.identities.setdefault(path, file_identity(path))

    def check(self) -> None:
        """Raises if one of them is no longer where it was."""
        for path, identity in self.identities.items():
            if file_identity(path) != identity:
                raise EnclaveError(self._problem(path))

    def _problem(self, path: str) -> str:
        if os.path.dirname(path) == self._policy.run_folder:
            return (
                f"Its folder {self._policy.run_folder} was emptied or removed, so secrets could no "
                "longer be hidden.\nFix: start it again, and keep cleaners away from that folder"
            )
        kind = "workspace" if path == self._policy.workspace else "writable folder"
        return (
            f"The {kind} {short_path(path)} was moved or removed, so the files in it could no "
            "longer be guarded.\nFix: start it again from where the project is now"
        )
