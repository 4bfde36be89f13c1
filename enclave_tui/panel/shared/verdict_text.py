"""Draws a verdict, for the Ask box and the command tester."""

from collections.abc import Iterator, Mapping, Sequence

from textual.content import Content

from enclave_tui.base.text import visible

_MAX_PARTS = 6
_LOOKS = {
    "allow": ("✓", "$text-success"),
    "deny": ("✗", "$text-error"),
    "ask": ("?", "$text-warning"),
    "unknown": ("?", "$text-warning"),
}


def verdict_line(verdict: str, reason: str) -> Content:
    mark, colour = _LOOKS[verdict]
    badge = f" {mark} {verdict.upper()} ", f"bold reverse {colour}"
    return Content.assemble(badge, " ", visible(reason[:1000]))


def part_lines(parts: Sequence[Mapping[str, str]]) -> Iterator[Content]:
    """Yield the guard's ruling on each command of a line, if it has several."""
    for part in parts[:_MAX_PARTS] if len(parts) > 1 else ():
        mark, colour = _LOOKS[part["verdict"]]
        yield Content.assemble(
            (f"  {mark} {part['verdict']:6}", colour),
            visible(part["text"][:80]),
            (f"  {visible(part['reason'][:200])}", "$text-muted"),
        )
    if (rest := len(parts) - _MAX_PARTS) > 0:
        yield Content.styled(f"  … {rest:,} more; enclave why run lists them all", "$text-muted")
