"""What the sandbox costs file work, and what the Blocked feed costs everything else.

python benchmarks/blocked.py [files] [scanner] [latency] [flood] [--in FOLDER]
"""

import argparse
import json
import os
import re
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pane import SAMPLES

from enclave_tui.blocked.scanner import Scanner
from enclave_tui.protocol import directory
from enclave_tui.terminal.emulator import Emulator

RUN = [str(Path(sys.executable).with_name("enclave")), "run"]
ROUNDS, TRACED_ROUNDS, FILES, REFUSALS = 60, 2, 1000, 100_000
ERROR = "touch: cannot touch '{}': Read-only file system\r\n"
# It times itself, so that starting the sandbox is left out. One core keeps the cases alike.
WORK = f"""
import os, shutil, subprocess, sys, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
for line in sys.stdin:
    os.mkdir("out")
    started = time.perf_counter()
    if line.startswith("untar"):
        subprocess.run(["tar", "xf", "files.tar", "-C", "out"], check=True)
    else:
        for number in range({FILES}):
            with open(f"out/{{number}}", "wb", buffering=0) as file:
                file.write(b"x" * 200)
    seconds = time.perf_counter() - started
    shutil.rmtree("out")
    print(seconds, flush=True)
"""


def report_files(workspace: Path) -> None:
    with tarfile.open("files.tar", "w") as archive:
        for number in range(FILES):
            archive.add(__file__, f"{number // 50}/{number}.py")
    bare = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all"]
    cases = {"bubblewrap": [*bare, "--bind", str(workspace), str(workspace)], "enclave": RUN}
    if shutil.which("strace"):
        cases["--trace"] = [*RUN, "--trace"]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = {
        name: subprocess.Popen([*words, sys.executable, "-IS", "-c", WORK], **pipes)
        for name, words in cases.items()
    }
    for job in ("untar", "small writes"):
        times: dict[str, list[float]] = {name: [] for name in workers}
        # Cases take turns, so that a busy moment slows them all alike.
        for number in range(ROUNDS):
            for name in sorted(workers, reverse=bool(number % 2)):
                if name == "--trace" and number >= TRACED_ROUNDS:
                    continue
                print(job, file=workers[name].stdin, flush=True)
                times[name].append(float(workers[name].stdout.readline()))
        for name, samples in times.items():
            pairs = zip(samples, times["bubblewrap"], strict=False)
            ratio = statistics.median(ours / bare for ours, bare in pairs)
            label = f"{job}, {FILES} files, {name}"
            print(f"{label:<44}{statistics.median(samples) * 1000:8.1f} ms {ratio:6.3f}×")
    for worker in workers.values():
        worker.communicate()


def report_scanner(_: Path) -> None:
    """Against the emulator alone, which is less work than the whole pane."""
    lines = {**SAMPLES, "only errors": ERROR.format("/srv/{n}").replace("\r", "")}
    texts = {
        name: "".join(map(line.replace("{n}", "{}").format, range(20_000)))
        for name, line in lines.items()
    }
    sources = sorted(Path(argparse.__file__).parent.glob("*.py"))
    texts["source code"] = "".join(path.read_text() for path in sources)
    for name, text in texts.items():
        block = text.replace("\n", "\r\n").encode()
        # A PTY hands over 4 KiB at a time.
        reads = [block[at : at + 4095] for at in range(0, len(block), 4095)]
        reads *= 50_000_000 // len(block)
        scanner, emulator = Scanner(), Emulator(200, 50, lambda _: None)
        started = time.process_time()
        for data in reads:
            scanner.feed(data)
        scanned = time.process_time()
        for data in reads:
            list(emulator.feed(data))
        seconds, emulating = scanned - started, time.process_time() - scanned
        rate, share = sum(map(len, reads)) / seconds / 1e9, seconds / emulating
        print(f"{f'scanner, 50 MB, {name}':<44}{seconds * 1000:8.1f} ms {rate:6.2f} GB/s", end="")
        print(f", {share:.1%} of the emulator's time")


@contextmanager
def control(message: dict[str, Any]) -> Iterator[Iterator[dict[str, Any]]]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(directory.run_sockets()[0])
        connection.sendall(json.dumps(message).encode() + b"\n")
        with connection.makefile() as lines:
            yield map(json.loads, lines)


@contextmanager
def watched_run(*words: str) -> Iterator[tuple[subprocess.Popen[bytes], Iterator[Any]]]:
    argv = [*RUN, *words, "sh"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as run:
        run.stdin.write(b"echo\n")
        run.stdout.readline()
        with control({"op": "watch"}) as messages:
            next(messages)
            yield run, (each["data"] for each in messages if each.get("update") == "blocked")
            run.communicate()


def report_latency(workspace: Path) -> None:
    for name, words in {"error line": (), "--trace": ("--trace",)}.items():
        scanner, times = Scanner(), []
        with watched_run(*words) as (run, updates):
            for number in range(31):
                time.sleep(0.15)
                path = f"{Path.home()}/{name[-4:]}{number}.txt"
                started = time.perf_counter()
                if words:
                    run.stdin.write(f"true 2>/dev/null > {path}\n".encode())
                else:
                    reports = scanner.feed(ERROR.format(path).encode())
                    with control({"op": "blocked.seen", "reports": reports}) as replies:
                        next(replies)
                next(updates)
                times.append((time.perf_counter() - started) * 1000)
        median = statistics.median(times[1:])
        print(f"{f'{name} to update':<44}{median:8.1f} ms; the first {times[0]:.0f} ms")


def report_flood(_: Path) -> None:
    def megabytes() -> float:
        return (
            int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{run.pid}/status").read_text())[0]) / 1e3
        )

    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    with subprocess.Popen([*RUN, "cat"], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        while not directory.run_sockets():
            time.sleep(0.05)
        for start in range(0, REFUSALS, 200):
            paths = (f"{Path.home()}/{n}/file" for n in range(start, start + 200))
            reports = [[[path], "EROFS", "write", 1] for path in paths]
            with control({"op": "blocked.seen", "reports": reports}) as replies:
                next(replies)
            if start + 200 in (200, REFUSALS // 10, REFUSALS):
                name = f"the run, after {start + 200:,} distinct refusals"
                print(f"{name:<44}{megabytes():8.1f} MB")
    used = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    print(f"{'its CPU time for each':<44}{used / REFUSALS * 1e6:8.0f} µs")


def main() -> None:
    reports = {
        "files": report_files,
        "scanner": report_scanner,
        "latency": report_latency,
        "flood": report_flood,
    }
    parser = argparse.ArgumentParser(description="Time file work and the Blocked feed.")
    parser.add_argument("parts", nargs="*", metavar="|".join(reports), default=reports)
    # In memory by default, where a disk's delays can't hide what the sandbox costs.
    parser.add_argument("--in", dest="folder", default="/dev/shm", help="where to write files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        for variable in [each for each in os.environ if each.startswith("XDG_")]:
            del os.environ[variable]
        os.environ |= {"HOME": name, "XDG_RUNTIME_DIR": name}
        (workspace := Path(name, "shop")).mkdir()
        os.chdir(workspace)
        for chosen in options.parts:
            reports[chosen](workspace)


if __name__ == "__main__":
    main()
