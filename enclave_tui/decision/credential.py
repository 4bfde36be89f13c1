"""The request to use a credential that stays on the host."""

from dataclasses import dataclass

from enclave_tui.base.text import shortened, visible
from enclave_tui.decision.subject import Detail, Subject

# A login serves the many requests of one command, so "once" lasts this long.
ONCE_SECONDS = 60


@dataclass(frozen=True)
class CredentialUse(Subject):
    """A login to use for reading from part of a host, or one write to make with a credential."""

    kind, heading, context = "credential", "USE CREDENTIAL", ("source",)

    # "credentials.NAME", or the tool whose login it is.
    name: str
    # With its port, unless that is 443.
    host: str
    # The write's path and query, or the part of the host that the login is for.
    path: str
    # This is empty for a login.
    method: str = ""
    # What a GraphQL request would do.
    operation: str = ""
    # Where the host keeps the secret.
    source: str = ""

    def summary(self) -> str:
        place = shortened(f"{self.host}{self.path} {self.operation}".strip(), 150)
        if self.method:
            return visible(f"{shortened(self.method, 30)} {place} with {self.name}")
        return visible(f"{self.name}'s login for {place}")

    def card(self, spare_rows: int) -> list[Detail]:
        using = Detail("with", ", from ".join(filter(None, (self.name, self.source))), "remark")
        if not self.method:
            effect = f"reading, with the secret kept outside; once lasts {ONCE_SECONDS} s"
            place = Detail("log in", self.host + self.path, "name", "subject")
            return [place, using, Detail("allows", effect, "remark", "muted")]
        rows = [Detail("send", f"{self.method} {self.path}", "line", "subject")]
        if self.operation:
            rows.append(Detail("does", self.operation, "line", "warning"))
        return [*rows, Detail("host", self.host, "name"), using]

    def listing(self) -> list[str]:
        whole = f"{self.host}{self.path} {self.operation}".strip()
        return [self.summary(), f"address  {visible(whole)}"]

    def identity(self) -> object:
        return self.kind, self.name, self.host, self.path, self.method, self.operation
