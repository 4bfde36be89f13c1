"""The request to put back a file that the quarantine has set aside."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from enclave_tui.base.text import short_path, shortened, visible
from enclave_tui.decision.subject import Choice, Detail, Subject


@dataclass(frozen=True)
class HeldFile(Subject):
    """Something that the host would run. A denial leaves it in quarantine."""

    kind, heading, remembered, must_be_logged = "file", "SET ASIDE", (), True
    choices: ClassVar[Mapping[Choice, str]] = {"once": "put it back"}

    # Relative to the workspace, unless it lies outside.
    path: str
    diff: str
    # Whether the diff shows all that would be put back.
    complete: bool = True

    def summary(self) -> str:
        return f"put back {shortened(short_path(self.path), 190)}"

    def card(self, spare_rows: int) -> list[Detail]:
        diff = self.diff.replace("\t", " ")
        return [Detail("file", self.path, "path", "subject"), Detail("diff", diff, "line")]

    def listing(self) -> list[str]:
        lines = (visible(line.replace("\t", "  ")) for line in self.diff.split("\n"))
        return [*super().listing(), *lines]

    def warning(self) -> str:
        return "" if self.complete else "The file is too long to be shown whole."

    def effect(self) -> str:
        return f"the host to run {short_path(self.path)}"

    def logged(self) -> dict[str, Any]:
        # Such files often hold keys.
        return {"path": self.path}
