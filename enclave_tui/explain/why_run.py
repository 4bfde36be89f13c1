"""Why a command line would run, wait or be refused, as `enclave why run` prints it."""

from collections.abc import Callable, Sequence
from typing import Any

from enclave_tui.decision.decision import Decision
from enclave_tui.decision.grants import Grant
from enclave_tui.explain.why import ask_command, command_words, explained
from enclave_tui.guard.ruling import Guard, Ruling
from enclave_tui.policy.policy import Policy
from enclave_tui.protocol.query_client import ask_run
from enclave_tui.sbpl.decide import Verdict

_ASKED = {"on": "a panel asks you", "auto": "the judge decides; if it is unsure a panel asks you"}


def explain_line(policy: Policy, grants: Sequence[Grant], line: str, folder: str) -> dict[str, Any]:
    ruling = Guard(policy).rule_line(line, folder, grants) if policy.reviews else None
    return _told(policy, line, ruling, lambda argv: ask_command(policy, grants, argv, folder))


def explain_in_run(policy: Policy, line: str, folder: str) -> dict[str, Any]:
    """Explain a line from inside, where only the run knows the grants and the host's programs."""
    ruling = None
    if policy.reviews:
        decision, parts, argv, _ = ask_run(query="review.explain", line=line, dir=folder)["ruling"]
        ruling = Ruling(Decision(*decision), [(t, Decision(*each)) for t, each in parts], argv)

    def on_host(argv: list[str]) -> Verdict:
        return Verdict(*ask_run(query="run", argv=argv, dir=folder)["verdict"])

    return _told(policy, line, ruling, on_host)


def _told(
    policy: Policy, line: str, ruling: Ruling | None, on_host: Callable[[list[str]], Verdict]
) -> dict[str, Any]:
    if not ruling:
        # With nothing to review, the only question left is whether it may leave the sandbox.
        return _fields(on_host(command_words([line])))
    told = _fields(explained(ruling.decision, _ASKED.get(policy.settings["guard.mode"], "")))
    told["parts"] = [
        {"text": text, "verdict": each.verdict, "reason": each.reason}
        for text, each in ruling.parts
    ]
    if policy.sandboxed and ruling.argv and ruling.argv[0] and ruling.decision.verdict != "deny":
        told["unboxexec"] = _fields(on_host(ruling.argv))
    return told


def _fields(verdict: Verdict) -> dict[str, Any]:
    return {"verdict": verdict[0], "reason": verdict[1]}
