"""The packed index answers as a dictionary would, in a fraction of its memory."""

import random
import tracemalloc

from enclave_tui.checkpoints.index import ROW, Index


def test_the_latest_row_of_each_digest_counts():
    rng, index, plain = random.Random(1), Index(), {}
    refs = [f"{rng.choice(['aaaa', 'aaab'])}{rng.randbytes(18).hex()}" for _ in range(60)]
    for pack in range(1, 9):
        rows = [(ref, rng.randrange(-1, 99), rng.randrange(99)) for ref in rng.choices(refs, k=9)]
        index.add(pack, b"".join(ROW.pack(ref.encode(), *rest) for ref, *rest in rows))
        plain |= {ref: (pack, *rest) for ref, *rest in rows}
        assert index.get(rows[0][0]) == plain[rows[0][0]]
    assert [index.get(ref) for ref in (*refs, "", "!large")] == [*map(plain.get, refs), None, None]
    assert sorted(index.items()) == sorted(plain.items())


def test_a_row_takes_about_its_own_size():
    rng, index = random.Random(1), Index()
    # With this start, they share their buckets as those of 300,000 files do.
    rows = b"".join(ROW.pack(f"0{rng.randbytes(20).hex()}".encode(), n, n) for n in range(20_000))
    tracemalloc.start()
    index.add(1, rows)
    index.sort()
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used < 20_000 * 100
