"""What a run asks its user, and what the user can answer."""

from typing import Any, NamedTuple, Self

from enclave_tui.decision.kinds import subject_from
from enclave_tui.decision.subject import Choice, Subject


class Request(NamedTuple):
    id: str
    run: str
    subject: Subject
    # Why it is asked, such as "matches no rule".
    reason: str
    # Seconds since the epoch, after which it is denied.
    deadline: float
    # Whether allowing it takes a restart.
    needs_restart: bool = False

    @property
    def summary(self) -> str:
        return self.subject.summary()

    def to_json(self) -> dict[str, Any]:
        what = {"kind": self.subject.kind, "summary": self.summary, "details": vars(self.subject)}
        why = {"reason": self.reason, "deadline": self.deadline}
        return {"id": self.id, "run": self.run, **what, **why, "needs_restart": self.needs_restart}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        subject = subject_from(record["kind"], record["details"])
        why = record["reason"], record["deadline"], record.get("needs_restart", False)
        return cls(record["id"], record["run"], subject, *why)


class Answer(NamedTuple):
    choice: Choice
    # The requester receives this with a denial.
    message: str = ""
    # When this isn't 0, a remembered answer covers every command that starts with this many of
    # the request's words, or the whole of a host's `wildcard`.
    prefix: int = 0
    # Whether the user has seen the subject's warning.
    confirmed: bool = False
    # Whether the user agrees to a restart, where allowing takes one.
    restart: bool = False
    # Whether an answer for the run covers the subject's whole family.
    family: bool = False
