"""What a profile evaluates to: rules, their filters, and findings about them."""

from __future__ import annotations

from enclave_tui.base.fast_imports import NamedTuple

PATH_KINDS = ("literal", "subpath", "prefix", "regex")
# Stands for the operations of rules that we can't see, such as those in Apple's system.sb.
ANY_OPERATION = "*"


class Place(NamedTuple):
    """A position in the profile, counted from 1.

    Whatever comes from an imported file stands at the import, and `origin` says where it is.
    """

    line: int
    column: int
    origin: str = ""

    def __str__(self) -> str:
        line = f"line {self.line}"
        return f"{self.origin}, imported on {line}" if self.origin else line


class Finding(NamedTuple):
    line: int
    column: int
    severity: str  # "error" or "warning"
    code: str
    message: str


def finding(place: Place, severity: str, code: str, message: str) -> Finding:
    if place.origin:
        message = f"{place.origin}: {message}"
    return Finding(place.line, place.column, severity, code, message)


class ProfileError(Exception):
    """A profile that can't be read, evaluated or enforced."""

    def __init__(self, message: str, place: Place, code: str = "invalid") -> None:
        self.place = place
        self.finding = finding(place, "error", code, message)
        self.line, self.column, _, self.code, self.message = self.finding
        super().__init__(f"line {self.line}, column {self.column}: {self.message}")


class Filter(NamedTuple):
    """A condition on the target of an operation.

    `kind` is one of PATH_KINDS, which compare `text` with the path, or with the name that `subject`
    says; "word" or "address", likewise; "all", "any" or "not", over `parts`; or "opaque", which we
    can't decide and which `text` describes.
    """

    kind: str
    place: Place
    text: str = ""
    subject: str = "path"
    parts: tuple[Filter, ...] = ()
    size: int = 1
    depth: int = 1

    @property
    def is_path(self) -> bool:
        return self.subject == "path" and self.kind in PATH_KINDS

    @property
    def alternatives(self) -> tuple[Filter, ...]:
        return self.parts if self.kind == "any" else (self,)

    def leaves(self) -> list[Filter]:
        if self.kind not in ("all", "any", "not"):
            return [self]
        return [leaf for part in self.parts for leaf in part.leaves()]

    def describe(self) -> str:
        if self.kind == "opaque":
            return self.text
        if self.kind in ("all", "any", "not"):
            shown = [part.describe() for part in self.parts[:3]]
            more = " …" if len(self.parts) > 3 else ""
            return f"(require-{self.kind} {' '.join(shown)[:300]}{more})"
        if self.kind == "word":
            return f"({self.subject} {self.text})"
        if self.kind == "address":
            protocol, _, address = self.text.partition(" ")
            target = f'{protocol} "{address}"' if address else "unix-socket"
            return f"({self.subject} {target})"
        if self.subject == "path":
            return f'({self.kind} "{self.text}")'
        suffix = "" if self.kind == "literal" else f"-{self.kind}"
        return f'({self.subject}{suffix} "{self.text}")'


def combine(kind: str, parts: list[Filter], place: Place) -> Filter:
    """Join filters with "all", "any" or "not", leaving out needless nesting."""
    if kind != "not":
        parts = [inner for part in parts for inner in (part.parts if part.kind == kind else [part])]
        if len(parts) == 1:
            return parts[0]
    size = 1 + sum(part.size for part in parts)
    depth = 1 + max((part.depth for part in parts), default=0)
    return Filter(kind, place, parts=tuple(parts), size=size, depth=depth)


class Rule(NamedTuple):
    allow: bool
    operations: tuple[str, ...]
    filter: Filter | None
    place: Place
    modifiers: tuple[str, ...] = ()

    @property
    def line(self) -> int:
        return self.place.line

    @property
    def action(self) -> str:
        return "allow" if self.allow else "deny"


class Profile(NamedTuple):
    """The rules in the order written, what evaluation noticed, and the files it imported."""

    rules: tuple[Rule, ...]
    findings: tuple[Finding, ...] = ()
    imports: tuple[str, ...] = ()
