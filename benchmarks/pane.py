"""A sandboxed shell in the panel against a bare one in tmux, on real PTYs of the same size.

    python benchmarks/pane.py [--megabytes 50] [--rounds 3] [PART...]

A time ends when the text arrives on that PTY, so it includes drawing. The last peer is the
shell directly on the PTY, whose output is only read: the most that the kernel allows.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from screen import BIN, PROMPT, SHELL, Screen, on_a_pty, scratch_workspace, stop_runs

from enclave_tui.protocol import panes
from enclave_tui.terminal.emulator import Emulator

PARTS = ["cat", "interrupt", "keys", "margins", "reattach", "ten"]
SIZE = (200, 50)
SECONDS_PER_CASE = 10
SAMPLES = {
    "plain": "{n} the quick brown fox jumps over the lazy dog, then does it all over again\n",
    "coloured": "\x1b[32m{n}\x1b[0m \x1b[1;31merror\x1b[0m in \x1b[38;5;75msrc/shop/cart.py\x1b[0m:"
    " \x1b[38;2;200;160;40mexpected a number\x1b[0m but found text\n",
    "CJK": "{n} 終端の速さを測るための行です。这是一行中文。한글도 조금 섞여 있습니다\n",
}
TEXTS = ["source code", *SAMPLES]
# A few bytes of each ask for a lot of work.
FLOODS = {
    "yes": "y\n",
    "repeats": "x\x1b[65535b",
    "screen fills": "\x1b#8\x1b[2J",
    "scrolls": "\x1b[999S\x1b[999T",
    "column switches": "\x1b[?40h\x1b[?3h\x1b[?3l",
    "links": "\x1b]8;;http://localhost/{n}\a{n}\x1b]8;;\a",
    "a colour per cell": "\x1b[38;2;{rgb};48;2;{rgb}m▀",
    "accents within margins": "\x1b[2;40r\x1b[40H" + "Déjà vu, à côté de l'e\u0301te\u0301\n" * 50,
    "emoji within margins": "\x1b[2;40r\x1b[40H" + "❤\ufe0f漢" * 200,
}
# As an agent at work: a spinner ten times a second, and a line of output now and then.
AGENT = r"""
import itertools, os, signal, time
for n in itertools.takewhile(lambda _: not os.path.exists("rest"), itertools.count()):
    line = f"\x1b[32m●\x1b[m Read src/shop/cart_{n}.py\n" if n % 5 == 0 else ""
    print(f"\r\x1b[K{line}\x1b[33m{'·✢✳✶'[n % 4]}\x1b[m Working ({n // 10}s)", end="", flush=True)
    time.sleep(0.1)
