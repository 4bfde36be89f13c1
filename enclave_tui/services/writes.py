"""Makes one more place writable in a live sandbox."""

import asyncio
import os
import pickle
from typing import Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import MAX_PATH
from enclave_tui.base.text import short_path
from enclave_tui.decision.allowing import confirm, store_write
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.grants import new_grant
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.policy.widening import danger_if_real, danger_of, refuse_links, widened
from enclave_tui.process.channel import send
from enclave_tui.process.forks import fork_helper
from enclave_tui.process.waiting import next_message
from enclave_tui.protocol.wire import check_strings
from enclave_tui.run.services import Service, Services
from enclave_tui.sandbox import prepare


class NeedsRestart(EnclaveError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. Allow it always, and it holds from the next run on.")
        self.cause = cause


class Writes(Service):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._one_at_a_time = asyncio.Lock()

    async def control(self, message: dict[str, Any]) -> dict[str, Any]:
        path, policy = str(message["path"]), self.run.policy
        if not policy.sandboxed:
            return {"outcome": "widened"}
        details = {"path": path, "danger": confirm(policy, path, message["confirmed"])}
        self._create_as_meant(path)
        # On a Mac, a grant for this run alone would allow nothing.
        saved = message["always"] or policy.system == "darwin"
        if saved:
            store_write(policy.workspace, path, details["danger"])
        try:
            await self._widen(path)
            outcome = "widened"
        except NeedsRestart:
            if not saved:
                raise
            outcome = "restart"
        choice = "always" if saved else "run"
        summary, data = f"write {short_path(path)}", {**details, "choice": choice}
        self.run.record("allowed", summary, f"answered {choice}", "write", "user", data)
        return {"outcome": outcome}

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"path": str(path)} if path[:1] == "/" and len(path) < MAX_PATH:
                check_strings([path])
                await self._ask(os.path.normpath(path))
                return {}
        return await super().query(message)

    async def _ask(self, path: str) -> None:
        def decision() -> Decision:
            access, rule = self.run.policy.explain(path)
            if access is Access.WRITE:
                return Decision("allow", rule.source)
            return Decision("ask", rule.source, f"have `enclave allow --write {name}` run outside")

        name = short_path(path)
        details = {"path": path, "danger": danger_if_real(self.run.policy, path)}
        # Until the user agrees, the sandbox must not learn which hidden names are links.
        if self.run.policy.access(path) is not Access.HIDDEN:
            refuse_links(path)
        if (first := decision()).verdict == "allow":
            return
        answer = await self.queue.settle("write", f"write {name}", details, first, again=decision)
        refuse_links(path)
        self._create_as_meant(path)
        try:
            await self._widen(path)
        except NeedsRestart as error:
            if answer.choice != "always":
                raise
            raise EnclaveError(f"{error.cause}. The grant is saved: restart the run.") from None

    def _create_as_meant(self, path: str) -> None:
        """The refusal tells a file from a folder better than a name does."""
        if "blocked" in self.services.loaded:
            self.services.blocked.prepare(path)

    async def _widen(self, path: str) -> None:
        # A requester that goes away must not leave the sandbox and the policy apart.
        await asyncio.shield(self._widen_alone(path))
        self.queue.reconsider()
        if "blocked" in self.services.loaded:
            self.services.blocked.policy_changed()

    async def _widen_alone(self, path: str) -> None:
        run = self.run
        async with self._one_at_a_time:
            before = run.policy
            danger_of(before, path)
            if before.access(path) is Access.WRITE:
                return
            if run.launched.monitor is None:
                raise NeedsRestart("Seatbelt can't change a live sandbox")
            from enclave_tui.sandbox.linux.revealing import can_reveal

            hidden = before.access(path) is Access.HIDDEN
            if hidden and not can_reveal(before, path):
                raise NeedsRestart(f"Other rules apply inside {short_path(path)}, which is hidden")
            after = widened(before, path)
            prepare.create_missing(after)
            problem = await self._reveal(after, path) if hidden else ""
            if not problem:
                # From here on, decisions must take the path for writable, even if the mount fails.
                run.policy = after
                done: asyncio.Future[str] = asyncio.get_running_loop().create_future()
                run.on_widened = done.set_result
                send(run.launched.monitor, "widen", pickle.dumps(after), path)
                problem = await done
                run.arrivals.expect(after)
            if problem:
                raise EnclaveError(f"Can't make {short_path(path)} writable: {problem}.")
            if all(each.details.get("path") != path for each in self.queue.grants()):
                # Only so that it is listed.
                self.queue.run_grants.append(new_grant("run", "write", {"path": path}))

    async def _reveal(self, policy: Policy, path: str) -> str:
        from enclave_tui.sandbox.linux.revealing import reveal

        def main(channel: int) -> None:
            try:
                reveal(self.run.launched.init_pid or 0, policy, path)
                send(channel, "")
            except OSError as error:
                send(channel, error.strerror)

        _, channel = fork_helper(main, None)
        try:
            reply = await next_message(channel)
            return str(reply[0]) if reply else "its helper was killed"
        finally:
            os.close(channel)
