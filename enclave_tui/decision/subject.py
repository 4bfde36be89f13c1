"""The interface of a request kind: what is asked for, and what a grant remembers of it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

from enclave_tui.base.errors import EnclaveError

Choice = Literal["once", "run", "always", "deny"]
Tone = Literal["plain", "subject", "good", "warning", "bad", "danger", "muted"]


class Detail(NamedTuple):
    """One labelled row of a request's card. Its value is untrusted text."""

    label: str
    value: str | Sequence[str]
    # `words` are quoted as a shell would. A `remark` only explains, so a card may cut it short.
    form: Literal["words", "path", "name", "line", "remark"]
    tone: Tone = "plain"


@dataclass(frozen=True)
class Subject(ABC):
    """What a request asks for. Its fields are the request's `details` in JSON."""

    kind: ClassVar[str]
    heading: ClassVar[str]
    # The answers that allow it, the narrowest first, each with its label on the card.
    choices: ClassVar[Mapping[Choice, str]] = {
        "once": "once",
        "run": "this run",
        "always": "always",
    }
    # The answers that leave a grant.
    remembered: ClassVar[tuple[Choice, ...]] = ("run", "always")
    # The fields that only explain a request, which its grant leaves out.
    context: ClassVar[tuple[str, ...]] = ()
    # Whether it is refused when the log can't record that it was allowed.
    must_be_logged: ClassVar[bool] = False
    # Why a live run can't give it back, if it can't.
    irrevocable: ClassVar[str] = ""

    @abstractmethod
    def summary(self) -> str:
        """Return one short line that is safe to show."""

    @abstractmethod
    def card(self, spare_rows: int) -> list[Detail]:
        """Return the card's rows, the main one first. A list may fill `spare_rows` of them."""

    def listing(self) -> list[str]:
        """Return the lines that `enclave requests` prints. They are safe to show."""
        danger = self.warning()
        return [self.summary(), f"DANGER   {danger}"] if danger else [self.summary()]

    def warning(self) -> str:
        """Return the danger that the user must confirm before allowing it, if there is one."""
        return ""

    def effect(self) -> str:
        """Finish the sentence "This allows …"."""
        return self.summary()

    def logged(self) -> dict[str, Any]:
        """Return the fields that the log may keep."""
        return dict(vars(self))

    def widest_prefix(self) -> int:
        """Return the largest `Answer.prefix` to offer, or 0 if a grant can't be widened."""
        return 0

    def widened(self, prefix: int) -> tuple[Self, bool]:
        """Return what a widened grant covers, and whether that is only the start of a command."""
        return self, False

    def family(self) -> "Subject | None":
        """Return the whole family that an answer may allow for the run, if it has one."""
        return None

    def grant_summary(self, *, prefix: bool) -> str:
        """Return the line that lists its grant. It is safe to show."""
        return self.summary()

    def identity(self) -> object:
        """Return what makes two grants the same one."""
        return self


def require_confirmation(danger: str, confirmed: bool) -> None:
    if danger and not confirmed:
        raise EnclaveError(f"{danger} If you mean to allow that, add --danger.")