signal.pause()
"""


def write_text(name: str, megabytes: int) -> None:
    """To the file `text`. The source code is that of Python's library."""
    if name in SAMPLES:
        block = "".join(SAMPLES[name].format(n=n) for n in range(1000)).encode()
    else:
        block = b"".join(
            map(Path.read_bytes, sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
        )
    size = megabytes * 1_000_000
    Path("text").write_bytes((block * (size // len(block) + 1))[:size].rpartition(b"\n")[0] + b"\n")


def write_flood(name: str) -> None:
    chance = random.Random(0)
    rgb = (";".join(map(str, chance.randbytes(3))) for _ in range(60_000 // len(FLOODS[name])))
    text = "".join(FLOODS[name].format(n=n, rgb=each) for n, each in enumerate(rgb))
    Path("flood").write_text(text[:40_000])


def time_cat(screen: Screen) -> float:
    return screen.run("cat text")


def time_interrupt(screen: Screen) -> float:
    os.write(screen.descriptor, b'clear; yes "$(<flood)"\r')
    screen.watch(random.uniform(0.3, 0.4))
    milliseconds = screen.time("\x03", PROMPT)
    screen.run(r"printf '\e]8;;\a\e[r\e[m\e[?40l'")
    return milliseconds


def time_key(screen: Screen) -> float:
    milliseconds = screen.time("#", "#")
    screen.settle(0.02)
    os.write(screen.descriptor, b"\x7f")
    screen.settle(0.02)
    return milliseconds


def take_turns(
    screens: Sequence[Screen], measure: Callable[[Screen], float], rounds: int
) -> list[list[float]]:
    """Each screen's times. A slow case gets fewer rounds."""
    times: list[list[float]] = [[] for _ in screens]
    end = time.monotonic() + SECONDS_PER_CASE
    while len(times[0]) < rounds and time.monotonic() < end:
        for own, screen in zip(times, screens, strict=True):
            own.append(measure(screen))
    return times


def compare(label: str, times: list[list[float]], pick: Callable[[list[float]], float]) -> None:
    ours, theirs, bare = map(pick, times)
    print(f"{label:44}{ours:9.1f}{theirs:9.1f}{bare:9.1f}{theirs / ours:13.2f}", flush=True)


def detach(*command: str) -> None:
    argv = [BIN / "enclave", "run", "--detach", "--", *command]
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)


def reattach(rounds: int) -> None:
    """From the panel's first frame until it shows a pane whose scrollback is full."""
    write_text("coloured", 5)
    detach("sh", "-c", "cat text; echo THE-LAST-LINE; touch printed; exec cat")
    while not os.path.exists("printed"):
        time.sleep(0.05)
    times = []
    for _ in range(rounds):
        with on_a_pty([BIN / "enclave-tui"], SIZE, "Presets", settle=False) as screen:
            times.append(screen.time("", "THE-LAST-LINE"))
        time.sleep(1)
    print(f"{'reattaching, beyond the first frame, median':44}{statistics.median(times):9.1f}")
    stop_runs()


def pane_servers_cpu_seconds() -> float:
    """Of the pane servers and their runs. Only Linux has these clocks."""
    listing = subprocess.check_output(["ps", "-axo", "pid=,ppid="], text=True)
    runs = set(panes.live_panes().values())
    rows = (list(map(int, line.split())) for line in listing.splitlines())
    return sum(Screen(-1, pid).cpu_seconds() for row in rows if row[0] in runs for pid in row)


def ten_agents() -> None:
    for _ in range(10):
        detach(sys.executable, "-c", AGENT)
    with on_a_pty([BIN / "enclave-tui", "--", *SHELL], SIZE, PROMPT) as screen:
        screen.watch(3)
        times = [time_key(screen) for _ in range(100)]
        print(f"{'key to echo beside ten agents, median':44}{statistics.median(times):9.1f}")
        print(f"{'the same, p95':44}{statistics.quantiles(times, n=20)[-1]:9.1f}")
        Path("rest").touch()
        # The search for ports slows down after three silent seconds.
        screen.watch(4)
        before = screen.cpu_seconds(), pane_servers_cpu_seconds()
        screen.watch(5)
        after = screen.cpu_seconds(), pane_servers_cpu_seconds()
    for name, first, last in zip(("panel", "11 pane servers and runs"), before, after, strict=True):
        print(f"{f'% of a core when they rest: {name}':48}{(last - first) * 20:5.2f}")


def scroll_accents() -> None:
    """The processor time for which a quarter of a megabyte of it holds the panel."""
    data = (FLOODS["accents within margins"] * 200).encode()[: 256 << 10]
    emulator, start = Emulator(*SIZE, lambda _: None), time.process_time()
    for place in range(0, len(data), 4096):
        list(emulator.feed(data[place : place + 4096]))
    milliseconds = (time.process_time() - start) * 1000
    print(f"{'256 KB of accents within margins, CPU':44}{milliseconds:9.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the pane against tmux.")
    parser.add_argument("--megabytes", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("parts", nargs="*", default=PARTS)
    options = parser.parse_args()
    if not shutil.which("tmux"):
        raise SystemExit("This benchmark compares with tmux: install it first.")

    start = partial(on_a_pty, size=SIZE, ready=PROMPT)
    panel = [BIN / "enclave-tui", "--", *SHELL]
    tmux = ["tmux", "-S", "../tmux.socket", "-f", "../tmux.conf", "new-session", *SHELL]
    heading = "milliseconds, at {}×{}".format(*SIZE)
    with scratch_workspace():
        Path("../tmux.conf").write_text("set -g status off\nset -g destroy-unattached on\n")
        with start(panel) as ours, start(tmux) as theirs, start(SHELL) as bare:
            turns = partial(take_turns, (ours, theirs, bare))
            print(f"{heading:44}{'pane':>9}{'tmux':>9}{'PTY':>9}  tmux ÷ pane")
            for name in TEXTS if "cat" in options.parts else ():
                write_text(name, options.megabytes)
                label = f"cat {options.megabytes} MB of {name}, best"
                compare(label, turns(time_cat, options.rounds), min)
            for name in FLOODS if "interrupt" in options.parts else ():
                write_flood(name)
                times = turns(time_interrupt, options.rounds)
                compare(f"Ctrl-C during {name}, median", times, statistics.median)
            if "keys" in options.parts:
                times = turns(time_key, 100)
                compare("key to echo, median", times, statistics.median)
                compare("key to echo, p95", times, lambda own: statistics.quantiles(own, n=20)[-1])
        stop_runs()
        if "margins" in options.parts:
            scroll_accents()
        if "reattach" in options.parts:
            reattach(options.rounds)
        if "ten" in options.parts:
            ten_agents()


if __name__ == "__main__":
    main()
