"""Times the Presets tab from outside: a key written to a real PTY, until the screen answers.

Usage: python benchmarks/presets_tab.py [ENTRIES]   (paths already in the user's allow_write)
"""

import sys
from pathlib import Path

from screen import BIN, HEADINGS, Screen, on_a_pty, report, scratch_workspace

EDITS = 30
RIGHT, LEFT = "\x1b[C", "\x1b[D"


def press(screen: Screen, keys: str, expected: str = "") -> float:
    """Milliseconds until `expected` is drawn. Returns once the screen is still."""
    milliseconds = screen.time(keys, expected)
    screen.settle(0.2)
    return milliseconds


def measure(screen: Screen) -> None:
    print(HEADINGS)
    report("first showing of the tab", [press(screen, "3", "allow-list")])
    press(screen, "N")
    for name in ("bubblewrap", "Seatbelt"):
        times = []
        for _ in range(EDITS):
            times.append(press(screen, RIGHT, "every address"))
            press(screen, LEFT, "others ask")
        report(f"picker to {name}", times)
        press(screen, "b")
        screen.settle(1)
    press(screen, "t")
    press(screen, 'filesystem.allow_write = ["~/zz"]' + LEFT * 2, "zz")
    times = []
    for _ in range(EDITS):
        times.append(press(screen, "q", "writes ~/zzq"))
        press(screen, "\x7f")
    report("TOML key to bubblewrap", times)


def main() -> None:
    entries = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    with scratch_workspace():
        names = [f"folder{number}" for number in range(entries)]
        for name in (".config/enclave", "zzq", *names):
            (Path.home() / name).mkdir(parents=True)
        config = f"filesystem.allow_write = {[f'~/{name}' for name in names]}\n"
        (Path.home() / ".config/enclave/config.toml").write_text(config)
        with on_a_pty([BIN / "enclave-tui"], (160, 48), "Presets") as screen:
            measure(screen)


if __name__ == "__main__":
    main()
