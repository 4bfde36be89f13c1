"""Command review, as a part of a run: rules and grants, then the judge or the user."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from enclave_tui.agents.wiring import HOOKED_AGENTS
from enclave_tui.base.text import command_line, visible
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.grants import Grant
from enclave_tui.decision.kinds import CommandLine, HostCommand
from enclave_tui.guard.ruling import Guard, Ruling
from enclave_tui.protocol.wire import BadRequest, check_path_length, check_strings
from enclave_tui.run.services import Service, Services

if TYPE_CHECKING:
    from enclave_tui.judge.service import Judge


class Review(Service):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._guard = Guard(self.run.policy)
        self._judge: Judge | None = None

    @property
    def guard(self) -> Guard:
        self._guard = self._guard.under(self.run.policy)
        return self._guard

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"query": "review.line", "line": str(line), "dir": str(folder), "source": source}:
                if source not in HOOKED_AGENTS:
                    raise BadRequest(f"source must be {' or '.join(HOOKED_AGENTS)}.")
                folder = self._folder(folder, line)
                if self.run.policy.reviews:
                    await self.settle(
                        lambda grants: self.guard.rule_line(line, folder, grants),
                        CommandLine(line, folder, source),
                    )
                for service in self.services.listening("command"):
                    await service.before_command(line)
                return {}
            case {"query": "review.explain", "line": str(line), "dir": str(folder)}:
                ruling = self.guard.rule_line(line, self._folder(folder, line), self.queue.grants())
                return {"ruling": ruling}
        return await super().query(message)

    def _folder(self, folder: str, line: str) -> str:
        check_strings([line, folder])
        check_path_length(folder)
        return os.path.normpath(os.path.join(self.run.policy.workspace, folder))

    async def on_host_command(self, command: HostCommand) -> bool:
        """Review an unboxexec request of a host run, where no boundary would ask about it."""
        if self.run.policy.sandboxed or not self.run.policy.reviews:
            return False
        doubt = "sets a variable" if command.env else ""
        line = command_line([*(f"{name}=…" for name in command.env), *command.argv])

        def rule(grants: list[Grant]) -> Ruling:
            # A grant for the line would cover any values of its variables.
            usable = [] if command.env else grants
            return self.guard.rule_words(command.argv, command.dir, usable, doubt=doubt)

        await self.settle(rule, CommandLine(line, command.dir, "exec"))
        return True

    async def serve(self, descriptor: int, label: str) -> None:
        """Hold each execve of the command or, with the label "unboxexec", of a host command."""
        from enclave_tui.services.commands.admitter import Admitter
        from enclave_tui.services.commands.holding import Holder

        if label == "unboxexec":
            admitter = Admitter(self.run, descriptor, self.queue.grants())
        else:
            admitter = self.run.plan.prepared["review"]
        await Holder(self, admitter).serve()

    def close(self) -> list[str]:
        if self._judge:
            self._judge.close()
        return []

    async def settle(
        self, rule: Callable[[list[Grant]], Ruling], subject: CommandLine, *, judged: bool = True
    ) -> None:
        """Return when the command may run. Raises Denied otherwise."""
        decision, parts, argv, families = rule(self.queue.grants())
        ruled = [(text, each.verdict, each.reason) for text, each in parts]
        subject = replace(subject, argv=argv, parts=ruled, families=families)
        has_judge = judged and self.run.policy.settings["guard.mode"] == "auto"
        if has_judge and decision.verdict == "ask":
            decision = await self._judged(decision, subject)
        await self.queue.settle(subject, decision, again=lambda: rule(self.queue.grants()).decision)

    async def _judged(self, asked: Decision, subject: CommandLine) -> Decision:
        from enclave_tui.judge.ruling import Failure
        from enclave_tui.judge.service import Judge

        policy = self.run.policy
        self._judge = self._judge or Judge(policy.settings)
        ruling = await self._judge.rule({"line": subject.line, "dir": subject.dir}, policy)
        reason = visible(ruling.reason)
        if ruling.verdict == "allow":
            return Decision("allow", f"the judge allows it: {reason}", by="judge")
        if ruling.verdict == "deny":
            return Decision("deny", f"the judge refuses it: {reason}", by="judge")
        reason = reason if isinstance(ruling, Failure) else f"the judge is unsure: {reason}"
        return asked._replace(reason=reason.rstrip("."))
