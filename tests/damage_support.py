"""Does random damage to a tree."""

import os
import shutil
import stat
import sys

NAMES = [
    "a",
    "b",
    "c d",
    "é",
    "line\nbreak",
    os.fsdecode(b"\xff" if sys.platform == "linux" else b"f"),
]


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def damage(rng, top, count):
    for _ in range(count):
        folder = rng.choice(sorted(top / parent for parent, _, _ in os.walk(top)))
        path, action = folder / rng.choice(NAMES), rng.randrange(10)
        mode = path.lstat().st_mode if os.path.lexists(path) else 0
        if action == 0 and stat.S_ISREG(mode):
            before = path.stat()
            path.write_bytes(rng.randbytes(before.st_size))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        elif action == 1 and mode and not stat.S_ISLNK(mode):
            path.chmod(rng.choice([0o700, 0o750, 0o755, 0o777]))
        elif action == 2 and mode:
            other = top / rng.choice(NAMES)
            if not path.is_relative_to(other):
                remove(other)
                path.rename(other)
        else:
            remove(path)
            if action in (3, 4, 5):
                path.mkdir()
            elif action == 6:
                path.symlink_to(rng.choice(["..", "missing", *NAMES]))
            elif action != 7:
                path.write_bytes(rng.randbytes(rng.choice([0, 1, 9, 900, 900, 9000, 1_100_000])))
