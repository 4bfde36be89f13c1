"""The filter that `enclave log` and the Activity tab share."""

from collections.abc import Iterable

from enclave_tui.protocol.log import Entry
from enclave_tui.protocol.log_reading import parse

_FIELDS = ("event", "kind", "by", "run")


def kind_name(kind: str) -> str:
    """Returns the name under which people see a kind of request."""
    return "host" if kind == "unboxexec" else kind


class Filter:
    """Matches entries that hold every word. `by:user` tests one field, and `!word` excludes."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        # Whether it is wanted, the field if any, and the word.
        self._terms: list[tuple[bool, str, str]] = []
        for term in text.lower().split():
            word = term.removeprefix("!")
            field, colon, value = word.partition(":")
            if colon and field in _FIELDS:
                self._terms += [(word == term, field, value)] if value else []
            elif word:
                self._terms.append((word == term, "", word))
        # Words that are spelled the same in the file, so can rule a line out before it is parsed.
        self._needles = [
            word.encode()
            for wanted, _, word in self._terms
            if wanted and word.isascii() and not {'"', "\\"} & set(word) and word not in "host"
        ]

    def select(self, lines: Iterable[bytes]) -> list[bytes]:
        for needle in self._needles:
            lines = [line for line in lines if needle in line.lower()]
        return [line for line in lines if not self._terms or self.matches(parse(line))]

    def matches(self, entry: Entry) -> bool:
        kind = kind_name(entry.kind)
        text = " ".join((*entry[1:-1], kind)).lower()
        for wanted, field, word in self._terms:
            if field == "kind":
                found = kind.startswith(word) or entry.kind.startswith(word)
            else:
                found = getattr(entry, field).startswith(word) if field else word in text
            if found != wanted:
                return False
        return True
