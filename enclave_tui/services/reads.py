"""Shows one more place in a live sandbox."""

import os
from functools import partial

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path
from enclave_tui.decision.allowing import confirmed_read, decide_read, read_of
from enclave_tui.decision.grants import new_grant
from enclave_tui.decision.kinds import PathAccess, Read
from enclave_tui.policy.home.enclosing import with_late_file_hidden
from enclave_tui.policy.home.reading import shown
from enclave_tui.run.granting import grant_as_answered
from enclave_tui.services.widening import Widening


class Reads(Widening):
    def confirmed(self, path: str, confirmed: bool) -> Read:
        self._catch_up(path)
        return confirmed_read(self.run.policy, path, confirmed)

    def _catch_up(self, path: str) -> None:
        if (policy := with_late_file_hidden(self.run.policy, path)) is not self.run.policy:
            self.run.adopt(policy)

    async def ask(self, path: str) -> None:
        self._catch_up(path)
        run = self.run
        if (decision := decide_read(run.policy, path)).verdict == "allow":
            return
        try:
            read = read_of(run.policy, path)
        except EnclaveError:
            # The sandbox must not learn where a hidden link leads.
            read = Read(path)
        answer = await self.queue.settle(
            read,
            decision,
            again=lambda: decide_read(run.policy, path),
            needs_restart=bool(run.plan.backend.restart_cause(run.policy, read.path)),
        )
        await grant_as_answered(self.services, read, partial(self.widen, read), answer)

    async def apply(self, subject: PathAccess) -> None:
        assert isinstance(subject, Read)
        before, asked = self.run.policy, subject.via or subject.path
        if before.reads.deciding(asked).allow:
            return
        if (read := read_of(before, asked)).path != subject.path:
            raise EnclaveError(f"{short_path(asked)} has changed. Ask again.")
        if not os.path.exists(read.path):
            raise EnclaveError(f"{short_path(asked)} isn't there outside the sandbox either.")
        after = shown(before, asked)
        # When the target is in sight already, only the link to it is missing.
        place = asked if before.reads.deciding(read.path).allow else read.path
        await self.run.plan.backend.widen(before, after, place, lambda: self.run.adopt(after))
        if not self.queue.has_grant(read):
            self.queue.remember(new_grant("run", read))
