"""Reads a push from git's own protocol, and writes its rejection. All of a push is untrusted."""

import asyncio
import hashlib
import re
import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import shortened, visible
from enclave_tui.checkpoints.git_commits import patched
from enclave_tui.checkpoints.git_index import varint
from enclave_tui.decision.push import RefUpdate

FLUSH = b"0000"
MAX_REFS, MAX_OPTIONS, MAX_NAME_BYTES = 1000, 20, 1000
# Past these, the commits are left unread, and the push counts as a rewrite.
MAX_COMMITS, MAX_COMMIT_BYTES, MAX_HELD_BYTES = 20_000, 1 << 18, 16 << 20
_MAX_LINES, _MAX_STEPS, _LISTED = 20_000, 200_000, 10
_COMMAND = re.compile(rb"(\w{40}|\w{64}) (\w{40}|\w{64}) (refs/[^\0- \x7f]+)")
_SHALLOW = re.compile(rb"shallow [0-9a-f]{40,64}")
_HASHES = {40: "sha1", 64: "sha256"}
_COMMIT, _TAG, _OFFSET_DELTA, _NAMED_DELTA = 1, 4, 6, 7
_PIECE = 4096


class BadPush(EnclaveError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"This push was not sent, because {problem}.")


class Sent(NamedTuple):
    """What a client asks of `git receive-pack`. With no updates, it asks for nothing."""

    updates: list[RefUpdate]
    capabilities: list[bytes]
    options: list[str]


class Reader:
    """Reads ahead in a stream. `more` returns nothing at its end, and `held` is all that came."""

    def __init__(self, more: Callable[[], Awaitable[bytes]]) -> None:
        self._more, self.held, self.at = more, bytearray(), 0

    async def peek(self, least: int, most: int) -> bytes:
        while len(self.held) < self.at + least:
            if len(self.held) > MAX_HELD_BYTES or not (data := await self._more()):
                raise BadPush("it was cut short, or its list of refs is too long")
            self.held += data
        return bytes(self.held[self.at : self.at + most])

    async def take(self, size: int) -> bytes:
        data = await self.peek(size, size)
        self.at += size
        return data

    async def lines(self, limit: int) -> list[bytes]:
        """Returns the packets before the next flush."""
        found: list[bytes] = []
        while (length := await self.take(4)) != FLUSH:
            if not re.fullmatch(rb"[0-9a-f]{4}", length) or int(length, 16) <= 4:
                raise BadPush("it isn't in git's protocol")
            if len(found) == limit:
                raise BadPush(f"it has a list of more than {limit:,} lines")
            found.append((await self.take(int(length, 16) - 4)).removesuffix(b"\n"))
        return found


async def read_push(reader: Reader) -> Sent:
    """Reads the commands, and the commits at the start of the pack. Raises BadPush."""
    lines = [line for line in await reader.lines(_MAX_LINES) if not _SHALLOW.fullmatch(line)]
    if not lines:
        return Sent([], [], [])
    lines[0], _, offered = lines[0].partition(b"\0")
    if lines[0] == b"push-cert":
        raise BadPush("it is a signed push. Add --no-signed")
    if len(lines) > MAX_REFS:
        raise BadPush(f"it changes more than {MAX_REFS:,} refs. Push fewer at a time")
    # The server must find the same capabilities, however it splits them.
    if not re.fullmatch(rb"[ -~]*", offered):
        raise BadPush("its capabilities aren't plain words")
    commands, capabilities = [_command(line) for line in lines], offered.split()
    has_options = any(each.partition(b"=")[0] == b"push-options" for each in capabilities)
    options = await reader.lines(MAX_OPTIONS) if has_options else []
    commits: dict[str, bytes] = {}
    if any(new.strip("0") for _, new, _ in commands):
        # Whatever can't be read proves nothing, which makes the push a rewrite.
        with suppress(BadPush, LookupError, ValueError, zlib.error):
            await _read_commits(reader, _HASHES[len(commands[0][1])], commits)
    history = _History(commits)
    updates = [history.update(*command) for command in commands]
    return Sent(updates, capabilities, [each.decode(errors="replace") for each in options])


def _command(line: bytes) -> tuple[str, str, str]:
    found = _COMMAND.fullmatch(line)
    if (
        not found
        or len(found[1]) != len(found[2])
        or (found[1] + found[2]).strip(b"0123456789abcdef")
    ):
        raise BadPush("one of its commands can't be read")
    if len(found[3]) > MAX_NAME_BYTES:
        raise BadPush(f"a ref's name is longer than {MAX_NAME_BYTES:,} bytes")
    return found[1].decode(), found[2].decode(), found[3].decode(errors="backslashreplace")


