"""Makes one more place writable in a live sandbox."""

from functools import partial

from enclave_tui.decision.allowing import confirmed_write, decide_write
from enclave_tui.decision.grants import new_grant
from enclave_tui.decision.kinds import PathAccess, Write
from enclave_tui.policy.rules import Access
from enclave_tui.policy.widening import danger_if_real, danger_of, refuse_links, widened
from enclave_tui.run.granting import grant_as_answered
from enclave_tui.services.widening import Widening


class Writes(Widening):
    def confirmed(self, path: str, confirmed: bool) -> Write:
        return confirmed_write(self.run.policy, path, confirmed)

    async def ask(self, path: str) -> None:
        run = self.run
        write = Write(path, danger_if_real(run.policy, path))
        # Until the user agrees, the sandbox must not learn which hidden names are links.
        if run.policy.access(path) is not Access.HIDDEN:
            refuse_links(path)
        if (decision := decide_write(run.policy, path)).verdict == "allow":
            return
        answer = await self.queue.settle(
            write,
            decision,
            again=lambda: decide_write(run.policy, path),
            needs_restart=bool(run.plan.backend.restart_cause(run.policy, path)),
        )
        refuse_links(path)
        await grant_as_answered(self.services, write, partial(self.widen, write), answer)

    async def apply(self, subject: PathAccess) -> None:
        before, path = self.run.policy, subject.path
        danger = danger_of(before, path)
        if before.access(path) is Access.WRITE:
            return
        after = widened(before, path)
        # Once adopted, decisions take the path for writable, even if its mount then fails.
        await self.run.plan.backend.widen(before, after, path, lambda: self.run.adopt(after))
        if not self.queue.has_grant(Write(path)):
            # The mount is what allows it. This lists the path, and hands it to a restart.
            self.queue.remember(new_grant("run", Write(path, danger)))
