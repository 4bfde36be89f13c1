"""One row of the doctor's report."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from enclave_tui.base.text import visible, visible_lines

# "skip" is a check that couldn't be tried. It is never a pass.
Status = Literal["ok", "info", "warn", "fail", "skip"]

MARKS: dict[Status, str] = {
    "ok": "✓ ok",
    "info": "· note",
    "warn": "! warn",
    "fail": "✗ FAIL",
    "skip": "- skip",
}


class Check(NamedTuple):
    """The result of one check. Its texts are safe to print."""

    section: str
    id: str
    title: str
    status: Status
    # What was found; for a failure, the cause.
    detail: str
    fix: str
    # What was tried, or what the row means.
    about: str


class Topic(NamedTuple):
    """A check before its result is known."""

    section: str
    id: str
    title: str
    about: str = ""

    def found(self, status: Status, detail: str, fix: str = "") -> Check:
        texts = visible_lines(detail), visible(fix), visible_lines(self.about)
        return Check(self.section, visible(self.id), visible(self.title), status, *texts)


def summary(checks: Sequence[Check]) -> str:
    counts = Counter(check.status for check in checks)
    words: dict[Status, str] = {
        "fail": "failed",
        "warn": "warning" if counts["warn"] == 1 else "warnings",
        "skip": "not tried",
        "ok": "passed",
    }
    return ", ".join(f"{counts[status]} {word}" for status, word in words.items() if counts[status])