async def _read_commits(reader: Reader, algorithm: str, commits: dict[str, bytes]) -> None:
    """Adds each commit under the hash of its contents. Git sends them before trees and files."""
    header, room = await reader.take(12), MAX_HELD_BYTES
    if not header.startswith(b"PACK"):
        return
    by_offset: dict[int, bytes] = {}
    for number in range(min(int.from_bytes(header[8:]), MAX_COMMITS)):
        start = reader.at
        kind = (await _number(reader))[0] >> 4 & 7
        if kind == _OFFSET_DELTA:
            base = by_offset[start - varint(await _number(reader), 0)[0]]
        elif kind == _NAMED_DELTA:
            base = commits[(await reader.take(hashlib.new(algorithm).digest_size)).hex()]
        elif kind not in (_COMMIT, _TAG):
            return
        data = await _inflated(reader)
        cost = len(data)
        if kind != _TAG:
            by_offset[start] = data = data if kind == _COMMIT else patched(base, data)
            commits[hashlib.new(algorithm, b"commit %d\0%b" % (len(data), data)).hexdigest()] = data
        if (room := room - max(cost, len(data))) < 0:
            return
        if number % 50 == 0 or cost > _PIECE:
            await asyncio.sleep(0)


async def _number(reader: Reader) -> bytes:
    data = await reader.take(1)
    while data[-1] & 0x80 and len(data) < 10:
        data += await reader.take(1)
    return data


async def _inflated(reader: Reader) -> bytes:
    stream, data = zlib.decompressobj(), b""
    while not stream.eof:
        piece = await reader.peek(1, _PIECE)
        data += stream.decompress(piece, MAX_COMMIT_BYTES + 1 - len(data))
        if len(data) > MAX_COMMIT_BYTES:
            raise ValueError("the commit is too large")
        reader.at += len(piece) - len(stream.unused_data)
    return data


class _History:
    def __init__(self, commits: Mapping[str, bytes]) -> None:
        self._commits, self._steps = commits, _MAX_STEPS
        self._parents = {name: _parents(data) for name, data in commits.items()}

    def update(self, old: str, new: str, ref: str) -> RefUpdate:
        if not new.strip("0"):
            return RefUpdate(ref, "delete", old, new)
        reached, seen = [new], {new}
        for name in reached:
            parents = self._parents.get(name, ())
            self._steps -= 1 + len(parents)
            if self._steps < 0:
                break
            reached += [parent for parent in parents if parent not in seen]
            seen.update(parents)
        sent = [name for name in reached if name in self._commits]
        # The server changes a ref only if it is at `old`, so the client can't lie about that.
        keeps_all = old in seen and not ref.startswith("refs/tags/")
        action = "create" if not old.strip("0") else "update" if keeps_all else "rewrite"
        listed = [f"{name[:7]} {title_of(self._commits[name])}" for name in sent[:_LISTED]]
        return RefUpdate(ref, action, old, new, len(sent), listed)


def _parents(commit: bytes) -> list[str]:
    """Returns the parents as git finds them: only those that directly follow the tree."""
    head = re.match(rb"tree [0-9a-f]+\n((?:parent [0-9a-f]+\n){0,100})", commit)
    return list(dict.fromkeys(head[1].decode().split()[1::2])) if head else []


def title_of(commit: bytes) -> str:
    title = commit.partition(b"\n\n")[2][:1000].partition(b"\n")[0]
    return shortened(title.decode(errors="replace"), 100)


def packet(data: bytes) -> bytes:
    return b"%04x%b" % (len(data) + 4, data)


def rejection(sent: Sent, reason: str) -> bytes:
    """Returns the report that git prints as "[remote rejected] branch (reason)"."""
    text = shortened(visible(f"enclave: {reason}"), 500)
    lines = ["unpack ok", *(f"ng {update.ref} {text}" for update in sent.updates)]
    report = [*(packet(f"{line}\n".encode()) for line in lines), FLUSH]
    if b"side-band-64k" in sent.capabilities:
        report = [*(packet(b"\1" + each) for each in report), FLUSH]
    return b"".join(report)


def default_branch(advertisement: bytes) -> str:
    """Returns the ref that HEAD names, from the start of what `git upload-pack` says first."""
    capabilities: Sequence[bytes] = advertisement.partition(b"\0")[2].partition(b"\n")[0].split()
    named = (each[12:] for each in capabilities if each.startswith(b"symref=HEAD:"))
    return next(named, b"").decode(errors="backslashreplace")
