"""The Blocked feed on a real PTY: what it costs the pane, and how soon it shows a refusal.

    python benchmarks/feed.py [--megabytes 10] [--rounds 21] [cost] [refusals]

The cost compares the panel with one whose pane hands the feed nothing. They go in random order.
"""

import argparse
import os
import random
import statistics
import sys
import time
from functools import partial

from pane import SIZE, TEXTS, write_text
from screen import HEADINGS, PROMPT, SHELL, Screen, on_a_pty, report, scratch_workspace

PANEL = "import sys, enclave_tui.cli as cli; sys.exit(cli.panel_main())"
BLIND = "import enclave_tui.panel.run.error_watcher as module; module.ErrorWatcher.feed = None; "
FLOOD = "seq -f \"touch: cannot touch '$HOME/%g/x': Read-only file system\" 100000"
CROSS = "\x1d"

start = partial(on_a_pty, size=SIZE, ready=PROMPT)


def panel(prelude: str = "") -> list[str]:
    return [sys.executable, "-c", prelude + PANEL, "--", *SHELL]


def time_cat(screen: Screen) -> tuple[float, float]:
    """Milliseconds on the clock and of the panel's CPU."""
    before = screen.cpu_seconds()
    return screen.run("cat text"), (screen.cpu_seconds() - before) * 1000


def measure_cost(megabytes: int, rounds: int) -> None:
    print(f"{f'cat {megabytes} MB, median milliseconds':44}{'feed':>8}{'none':>8}{'cost':>8}")
    with start(panel()) as seeing, start(panel(BLIND)) as blind:
        for name in TEXTS:
            write_text(name, megabytes)
            turns = []
            for _ in range(rounds):
                times = {screen: time_cat(screen) for screen in random.sample([seeing, blind], 2)}
                turns.append((*times[seeing], *times[blind]))
            wall, cpu, blind_wall, blind_cpu = map(statistics.median, zip(*turns, strict=True))
            for label, ours, bare in (name, wall, blind_wall), ("  its CPU", cpu, blind_cpu):
                print(f"{label:44}{ours:8.1f}{bare:8.1f}{1 - bare / ours:8.1%}", flush=True)


def time_refusal(screen: Screen) -> float:
    """From the Enter that starts it."""
    folder = f"n{time.time_ns()}"
    os.mkdir(os.path.expanduser(f"~/{folder}"))
    screen.time(f"true > $HOME/{folder}/x", f"{folder}/x")
    screen.settle(0.2)
    return screen.time("\r", f"~/{folder}")


def measure_refusals(rounds: int) -> None:
    print(HEADINGS)
    with start(panel()) as screen:
        first, *later = (time_refusal(screen) for _ in range(rounds + 1))
        report("a run's first refusal to the feed", [first])
        report("a later one", later)
        report("100,000 refusals through the pane", [screen.run(FLOOD) for _ in range(3)])
        os.write(screen.descriptor, f"while {FLOOD}; do :; done\r".encode())
        screen.watch(0.5)
        times = []
        for _ in range(rounds):
            times.append(screen.time(f"{CROSS}b", "esc back"))
            screen.time(CROSS, "to select")
        report("opening the feed during that flood", times)
        report("Ctrl-C during it", [screen.time("\x03", PROMPT)])


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the Blocked feed in the panel.")
    parser.add_argument("--megabytes", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("parts", nargs="*", default=["cost", "refusals"])
    options = parser.parse_args()
    with scratch_workspace():
        if "cost" in options.parts:
            measure_cost(options.megabytes, options.rounds)
        if "refusals" in options.parts:
            measure_refusals(options.rounds)


if __name__ == "__main__":
    main()
