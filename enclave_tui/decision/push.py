"""The request to push to a repository with the host's login."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from enclave_tui.base.text import counted, shortened, visible
from enclave_tui.decision.subject import Choice, Detail, Subject, Tone

BRANCHES = "refs/heads/"
_TONES: dict[str, Tone] = {"rewrite": "danger", "delete": "danger"}


class RefUpdate(NamedTuple):
    """What a push does to one ref. In JSON it is a list."""

    ref: str
    # "create", "update", "delete", or "rewrite" for all that isn't proven to keep every commit.
    action: str
    old: str
    new: str
    # How many commits are sent for it, and a line for each of the newest.
    total: int = 0
    commits: Sequence[str] = ()

    @property
    def name(self) -> str:
        """Returns a branch's short name, or else the whole ref."""
        short = self.ref.removeprefix(BRANCHES)
        return self.ref if short.startswith("refs/") else short


@dataclass(frozen=True)
class Push(Subject):
    """One push. Its grant covers ordinary pushes to the same branches."""

    kind, heading, context = "push", "PUSH", ("updates", "options", "default_branch")

    repository: str
    refs: Sequence[str]
    updates: Sequence[RefUpdate] = ()
    # The words of `git push -o`, on which the server may act.
    options: Sequence[str] = ()
    # The ref that the server's HEAD names. It is empty if the server didn't say.
    default_branch: str = ""

    @property
    def choices(self) -> Mapping[Choice, str]:  # type: ignore[override]
        return {"once": "once"} if self.why_it_always_asks() else Subject.choices

    @property
    def remembered(self) -> tuple[Choice, ...]:  # type: ignore[override]
        return () if self.why_it_always_asks() else Subject.remembered

    def why_it_always_asks(self) -> str:
        """Return why no grant covers it, or nothing for an ordinary push."""
        actions = {update.action for update in self._updates()}
        reasons = {
            "it deletes a branch or tag": "delete" in actions,
            "it may discard commits on the server": "rewrite" in actions,
            "it changes the default branch": self.default_branch in self.refs,
            "it changes a ref that is no branch": any(
                not ref.startswith(BRANCHES) for ref in self.refs
            ),
            "it has push options": bool(self.options),
            "the server names no default branch": not self.default_branch,
        }
        return next((reason for reason, holds in reasons.items() if holds), "")

    def summary(self) -> str:
        done = ", ".join(f"{each.action} {each.name}" for each in self._updates()[:20])
        return visible(f"push to {shortened(self.repository, 100)}: {shortened(done, 100)}")

    def card(self, spare_rows: int) -> list[Detail]:
        rows, updates = [Detail("to", self.repository, "name", "subject")], self._updates()
        rows += [Detail("option", option, "line", "warning") for option in self.options]
        room = spare_rows // max(1, sum(1 for each in updates if each.commits))
        for each in updates:
            rows.append(
                Detail(each.action, self._line(each), "line", _TONES.get(each.action, "good"))
            )
            rows += [Detail("", commit, "remark", "muted") for commit in each.commits[:room]]
        return rows

    def listing(self) -> list[str]:
        lines = [f"option   {option}" for option in self.options]
        for each in self._updates():
            lines.append(f"{each.action:8} {self._line(each)}")
            lines += [f"         {commit}" for commit in each.commits]
        return [self.summary(), *map(visible, lines)]

    def grant_summary(self, *, prefix: bool) -> str:
        names = ", ".join(ref.removeprefix(BRANCHES) for ref in self.refs)
        return visible(f"push {names} to {self.repository}")

    def identity(self) -> object:
        return self.kind, self.repository, tuple(self.refs)

    def _updates(self) -> list[RefUpdate]:
        return [RefUpdate(*each) for each in self.updates]

    def _line(self, update: RefUpdate) -> str:
        name = f"{update.name} (default)" if update.ref == self.default_branch else update.name
        if update.action == "delete":
            return f"{name}, now at {update.old[:7]}"
        sent = counted(update.total, "commit")
        parts = [name, sent if update.total else f"at {update.new[:7]}"]
        return ", ".join(
            [*parts, f"over {update.old[:7]}"] if update.action == "rewrite" else parts
        )
