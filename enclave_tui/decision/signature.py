"""The request to sign a commit with a key that stays on the host."""

from dataclasses import dataclass

from enclave_tui.base.text import shortened, visible
from enclave_tui.decision.subject import Detail, Subject


@dataclass(frozen=True)
class Signature(Subject):
    """One commit to sign. Its grant covers every commit with that key."""

    kind, heading, context = "sign", "SIGN COMMIT", ("title", "author", "committer", "tree")

    # As the user's git settings name it.
    key: str
    title: str = ""
    author: str = ""
    committer: str = ""
    tree: str = ""

    def summary(self) -> str:
        return visible(f"sign the commit {shortened(self.title, 100)}")

    def card(self, spare_rows: int) -> list[Detail]:
        rows = [Detail("commit", self.title, "line", "subject"), Detail("by", self.author, "line")]
        if self.committer != self.author:
            rows.append(Detail("as", self.committer, "line"))
        return [*rows, Detail("key", self.key, "remark"), Detail("tree", self.tree[:12], "remark")]

    def listing(self) -> list[str]:
        rows = self.card(0)[1:]
        return [self.summary(), *(visible(f"{row.label:8} {row.value}") for row in rows)]

    def grant_summary(self, *, prefix: bool) -> str:
        return visible(f"sign commits with {shortened(self.key, 100)}")

    def identity(self) -> object:
        return self.kind, self.key
