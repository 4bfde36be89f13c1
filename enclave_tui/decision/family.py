"""A grant for named families of commands. It is offered on a command's card, and never asked."""

from dataclasses import dataclass

from enclave_tui.base import data
from enclave_tui.decision.subject import Detail, Subject


@dataclass(frozen=True)
class CommandFamilies(Subject):
    """Families of commands, by their names in presets/builtin/families.toml."""

    kind, heading = "family", "RUN COMMANDS"

    names: list[str]

    def summary(self) -> str:
        known = data.load("builtin/families")
        return ", and ".join(known[name]["label"] for name in self.names if name in known)

    def card(self, spare_rows: int) -> list[Detail]:
        return [Detail("family", self.summary(), "line", "subject")]
