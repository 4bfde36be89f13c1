"""The filter's quick reading of a line gives what parsing it would."""

from hypothesis import example, given
from hypothesis import strategies as st

from enclave_tui.base.json_text import json_text
from enclave_tui.protocol import log_filter
from enclave_tui.protocol.log import FORMAT, Entry
from enclave_tui.protocol.log_filter import Filter
from enclave_tui.protocol.log_reading import parse

TEXT = st.text('aé"\\, :\n😀', max_size=6)


def line_of(summary, detail):
    entry = Entry(1e9, "be0c11", "allowed", summary, detail, "unboxexec", "rule", {"dir": "zzz"})
    return json_text({"format": FORMAT, **entry._asdict()}).encode()


@given(TEXT, TEXT, TEXT)
@example("a", "", "summary")
@example("a", "", "zzz")
@example("a", "", "kind:host !by:user")
def test_it_agrees_with_parsing(summary, detail, words):
    line, wanted = line_of(summary, detail), Filter(words)
    for each in (line, line[:-9]):
        assert bool(wanted.select([each])) == wanted.matches(parse(each))


def test_a_line_of_ours_is_not_parsed(monkeypatch):
    monkeypatch.delattr(log_filter, "parse")
    assert Filter("É").select([line_of("café", '"')])
