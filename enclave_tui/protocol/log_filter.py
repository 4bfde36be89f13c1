"""The filter that `enclave log` and the Activity tab share."""

import json
import re
from collections.abc import Iterable, Sequence

from enclave_tui.protocol.log import FORMAT, Entry
from enclave_tui.protocol.log_reading import parse

_FIELDS = ("event", "kind", "by", "run")
# An entry's texts, in the order of its line.
_TEXTS = Entry._fields[1:-1]
_KIND = _TEXTS.index("kind")


def _line_pattern(text: str) -> re.Pattern[str]:
    """Matches a line as we write it, which is several times as quick as parsing it."""
    texts = "".join(f', "{name}": "({text})"' for name in _TEXTS)
    return re.compile(rf'\{{"format": [1-{FORMAT}], "time": [\d.]+{texts}, "data": .*\}}$')


_PLAIN_LINE = _line_pattern('[^"]*')
_ESCAPED_LINE = _line_pattern(r'[^"\\]*+(?:\\.[^"\\]*+)*')


def kind_name(kind: str) -> str:
    """Returns the name under which people see a kind of request."""
    return "host" if kind == "unboxexec" else kind


def _texts(line: bytes) -> Sequence[str]:
    try:
        text = line.decode()
        if "\\" not in text and (found := _PLAIN_LINE.match(text)):
            return found.groups()
        if found := _ESCAPED_LINE.match(text):
            return [json.loads(f'"{each}"') if "\\" in each else each for each in found.groups()]
    except ValueError:
        pass  # Parsing says what is wrong with it.
    return parse(line)[1:-1]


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
        return [line for line in lines if not self._terms or self._holds(_texts(line))]

    def matches(self, entry: Entry) -> bool:
        return self._holds(entry[1:-1])

    def _holds(self, texts: Sequence[str]) -> bool:
        kind = texts[_KIND]
        for wanted, field, word in self._terms:
            if not field:
                found = word in " ".join(texts).lower() or word in kind_name(kind)
            elif field == "kind":
                found = kind_name(kind).startswith(word) or kind.startswith(word)
            else:
                found = texts[_TEXTS.index(field)].startswith(word)
            if found != wanted:
                return False
        return True
