"""The reader of pushes, on what real git sends and on damaged copies of that."""

import asyncio
import random
import subprocess

import pytest
from git_support import commit, git
from support import repository

from enclave_tui.decision.push import Push
from enclave_tui.services.credentials import receive_pack
from enclave_tui.services.credentials.receive_pack import BadPush, Reader, packet, read_push

ZERO, REF = "0" * 40, "refs/heads/topic"


def push_of(old, new, *options, ref=REF, capabilities="report-status side-band-64k", between=b""):
    revisions = f"{new}\n^{old}\n" if old.strip("0") else f"{new}\n"
    pack = ["git", "pack-objects", "-q", "--revs", "--thin", "--stdout", *options]
    start = packet(f"{old} {new} {ref}\0 {capabilities}".encode()) + b"0000" + between
    return start + subprocess.check_output(pack, input=revisions.encode())


async def read(data, size=1 << 16):
    pieces = (data[at : at + size] for at in range(0, len(data), size))

    async def more():
        return next(pieces, b"")

    sent = await read_push(reader := Reader(more))
    # The server gets exactly what was read.
    assert data.startswith(reader.held)
    return sent


def history(workspace):
    """Returns a base, a descendant of it through a merge, and a commit beside that one."""
    repository(workspace)
    # Git sends commits that are this alike as deltas.
    words = " ".join(map(str, range(300)))
    script = f"""git checkout -qb side; {commit("Side")}; git checkout -q main; {commit("Base")}
        git tag base; for n in 1 2 3 4; do git commit -q --allow-empty -m "Step $n" -m '{words}'
        done; git merge -q --no-ff -m Merge side; git rev-parse base main side"""
    return git(script).split()


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
async def test_only_a_proven_descendant_is_an_update(workspace, monkeypatch, algorithm):
    monkeypatch.setenv("GIT_DEFAULT_HASH", algorithm)
    base, tip, side = history(workspace)
    for options in ([], ["--delta-base-offset"]):
        for size in (1, 7, 1 << 16):
            [update] = (await read(push_of(base, tip, *options), size)).updates
            assert (update.action, update.total) == ("update", 6)
            assert update.commits[0] == f"{tip[:7]} Merge"
    for data in (push_of(base, side), push_of(tip, base), push_of(base, tip, ref="refs/tags/v")):
        assert (await read(data)).updates[0].action == "rewrite"


async def test_a_parent_that_git_would_not_see_proves_nothing(workspace):
    base, _, _ = history(workspace)
    person = "A <a@a.test> 1 +0000"
    text = f"tree {git('git write-tree')}\nauthor {person}\nparent {base}\ncommitter {person}\n\n"
    new = git("git hash-object -w -t commit --literally --stdin", input=f"{text}parent {base}\n")
    assert (await read(push_of(base, new))).updates[0].action == "rewrite"


async def test_options_are_read_and_always_ask(workspace):
    base, tip, _ = history(workspace)
    between = packet(b"merge_request.create") + b"0000"
    sent = await read(push_of(base, tip, capabilities="push-options", between=between))
    push = Push("a.test/b", [REF], sent.updates, sent.options, "refs/heads/main")
    assert (sent.updates[0].action, push.why_it_always_asks()) == ("update", "it has push options")
    assert list(push.choices) == ["once"]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "cut short"),
        (b"0001", "protocol"),
        (b"+00a", "protocol"),
        (packet(b"push-cert\0 a") + b"0000", "--no-signed"),
        (packet(f"{ZERO} {ZERO} HEAD".encode()) + b"0000", "can't be read"),
        (packet(f"{ZERO} {ZERO} {REF}\0 a".encode()) * 2 + b"0000", "can't be read"),
        (packet(f"{ZERO} {ZERO} {REF}\0 a\0b".encode()) + b"0000", "capabilities"),
        (packet(f"{ZERO} {ZERO} {REF}".encode()) * 1001 + b"0000", "1,000 refs"),
    ],
    ids=range(8),
)
async def test_what_is_not_understood_is_not_sent(data, said):
    with pytest.raises(BadPush, match=said):
        await read(data)


def test_no_damage_crashes_it_or_disguises_a_rewrite(workspace):
    base, tip, side = history(workspace)
    samples = [push_of(base, tip), push_of(base, tip, "--delta-base-offset"), push_of(base, side)]
    ancestors, dice = git(f"git rev-list {tip}").split(), random.Random(18)

    async def fuzz():
        outcomes = set()
        for _ in range(3000):
            data = bytearray(dice.choice(samples))
            for _ in range(dice.randint(1, 3)):
                at, other = dice.randrange(len(data) + 1), dice.choice(samples)
                start = dice.randrange(len(other))
                new = dice.choice([dice.randbytes(1), b"", b"0000", other[start : start + 60]])
                data[at : at + dice.choice([0, 1, 1, 4, 9999])] = new
            try:
                sent = await read(bytes(data), dice.choice([5, 100, 9999]))
            except BadPush:
                outcomes.add("refused")
                continue
            for update in sent.updates:
                outcomes.add(update.action)
                if update.action == "update":
                    assert update.new == tip and update.old in ancestors
            push = Push("a.test/b", [each.ref for each in sent.updates], sent.updates)
            assert all(line.isprintable() for line in push.listing())
            assert receive_pack.rejection(sent, "no").endswith(b"0000")
        return outcomes

    assert asyncio.run(fuzz()) >= {"refused", "update", "rewrite"}
