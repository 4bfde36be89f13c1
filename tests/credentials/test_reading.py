"""The parts that need no socket: the root's certificate, echoes and GraphQL."""

import gzip
import json
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from hypothesis import given
from hypothesis import strategies as st

from enclave_tui.credentials.anchor import FILE_NAME, Anchor
from enclave_tui.credentials.echoes import Echoes, FrameScrubber, Inflater, Scrubber
from enclave_tui.credentials.graphql import change_in
from enclave_tui.credentials.root_certificate import new_root

SECRET, MASK = b"ababcababd", b"XXXXXXXXXX"
TEXTS = st.lists(st.sampled_from([SECRET, SECRET[:4], SECRET[:9], b"a", b"\n"])).map(b"".join)


def echoes():
    made = Echoes()
    made.add(SECRET, MASK)
    return made


def cut(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def test_the_root_is_an_authority_with_a_key_of_its_own():
    anchor = Anchor(*new_root())
    root = x509.load_pem_x509_certificate(anchor.pem)
    assert root.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    root.verify_directly_issued_by(root)
    key = load_pem_private_key(anchor.key_pem, None)
    assert key.public_key() == root.public_key() and anchor.key_pem != new_root()[1]
    hashed = subprocess.check_output(["openssl", "x509", "-noout", "-hash"], input=anchor.pem)
    assert f"{hashed.decode().strip()}.0" == FILE_NAME


@given(TEXTS, st.integers(1, 30))
def test_a_stream_is_scrubbed_however_it_is_cut(text, size):
    scrubber = Scrubber(echoes())
    passed = b"".join(map(scrubber.feed, cut(text + b"\n", size)))
    assert passed == text.replace(SECRET, MASK) + b"\n"


@given(TEXTS, st.integers(1, 125), st.integers(1, 30))
def test_a_message_is_scrubbed_across_frames_and_reads(text, frame_size, read_size):
    parts = cut(text, frame_size)
    frames = [bytes([0, len(part)]) + part + b"\x89\1p" for part in parts]
    stream = b"".join([b"\1\0", *frames, b"\x80\0"])
    passed = b"".join(map(FrameScrubber(echoes()).feed, cut(stream, read_size)))
    kinds, message = [], b""
    while passed:
        kinds.append(passed[0])
        message += b"" if passed[0] == 0x89 else passed[2 : 2 + passed[1]]
        passed = passed[2 + passed[1] :]
    assert message == text.replace(SECRET, MASK)
    assert (kinds[0], kinds[-1], kinds.count(0x89)) == (1, 0x80, len(parts))


@pytest.mark.parametrize("head", [b"\x82\x7e\1\0", b"\x82\x7f" + (70000).to_bytes(8)])
def test_a_long_frame_passes_as_it_is(head):
    frame = head + bytes(int.from_bytes(head[2:]))
    assert FrameScrubber(echoes()).feed(frame) == frame


def test_a_small_body_that_inflates_hugely_comes_in_pieces():
    sizes = [len(piece) for piece in Inflater().feed(gzip.compress(bytes(20 << 20), 1))]
    assert sum(sizes) == 20 << 20 and max(sizes) <= 1 << 18


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("{ a }", ""),
        ('query mutation($a: In = {b: "}"}) { mutation(c: """ " } mutation { """) { d } }', ""),
        ("# mutation { a }\nquery { ...F } fragment F on Q { a }", ""),
        ("mutation M($a: ID!) { x: b(c: {d: $a}) @skip(if: false) { e } a }", "mutation a, b"),
        ("query { a } mutation { b }", "mutation b"),
        ("#\rmutation { b }", "mutation b"),
        ('{ a(b: "\\\\") } mutation { c }', "mutation c"),
        *((text, "an operation") for text in ("mutation { ...F }", "subscription { a }", "{", "")),
        ("mutation { }", "an operation"),
    ],
)
def test_graphql(text, change):
    found = change_in(json.dumps({"query": text, "variables": {}}).encode())
    assert found.startswith(change) and bool(found) == bool(change)


@pytest.mark.parametrize(
    "body",
    [
        b'{"query": "mutation { a }", "query": "{ a }"}',
        b'{"query": "{ a }", "extensions": {"persistedQuery": {}}}',
        b'[{"query": "{ a }"}, {"query": "mutation { a }"}]',
        b"[" * 100_000,
        b"\xff",
    ],
    ids=range(5),
)
def test_a_body_that_could_be_a_mutation_is_one(body):
    assert change_in(body)
