import random

import pytest

from enclave_tui.terminal.escape_filter import MAX_SEQUENCE_BYTES, EscapeFilter


def sifted(data, read_size):
    escape_filter = EscapeFilter()
    reads = (data[at : at + read_size] for at in range(0, len(data), read_size))
    return b"".join(part for read in reads for pair in escape_filter.split(read) for part in pair)


@pytest.mark.parametrize("read_size", [1, 3, 4096])
@pytest.mark.parametrize(
    ("output", "passed"),
    [
        *(
            (same, same)
            for same in (
                b"\x1b[1;38:5:9m\x1b[K\r",
                b"\x1b[?2026h\x1b[6 q\x1b7\x1b(0",
                b"\x1b]0;t\a",
            )
        ),
        (b"\x1b]11;?\x1b\\", b"\x1b]11;?\x1b\\\x1b\\"),
        (b"\x1bP+q544e\x18", b"\x1bP+q544e\x1b\\\x18"),
        (b"\x1b[1\n2H", b"\n\x1b[12H"),
        (b"\x1b]8;;http://a\alink\x1b]\x008;;\a", b"link"),
        (b"\x1b]52;c;c2VjcmV0\a\x1b]4;1;#fff\a", b""),
        (b"\x1b_Ga=T,t=f;L2V0Yw==\x1b[m\x1bP1000p\x1b[m", b"\x1b[m\x1b[m"),
        (b"\x1b\x9b65535b", b"\x9b65535b"),
        (b"\x1b[12\x1b\x1b[m", b"\x1b[m"),
        (b"\x1b]0;" + b"t" * 3 * MAX_SEQUENCE_BYTES + b"\a", b""),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_what_passes_is_the_same_however_it_is_read(output, passed, read_size):
    assert sifted(b"<" + output + b">", read_size) == b"<" + passed + b">"


@pytest.mark.parametrize("start", [b"\x1b]0;", b"\x1b]52;c;", b"\x1bP+q", b"\x1b_G", b"\x1b["])
def test_an_endless_sequence_is_neither_passed_nor_kept(start):
    escape_filter = EscapeFilter()
    for read in start, *[b"1" * 4096] * 100:
        assert not any(map(any, escape_filter.split(read)))
        assert len(escape_filter.unfinished) <= MAX_SEQUENCE_BYTES


def test_random_output_passes_the_same_whole_and_split():
    chance = random.Random(1)
    pieces = [b"\x1b"] * 8 + [bytes([byte]) for byte in b"[[]]P_\\(B018;?$qKbm \a\r\n\x18\x9b\x7f"]
    for _ in range(500):
        output = b"".join(chance.choices(pieces, k=80))
        assert sifted(output, chance.randint(1, 7)) == sifted(output, 4096)
