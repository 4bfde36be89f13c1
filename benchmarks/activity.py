"""Times the Activity tab from outside, on a real PTY: opening, filtering, and keys in a flood.

Usage: python benchmarks/activity.py [EVENTS]
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from screen import BIN, HEADINGS, Screen, on_a_pty, report, scratch_workspace

from enclave_tui.protocol.log import Log, logs_folder

OPENINGS, KEYS = 3, 30
END, HOME, CLEAR = "\x1b[F", "\x1b[H", "\x15"
# Each request is refused at once, and logged.
FLOOD = """
import json, os, socket
request = json.dumps({"command": "no-such-program", "args": ["flood"]}).encode()
while True:
    with socket.socket(socket.AF_UNIX) as run:
        run.connect(os.environ["ENCLAVE_UNBOXEXEC_SOCK"])
        run.sendall(request)
        run.recv(4096)
"""


def write_log(events: int) -> None:
    log = Log(os.getcwd(), "be0c11")
    start = time.perf_counter()
    log.write("started", "claude", "protected, bubblewrap")
    log.write("allowed", "gh pr view needle", "answered once", "unboxexec", "user")
    for number in range(events - 3):
        name = f"src/module{number}.py"
        if number % 3 == 0:
            log.write("allowed", f"cat {name}", "only reads", "command", "rule", {"dir": "/"})
        elif number % 3 == 1:
            log.write("refused", f"write /opt/{name}", "outside", "write", "rule", {"count": 2})
        else:
            log.write("allowed", f"gh api {name}", "a grant", "unboxexec", "grant", {"dir": "/"})
    log.write("exited", "claude", "status 0")
    log.close()
    print(f"Writing an event takes {(time.perf_counter() - start) / events * 1e6:.1f} µs.")


def step(screen: Screen, keys: str, expected: str = "") -> float:
    """Milliseconds until the text is drawn. Returns once the screen is still."""
    milliseconds = screen.time(keys, expected)
    screen.settle(0.2)
    return milliseconds


def measure_filters(screen: Screen, events: int) -> None:
    step(screen, "f")
    report("filter to one event", [step(screen, "needle", f"1 of {events:,}")])
    step(screen, CLEAR)
    before = screen.cpu_seconds()
    report("filter that matches all", [step(screen, "e", f"{events:,} of {events:,}")])
    report("the same, in CPU time", [(screen.cpu_seconds() - before) * 1000])
    times = []
    for _ in range(KEYS // 3):
        step(screen, CLEAR)
        screen.time("e", "searching")
        times.append(screen.time("Z", "eZ"))
    report("a key while filtering", times)
    step(screen, "\x1b")


def measure_flood(screen: Screen) -> None:
    argv = [BIN / "enclave", "run", "--", sys.executable, "-c", FLOOD]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL) as flood:
        try:
            screen.time("", "no-such-program")
            start, times = time.perf_counter(), []
            for key, expected in [(END, "needle"), (HOME, "no-such-program")] * (KEYS // 2):
                times.append(screen.time(key, expected))
                screen.watch(0.1)
            seconds = time.perf_counter() - start
        finally:
            flood.terminate()
    report("a key in a flood", times)
    logs = Path(logs_folder(os.getcwd())).iterdir()
    count = sum(path.read_bytes().count(b"no-such-program flood") for path in logs)
    print(f"The flood logged about {count / seconds:,.0f} events a second.")


def main() -> None:
    events = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with scratch_workspace():
        write_log(events)
        print(HEADINGS)
        times = []
        for opening in range(1, OPENINGS + 1):
            with on_a_pty([BIN / "enclave-tui"], (160, 48), "Presets") as screen:
                times.append(step(screen, "4", f"{events:,} events"))
                if opening == OPENINGS:
                    report(f"opening {events:,} events", times)
                    measure_filters(screen, events)
                    measure_flood(screen)


if __name__ == "__main__":
    main()
