"""What untrusted text can and can't do to a card."""

import shlex
import time
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclave_tui.decision.kinds import HostCommand
from enclave_tui.decision.request import Request
from enclave_tui.panel.run import card
from enclave_tui.panel.shared.request_text import CONTINUED, LABEL_WIDTH, wrapped
from enclave_tui.protocol.control_client import Asked
from enclave_tui.protocol.directory import RunInfo

TRICKY = st.sampled_from([*" \n\r\t\x1b\x9b'\\$[]/│↳␣日\u0301\u200b\u202e\u05d0\udc80😀a", "  "])
WORDS = st.lists(
    st.lists(TRICKY | st.characters(), max_size=60).map("".join), min_size=1, max_size=8
)


def asked(argv, backend="bubblewrap", **details):
    command = replace(HostCommand(argv, "/usr/bin/tool", "/srv/shop", {}), **details)
    run = RunInfo("r", 1, ["claude"], "/srv/shop", "isolated", backend, "open", 0)
    request = Request("r-1", "r", command, "no rule", time.time())
    return Asked(run, request)


def body(argv, width=36, height=10, **details):
    return card.body(card.fields(asked(argv, **details), "/srv/shop"), width, height)


def lines(*arguments, **options):
    return [line.plain for line in body(*arguments, **options).lines]


@given(WORDS, WORDS, st.integers(20, 60), st.integers(6, 14))
def test_untrusted_text_stays_in_its_column_and_hides_no_field(argv, values, width, height):
    env = {f"V{number}": value for number, value in enumerate(values)}
    made = body(argv, width, height, env=env, dir=f"/{values[0]}", program=f"/{argv[0]}")
    rows = made.lines[:-1] if made.cut else made.lines
    labels = [row.plain[:LABEL_WIDTH].strip() for row in rows]
    assert [x for x in labels if x not in ("", CONTINUED)] == ["run", "program", "in", "env", "why"]
    assert len(made.lines) <= height and all(row.cell_length <= width for row in rows)
    for character in "".join(row.plain for row in rows):
        assert character.isprintable() and not unicodedata.combining(character)
        assert unicodedata.bidirectional(character) not in ("R", "AL")


@given(st.lists(st.text("ab '\"\\$;日", max_size=50), min_size=1, max_size=8), st.integers(8, 40))
def test_the_rows_read_back_as_the_same_words(argv, width):
    text = "".join(("" if row.continued else " ") + row.text for row in wrapped(argv, width))
    assert shlex.split(text) == argv


@pytest.mark.parametrize("backend", ["host", "bubblewrap"])
def test_a_host_run_is_marked_on_its_cards(backend):
    heading = card.heading(asked(["true"], backend), 36)
    assert any("NO SANDBOX" in line.plain for line in heading) == (backend == "host")


def test_a_word_that_wraps_differs_from_two_words():
    path = "/tmp/" + "x" * 23
    assert lines([path + "/"])[1].split() == [CONTINUED, "/"]
    assert lines([path, "/"])[1].split() == ["/"]


def test_spaces_cannot_push_text_out_of_sight_unseen():
    assert "␣" * 20 in lines(["echo", " " * 40 + "; rm"])[1]


def test_the_marks_of_the_card_are_spelled_out_in_a_request():
    assert lines(["↳␣"])[0] == "run     $'\\u21b3\\u2423'"


@pytest.mark.parametrize("argv", [["x" * 2**20], ["\x1b" * 2**20], ["日" * 2**18], [""] * 100_000])
def test_a_cut_card_says_how_much_is_missing(argv):
    made, size = body(argv), sum(map(len, argv)) + len(argv)
    missing = int(made.lines[-1].plain.split()[0].replace(",", ""))
    assert made.cut and size - 200 < missing < size


def test_a_card_that_just_fits_is_not_cut():
    assert not body(["x" * 28] * 7).cut
    assert body(["x" * 28] * 8).cut
