"""Command review, as a part of a run: rules and grants, then the judge or the user."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from enclave_tui.agents.wiring import HOOKED_AGENTS
from enclave_tui.base.text import command_line, shortened, visible
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.grants import Grant
from enclave_tui.decision.request import HostCommand
from enclave_tui.guard.ruling import Guard, Ruling
from enclave_tui.protocol.wire import BadRequest, check_path_length, check_strings
from enclave_tui.run.services import Service, Services

if TYPE_CHECKING:
    from enclave_tui.judge.service import Judge

_MAX_SUMMARY = 200


class Subject(NamedTuple):
    line: str
    dir: str
    # "exec", or the agent whose hook asks.
    source: str


class Review(Service):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._guard = Guard(self.run.policy)
        self._judge: Judge | None = None

    @property
    def guard(self) -> Guard:
        # Widening the sandbox changes which programs it can write.
        if self._guard.policy is not self.run.policy:
            self._guard = Guard(self.run.policy)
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
                        Subject(line, folder, source),
                    )
                return {}
            case {"query": "review.explain", "line": str(line), "dir": str(folder)}:
                ruling = self.guard.rule_line(line, self._folder(folder, line), self.queue.grants())
                return {"ruling": ruling}
            case {"query": "review.connect", "host": str(host), "port": int(port)}:
                from enclave_tui.decision.connection import decide_connection

                grants = self.queue.grants()
                return {"decision": decide_connection(self.run.policy, grants, host, port)}
        return await super().query(message)

    def _folder(self, folder: str, line: str) -> str:
        check_strings([line, folder])
        check_path_length(folder)
        return os.path.normpath(os.path.join(self.run.policy.workspace, folder))

    async def host_command(self, command: HostCommand) -> None:
        """Reviews an unboxexec request of a host run, where no boundary would ask about it."""
        doubt = "sets a variable" * bool(command.env)
        line = command_line([*(f"{name}=…" for name in command.env), *command.argv])

        def rule(grants: list[Grant]) -> Ruling:
            # A grant for the line would cover any values of its variables.
            usable = [] if command.env else grants
            return self.guard.rule_words(command.argv, command.dir, usable, doubt=doubt)

        await self.settle(rule, Subject(line, command.dir, "exec"))

    async def serve(self, descriptor: int, label: str) -> None:
        """With the label "unboxexec", it holds what a host run's unboxexec command starts."""
        from enclave_tui.services.commands.holding import Holder

        await Holder(self, descriptor, allowed=label == "unboxexec").serve()

    def close(self) -> None:
        if self._judge:
            self._judge.close()

    async def settle(
        self, rule: Callable[[list[Grant]], Ruling], subject: Subject, *, judged: bool = True
    ) -> None:
        """Returns when the command may run. Raises Denied otherwise."""
        line, (decision, parts, argv) = subject.line, rule(self.queue.grants())
        details = subject._asdict() | {
            "argv": argv,
            "parts": [[text, each.verdict, each.reason] for text, each in parts],
        }
        has_judge = judged and self.run.policy.settings["guard.mode"] == "auto"
        if has_judge and decision.verdict == "ask":
            decision = await self._judged(decision, subject)
        summary = visible(shortened(line, _MAX_SUMMARY))
        await self.queue.settle(
            "command", summary, details, decision, again=lambda: rule(self.queue.grants()).decision
        )

    async def _judged(self, asked: Decision, subject: Subject) -> Decision:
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
