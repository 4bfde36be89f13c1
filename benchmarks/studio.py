"""The Profile tab on a real PTY: from a keystroke to its highlighted echo, and to fresh lint.

    python benchmarks/studio.py [--rounds 30]

Each key changes a path that lint warns of, so the whole profile is evaluated and checked again.
Both times run from writing the key until the new text arrives on the panel's PTY.
"""

import argparse
import os
import select
import time
from pathlib import Path

from panel import SIZES, panel
from screen import HEADINGS, Screen, report, scratch_workspace

HEAD = '(version 1)\n(allow file-read* (subpath "/tmp/z"))\n(allow default)\n(deny file-write*)\n'
BLOCK = """
; part {n}
(define part{n} (string-append (param "HOME") "/parts/{n}"))
(allow file-write*
  (subpath (string-append part{n} "/build"))
  (literal "/opt/tool{n}/state.json"))
(deny file-read*
  (subpath (string-append part{n} "/keys"))
  (regex #"^/opt/tool{n}/secret(/|$)"))
(allow mach-lookup (global-name "com.example.service{n}"))
"""
LOOP = "(define (spin n) (spin (+ n 1)))\n(spin 0)\n"
# To just before the closing quote of line 2.
TO_THE_PATH = "e\x1b[B\x1b[F" + "\x1b[D" * 3


def profile(lines: int) -> str:
    return HEAD + "".join(BLOCK.format(n=n) for n in range(lines // 10))


def until_each(screen: Screen, key: str, expected: list[str]) -> list[float]:
    start, seen, times = time.perf_counter(), b"", {}
    os.write(screen.descriptor, key.encode())
    while len(times) < len(expected):
        if not select.select([screen.descriptor], [], [], 20)[0]:
            raise SystemExit(f"{expected} never appeared")
        seen += os.read(screen.descriptor, 1 << 16)
        for text in expected:
            if text not in times and text.encode() in seen:
                times[text] = (time.perf_counter() - start) * 1000
    return [times[text] for text in expected]


def type_into(screen: Screen, rounds: int, *, pause: float, lint: bool) -> list[list[float]]:
    times = []
    for number in range(rounds):
        letter = chr(ord("a") + number % 26)
        echo, warning = f'm"/tmp/z{letter}', f"/private/tmp/z{letter}"
        times.append(until_each(screen, letter, [echo, warning] if lint else [echo]))
        screen.settle(pause)
        until_each(screen, "\x7f", ['m"/tmp/z\x1b'])
        screen.settle(pause)
    return [list(column) for column in zip(*times, strict=True)]


def measure(name: str, text: str, size: tuple[int, int], rounds: int, *, custom: bool) -> None:
    path, config = Path.home() / "my.sb", Path.home() / ".config/enclave/config.toml"
    path.write_text(text)
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(f'sandbox_profile_file = "{path}"' if custom else "")
    with panel(size) as screen:
        screen.time("2", "Seatbelt")
        if not custom:
            screen.time("o", "Open a profile")
            screen.time(f"{path}\r", "not in force")
        screen.settle(3)
        screen.time(TO_THE_PATH, "EDITING")
        screen.settle(0.5)
        if LOOP not in text:
            echo, lint = type_into(
                screen, rounds, pause=0.1 if len(text) < 50_000 else 1, lint=True
            )
            report(f"  {name}: highlighting", echo)
            report(f"  {name}: lint", lint)
        if LOOP in text or len(text) > 50_000:
            (echo,) = type_into(screen, rounds, pause=0.08, lint=False)
            report(f"  {name}: highlighting, lint busy", echo)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time typing in the Profile tab.")
    parser.add_argument("--rounds", type=int, default=30)
    rounds = parser.parse_args().rounds
    with scratch_workspace():
        print(HEADINGS)
        for size in SIZES:
            print("{}×{}".format(*size))
            measure("500 lines, a file", profile(500), size, rounds, custom=False)
            measure("500 lines, custom", profile(500), size, rounds, custom=True)
            measure("5,000 lines", profile(5000), size, rounds // 5 + 1, custom=True)
            measure("endless loop", profile(500) + LOOP, size, rounds, custom=True)


if __name__ == "__main__":
    main()
