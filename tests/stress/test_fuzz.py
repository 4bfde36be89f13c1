"""Damaged input for the Seatbelt reader, the wire format and the emulator."""

import asyncio
import json
import random
import socket
from contextlib import suppress

from rich.cells import cell_len

from enclave_tui.base.errors import EnclaveError
from enclave_tui.protocol import wire
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.lint import lint
from enclave_tui.sbpl.model import ProfileError
from enclave_tui.sbpl.summary import Summary
from enclave_tui.sbpl.translate import translate
from enclave_tui.terminal.emulator import Emulator

PROFILE = rb"""(version 1) (allow default) (deny file-write*) ; a comment
(define (under name) (subpath (string-append (param "HOME") "/" name)))
(allow file-write* (under "src") (require-all (regex #"^/tmp/[a-z]+$") (vnode-type REGULAR-FILE)))
(let ((keys (under ".ssh"))) (if (param "HOME") (deny file-read* (with message "x") keys)))
(for-each (lambda (name) (deny file-read* (literal name))) '("/a" "/b"))
(deny network-outbound (require-not (remote tcp "localhost:80")))
"""
# Every kind of sequence that moves, erases, scrolls, widens or switches.
SCREEN_PIECES = [
    *(f"\x1b[{n}{final}" for final in "@ABCDEFGHIJKLMPSTXZ`abdegmnrsu" for n in ("", 3, 99999)),
    *(f"\x1b[?{mode}{to}" for mode in (6, 7, 45, 47, 69, 1049, 2026, 2027) for to in "hl"),
    *("\x1b[2;5r", "\x1b[3;9s", "\x1b[4h", "\x1b#8", "\x1bM", "\x1bc", "\x1b7", "\x1b8", "\x1b(0"),
    *("\x1b]8;;http://a\a", "\x1b]0;", "\x1bP+q", "\x1b_G", "\x1b\\", "\r", "\n", "\t", "\b"),
    *("text", "漢字", "\u0301", "\ufe0f", "\u200d", "❤", "👩", "🇫🇷"),
]


def damaged(chance, sample, pieces):
    data = bytearray(sample)
    for _ in range(chance.randint(1, 6)):
        at, length = chance.randrange(len(data) + 1), chance.choice([0, 1, 1, 4, 40])
        source = chance.randrange(len(sample))
        choices = [b"", chance.choice(pieces), chance.randbytes(2), sample[source : source + 30]]
        data[at : at + length] = chance.choice(choices)
    return bytes(data)


async def test_a_damaged_request_is_refused_or_comes_out_whole():
    request = {"command": "git", "args": ["a"], "env": {"A": "1"}, "dir": "/", "timeout": 5}
    pieces = [b"null", b"[", b"{", b'"', b"\\u0000", b"\\ud800", b"1e999", b"NaN", b"-1", b"true"]
    chance, accepted = random.Random(1), 0

    async def parsed(data):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.setblocking(False)
            theirs.sendall(data)
            theirs.shutdown(socket.SHUT_WR)
            try:
                return wire.exec_request(await wire.read_object(ours))
            except EnclaveError:
                return None

    for _ in range(30):
        batch = (damaged(chance, json.dumps(request).encode(), pieces) for _ in range(100))
        for result in filter(None, await asyncio.gather(*map(parsed, batch))):
            accepted += 1
            texts = [*result.argv, result.dir, *result.env, *result.env.values()]
            assert all(isinstance(text, str) and "\0" not in text for text in texts)
            assert result.argv[0] and 0 < result.timeout <= wire.MAX_SECONDS
    assert 50 < accepted < 2000


def test_a_damaged_profile_gives_findings_or_verdicts_and_never_crashes():
    pieces = [b"(", b")", b'"', b'#"', b"'", b"\\", b"#|", b" 1e9 ", b" #t ", b"()", b"[", b"*"]
    chance, parameters, evaluated = random.Random(2), {"HOME": "/Users/ann"}, 0
    for _ in range(1500):
        text = damaged(chance, PROFILE, pieces).decode(errors="replace")
        findings = lint(text, parameters, final=True)
        try:
            profile = evaluate(text, parameters)
        except ProfileError:
            assert any(finding.severity == "error" for finding in findings), text
            continue
        evaluated += 1
        verdict = Decider(profile).decide("file-read-data", "/Users/ann/.ssh/key").verdict
        assert verdict in ("allow", "deny", "unknown")
        Summary(profile)
        with suppress(ProfileError):
            translate(profile)
    assert evaluated > 30


def test_random_output_leaves_a_screen_that_can_be_drawn_and_reset():
    chance = random.Random(3)
    for _ in range(40):
        columns, rows = chance.randint(2, 40), chance.randint(1, 12)
        emulator = Emulator(columns, rows, lambda _: None)
        for _ in range(8):
            pieces = (piece.encode() for piece in chance.choices(SCREEN_PIECES, k=150))
            list(emulator.feed(b"".join(pieces) + chance.randbytes(chance.choice([0, 2000]))))
            emulator.update()
            for row in emulator.display.rows.values():
                assert cell_len(row.text) <= columns and "\x1b" not in row.text
        list(emulator.feed(b"\x18\x1b\\\x1bcok"))
        emulator.update()
        assert emulator.display.rows[min(emulator.display.rows)].text.startswith("ok")
