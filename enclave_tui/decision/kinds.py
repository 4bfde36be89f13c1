"""The kinds of request. docs/reference/requests.md is generated from their fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from enclave_tui.base.paths import same_path
from enclave_tui.base.text import (
    command_line,
    command_summary,
    quoted,
    short_path,
    shortened,
    visible,
)
from enclave_tui.decision.credential import CredentialUse
from enclave_tui.decision.family import CommandFamilies
from enclave_tui.decision.forcing import forcing_argument
from enclave_tui.decision.held_file import HeldFile
from enclave_tui.decision.port import Port
from enclave_tui.decision.push import Push
from enclave_tui.decision.signature import Signature
from enclave_tui.decision.subject import Choice, Detail, Subject, Tone
from enclave_tui.process.loopback import LOCALHOST
from enclave_tui.settings.domains import DomainEntry

# Each press of `w` drops a word from the end, and nobody presses it more often than this.
_MAX_PREFIX = 8
# With less room, as on a card, a long part's first words point to it in the line above.
_WHOLE_PARTS_FROM_ROWS, _SHORT_PART = 100, 16
_SOURCES = {
    "claude": "Claude Code's hook",
    "codex": "Codex's hook",
    "copilot": "Copilot's hook",
    "gemini": "Gemini CLI's hook",
    "opencode": "OpenCode's plugin",
}
_VERDICTS: dict[str, tuple[str, Tone]] = {"allow": ("ok", "good"), "deny": ("denied", "bad")}


@dataclass(frozen=True)
class HostCommand(Subject):
    """A command to run outside the sandbox, with every name already resolved."""

    kind, heading, must_be_logged = "unboxexec", "RUN ON HOST", True
    context = ("workspace_code",)

    argv: list[str]
    # The real path of the program, and of the folder that it starts in.
    program: str
    dir: str
    env: dict[str, str]
    timeout: float = 60
    # A hash of the program when the sandbox could change it, and otherwise empty.
    digest: str = ""
    # How it would run other code that the sandbox can change, if it would.
    workspace_code: str = ""

    def summary(self) -> str:
        return command_summary(self.argv)

    def card(self, spare_rows: int) -> list[Detail]:
        rows = [
            Detail("run", self.argv, "words", "subject"),
            Detail("program", self.program, "path"),
            Detail("in", self.dir, "path"),
        ]
        if caution := self._caution():
            rows.append(Detail("caution", caution, "remark", "warning"))
        if self.env:
            rows.append(Detail("env", self._assignments(), "words", "warning"))
        if self.timeout != HostCommand.timeout:
            rows.append(Detail("timeout", f"{self.timeout:g} s", "name"))
        return rows

    def listing(self) -> list[str]:
        places = [f"program  {quoted(self.program)}", f"folder   {quoted(self.dir)}"]
        variables = [f"sets     {quoted(name)}={quoted(text)}" for name, text in self.env.items()]
        caution = [f"caution  {visible(self._caution())}"] if self._caution() else []
        return [command_line(self.argv), *places, *variables, *caution]

    def _caution(self) -> str:
        return self.workspace_code or (self.digest and "The sandbox can change this program.")

    def logged(self) -> dict[str, Any]:
        # The values of variables are often keys.
        return super().logged() | {"env": list(self.env)}

    def widest_prefix(self) -> int:
        return 0 if self.workspace_code else min(len(self.argv), _MAX_PREFIX)

    def widened(self, prefix: int) -> tuple[Self, bool]:
        return replace(self, argv=self.argv[:prefix]), True

    def grant_summary(self, *, prefix: bool) -> str:
        return _in_folder(command_line([*self._assignments(), *self.argv]), self.dir, prefix)

    def covers(self, command: "HostCommand", *, prefix: bool) -> bool:
        """Say whether a grant of this command allows another."""
        argv = command.argv[: len(self.argv)] if prefix else command.argv
        alike = replace(
            command, argv=argv, timeout=self.timeout, program=self.program, dir=self.dir
        )
        places = same_path(self.program, command.program) and same_path(self.dir, command.dir)
        if self != replace(alike, workspace_code=self.workspace_code) or not places:
            return False
        return not (
            prefix and (command.workspace_code or forcing_argument(command.argv, len(argv)))
        )

    def _assignments(self) -> list[str]:
        return [f"{name}={value}" for name, value in self.env.items()]


@dataclass(frozen=True)
class CommandLine(Subject):
    """A line that an agent wants to run, and that review has not settled."""

    kind, heading, context = "command", "RUN COMMAND", ("source", "parts", "families")

    line: str
    dir: str
    # "exec", or the agent whose hook asks.
    source: str = ""
    # Its words, when the line is one plain command.
    argv: list[str] | None = None
    # The text, verdict and reason of each command in the line.
    parts: Sequence[Sequence[str]] = ()
    # The families whose grant would allow it.
    families: Sequence[str] = ()

    def summary(self) -> str:
        return visible(shortened(self.line, 200))

    def card(self, spare_rows: int) -> list[Detail]:
        rows = [
            Detail("run", self.argv or self.line, "words" if self.argv else "line", "subject"),
            Detail("in", self.dir, "path"),
        ]
        if source := _SOURCES.get(self.source):
            rows.append(Detail("via", source, "remark"))
        # A lone part would only repeat the line and the reason.
        shown = parts = self.parts if len(self.parts) > 1 else []
        # The row that would count the rest may as well show the last one.
        if len(parts) > spare_rows + 1:
            shown = sorted(parts, key=lambda part: part[1] == "allow")[:spare_rows]
        for text, verdict, reason in shown:
            # The verdict stands among the labels, where the line's own text can't forge one.
            label, tone = _VERDICTS.get(verdict, ("asks", "warning"))
            is_long = len(text) > _SHORT_PART and len(words := text.split(maxsplit=2)) > 2
            if is_long and spare_rows < _WHOLE_PARTS_FROM_ROWS:
                text = f"{words[0]} {words[1]} …"
            explained = text if verdict == "allow" else f"{text[:500]} ({reason})"
            rows.append(Detail(label, explained, "remark", tone))
        if rest := len(parts) - len(shown):
            count = f"{rest:,} more" if shown else f"{rest:,}"
            rows.append(Detail("parts", f"{count} in the full view", "remark", "muted"))
        return rows

    def listing(self) -> list[str]:
        family = [f"family   {each.summary()}"] if (each := self.family()) else []
        return [visible(self.line), f"folder   {quoted(self.dir)}", *family]

    def family(self) -> Subject | None:
        return CommandFamilies(list(self.families)) if self.families else None

    def widest_prefix(self) -> int:
        return min(len(self.argv or ()), _MAX_PREFIX)

    def widened(self, prefix: int) -> tuple[Self, bool]:
        return replace(self, argv=self.argv and self.argv[:prefix]), bool(self.argv)

    def grant_summary(self, *, prefix: bool) -> str:
        words = command_line(self.argv) if self.argv else visible(self.line)
        return _in_folder(words, self.dir, prefix)


def _in_folder(words: str, folder: str, prefix: bool) -> str:
    return f"{words}{' …' if prefix else ''}  in {short_path(folder)}"


@dataclass(frozen=True)
class PathAccess(Subject):
    """A file or folder to open to a sandbox."""

    # A mount can't be taken back, so it lasts for the run without a grant.
    choices: ClassVar[Mapping[Choice, str]] = {"run": "this run", "always": "always"}
    remembered = ("always",)

    path: str
    danger: str = ""

    def summary(self) -> str:
        return f"{self.kind} {short_path(self.path)}"

    def card(self, spare_rows: int) -> list[Detail]:
        danger = [Detail("danger", self.danger, "remark", "danger")] if self.danger else []
        return [Detail(self.kind, self.path, "path", "subject"), *danger]

    def warning(self) -> str:
        return self.danger

    def identity(self) -> object:
        return self.kind, self.path


@dataclass(frozen=True)
class Write(PathAccess):
    """A file or folder to make writable."""

    kind, heading = "write", "ALLOW WRITING"
    irrevocable = "A live sandbox keeps what it can write. End the run instead."

    def effect(self) -> str:
        return f"writing to {short_path(self.path)}"


@dataclass(frozen=True)
class Read(PathAccess):
    """A hidden file or folder to show."""

    kind, heading = "read", "ALLOW READING"
    irrevocable = "A live sandbox keeps what it can read. End the run instead."

    # The path that was asked for, when that leads here through a link.
    via: str = ""

    def card(self, spare_rows: int) -> list[Detail]:
        return [*super().card(spare_rows), *([Detail("via", self.via, "path")] if self.via else [])]

    def effect(self) -> str:
        return f"reading {short_path(self.path)}"

    def identity(self) -> object:
        return self.kind, self.path, self.via


@dataclass(frozen=True)
class Connection(Subject):
    """A host to reach through the proxy."""

    kind, heading, context = "network", "CONNECT", ("wildcard",)

    host: str
    # None stands for 80 and 443.
    port: int | None
    # The whole domain, to which an answer may be widened.
    wildcard: str = ""

    @property
    def entry(self) -> DomainEntry:
        return DomainEntry(self.host, self.port)

    def summary(self) -> str:
        return str(self.entry)

    def card(self, spare_rows: int) -> list[Detail]:
        port = Detail("port", str(self.port or "80 and 443"), "name")
        return [Detail("host", self.host, "name", "subject"), port]

    def widest_prefix(self) -> int:
        return 1 if self.wildcard else 0

    def widened(self, prefix: int) -> tuple[Self, bool]:
        return replace(self, host=self.wildcard or self.host), False

    def grant_summary(self, *, prefix: bool) -> str:
        return visible(f"connect {self.entry}")


@dataclass(frozen=True)
class Page(Subject):
    """A link to open in the user's browser. It carries data out, so it is never remembered."""

    kind, heading, remembered = "open", "OPEN IN BROWSER", ()
    choices: ClassVar[Mapping[Choice, str]] = {"once": "open once"}

    url: str
    # The sandbox's port that the page leads back to.
    port: int | None

    def summary(self) -> str:
        return f"open {self.url.partition('?')[0][:200]}"

    def card(self, spare_rows: int) -> list[Detail]:
        from urllib.parse import urlsplit

        try:
            site = urlsplit(self.url).hostname or ""
        except ValueError:
            site = ""
        rows = [Detail("site", [site], "words", "subject"), Detail("page", self.url, "name")]
        if self.port:
            span = "run" if site in LOCALHOST else "login"
            rows.append(Detail("reply", f"publishes port {self.port} for the {span}", "remark"))
        return rows

    def listing(self) -> list[str]:
        return [self.summary(), f"address  {visible(self.url)}"]


KINDS: dict[str, type[Subject]] = {
    each.kind: each
    for each in (
        HostCommand,
        CommandLine,
        CommandFamilies,
        Write,
        Read,
        Connection,
        CredentialUse,
        Push,
        Signature,
        Port,
        Page,
        HeldFile,
    )
}


def subject_from(kind: str, details: Mapping[str, Any]) -> Subject:
    """Convert JSON to a subject. Raises KeyError or TypeError if it isn't one."""
    return KINDS[kind](**details)
