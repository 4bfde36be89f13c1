"""The scanner on its own: colour, split reads, redrawing and floods."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclave_tui.blocked.scanner import BURST_LINES, LINES_PER_SECOND, Scanner
from enclave_tui.sandbox.refusal_report import MAX_REPORTS, RefusalReport, from_json, merged

TOUCH = b"touch: cannot touch '/srv/a b': Read-only file system"
SEEN = RefusalReport(("/srv/a b",), "EROFS", "write")
MIXED = (
    "\x1b[1;31mOSError\x1b[0m: [Errno 30] Read-only file system: \x1b[35m'/srv/é 終'\x1b[0m\r\n"
    "warning: An error occurred while redirecting file '/srv/fish'\r\nopen: Permission denied\r\n"
    "zsh:1: read-only file system: /srv/z z\r\nzsh:1: read-only file system: /srv/z z\r\n"
    "cat: gone: No such file or directory\r\nerror: unable to open x: Device or resource busy\r\n"
).encode()


def scan(*reads):
    scanner = Scanner(lambda: 0)
    return merged(report for data in reads for report in scanner.feed(data))


def test_colour_and_links_are_no_part_of_a_path():
    paths = {report.paths[0]: report.times for report in scan(MIXED)}
    assert paths == {"/srv/é 終": 1, "/srv/fish": 1, "/srv/z z": 2, "gone": 1, "x": 1}
    linked = b"cat: \x1b]8;;file:///other\x1b\\/srv/a\x1b]8;;\x07: Permission denied\n"
    assert scan(linked) == [RefusalReport(("/srv/a",), "EACCES")]


@given(st.lists(st.integers(0, len(MIXED))))
def test_it_does_not_matter_where_reads_end(cuts):
    edges = [0, *sorted(cuts), len(MIXED)]
    reads = [MIXED[start:end] for start, end in pairwise(edges)]
    assert sorted(scan(*reads)) == sorted(scan(MIXED))


def test_a_byte_at_a_time_after_much_other_output():
    reads = [b"ordinary output\n" * 9000, *(bytes([byte]) for byte in MIXED)]
    assert scan(b"binary\0\xff\n" + TOUCH + b"\n") == [SEEN]
    assert sorted(scan(*reads)) == sorted(scan(MIXED))


@pytest.mark.parametrize(
    ("line", "paths"),
    [
        ("java.io.FileNotFoundException: /srv/a (Read-only file system)", ("/srv/a",)),
        ("x.rb:1: Read-only file system @ rb_sysopen - /srv/a b (Errno::EROFS)", ("/srv/a b",)),
        ('Error: Read-only file system (os error 30) at path "/srv/.tmpAb"', ("/srv/.tmpAb",)),
        ('rsync: mkdir "/srv/a" failed: Read-only file system (30)', ("/srv/a",)),
        ("  ⎿  Error: bash: line 1: /srv/a: b: Read-only file system   │", ("/srv/a: b",)),
        ("dial unix /run/a.sock: connect: no such file or directory", ("/run/a.sock",)),
        ("[Error: EROFS: read-only file system, open '/srv/a'] {", ("/srv/a",)),
        ("EBUSY: resource busy or locked, rename 'a.tmp' -> 'a'", ("a.tmp", "a")),
        ("[Errno 30] Read-only file system: b'/srv/\\xc3\\xa9\\xff'", ("/srv/é\udcff",)),
        ("sh: 1: cannot create my file: Read-only file system", ("my file",)),
    ],
)
def test_other_spellings(line, paths):
    assert [report.paths for report in scan(line.encode() + b"\n")] == [paths]


@pytest.mark.parametrize(
    "frame",
    [
        b"\x1b[H" + TOUCH + b"\x1b[K\x1b[9;1Hworking",
        b"\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[G" + TOUCH + b"\r\nworking\r\n",
        TOUCH + b"\r",
        b"\x1b[5;1H" + TOUCH.replace(b": ", b":\x1b[1C") + b"\x1b[6;1H",
    ],
)
def test_a_redrawn_line_counts_once(frame):
    assert scan(*[frame] * 300, b"done") == [SEEN]


def test_a_line_that_stands_twice_on_a_redrawn_screen_counts_twice():
    assert scan(*[b"\x1b[H" + (TOUCH + b"\r\n") * 2] * 300) == [SEEN._replace(times=2)]


def test_real_repeats_all_count_even_after_a_clear():
    assert scan(b"\x1b[H\x1b[2J", *[TOUCH + b"\r\n"] * 300) == [SEEN._replace(times=300)]


def test_a_flood_is_counted_but_not_read_and_reading_resumes():
    now = [0.0]
    scanner = Scanner(lambda: now[0])
    assert scanner.feed((TOUCH + b"\n") * 100_000) == [
        SEEN._replace(times=BURST_LINES),
        RefusalReport((), "EROFS", "", 100_000 - BURST_LINES),
    ]
    now[0] += 2 / LINES_PER_SECOND
    assert scanner.feed(TOUCH + b"\n") == [SEEN]


def test_missing_files_crowd_out_no_refusal():
    missing = b"".join(b"cat: f%d: No such file or directory\n" % n for n in range(5000))
    seen = scan(missing, TOUCH + b"\n")
    assert SEEN in seen and all(report.paths for report in seen)


def test_a_batch_fits_a_control_message_and_loses_no_count():
    many = [RefusalReport((f"/{n}" + "\U0001f600" * 1000,), "EROFS") for n in range(5000)]
    batch = merged(many)
    assert len(batch) <= MAX_REPORTS + 1 and len(json.dumps(batch)) < 1 << 20
    assert sum(report.times for report in batch) == 5000


PIECES = [*"'\"`‘’\\: /\r\n\0$(", "\\u", "d800", "\\0", "\x1b[", "Permission denied", ", open "]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30), st.binary(max_size=9))
def test_any_output_gives_only_reports_that_the_run_accepts(pieces, noise):
    text = "".join(pieces).encode()
    for report in scan(noise + text + b"Permission denied" + text + b"\n"):
        assert from_json(json.loads(json.dumps(report))) == report


@pytest.mark.parametrize(
    "item",
    [
        *(None, [], "abcd", ["/a", "EROFS", "", 1], [["/a"], "E", "", 1], [["/a"], "EROFS", [], 1]),
        *([[path], "EROFS", "", 1] for path in (1, "", "/a\0", "/\ud800", "/" * 5000)),
        [["/a"], "EROFS", "", -1],
    ],
)
def test_a_malformed_report_is_ignored(item):
    assert from_json(item) is None
