"""Times launches with very many files, folders and repositories, and weighs a run among them.

Each argument is another `enclave` to measure beside this one. It needs Linux.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from launch import ENCLAVE, cpu_milliseconds, family, filled, megabytes

from enclave_tui.process.linux.processes import become_subreaper

ROUNDS = 3
PROGRAMS = [ENCLAVE, *sys.argv[1:]]
DOT_ENV = {"filesystem.deny_read": ["**/.env"]}


def command(program: str, settings: dict[str, object]) -> list[str]:
    config = Path.home() / "config.toml"
    config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    return [program, "run", "--config", str(config), "--"]


def launch(argv: list[str], folder: Path) -> tuple[float, float]:
    """Returns the time that passed, and the CPU time of all of the run's processes."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    try:
        subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        passed = time.perf_counter() - started
    finally:
        with suppress(ChildProcessError):
            while True:
                os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return passed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report(name: str, folder: Path, settings: dict[str, object]) -> None:
    cells = []
    for program in PROGRAMS:
        argv = [*command(program, settings), "true"]
        try:
            times = [launch(argv, folder) for _ in range(ROUNDS + 1)]
        except subprocess.CalledProcessError:
            cells.append(f"{'refused':>38}")
            continue
        passed, cpu = (statistics.median(each) * 1000 for each in zip(*times[1:], strict=True))
        cells.append(f"{passed:6.0f} ms, CPU {cpu:5.0f}, at first {times[0][1] * 1000:5.0f}")
    print(f"{name:<44}{' | '.join(cells)}", flush=True)


def settled_megabytes(pid: int) -> float:
    used = -1.0
    while used != (used := cpu_milliseconds(family(pid))):
        time.sleep(1)
    return megabytes(family(pid))


def report_memory(folder: Path) -> None:
    for program in PROGRAMS:
        argv = [*command(program, DOT_ENV), "sh", "-c", "echo; cat"]
        with subprocess.Popen(
            argv, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as run:
            run.stdout.readline()
            sizes = [settled_megabytes(run.pid)]
            for turn in range(2):
                for number in range(10_000):
                    (folder / f"new{turn}" / str(number)).mkdir(parents=True)
                settled_megabytes(run.pid)
                shutil.rmtree(folder / f"new{turn}")
                sizes.append(settled_megabytes(run.pid))
        print("  MB, as 10,000 folders come and go twice:", *(f"{size:.1f}" for size in sizes))


def written(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def with_submodules(folder: Path, count: int) -> Path:
    filled(folder, 0)
    for name in map(str, range(count)):
        own = folder / ".git/modules" / name
        written(own / "HEAD", "ref: refs/heads/main\n")
        written(own / "config", f"[core]\n\tworktree = ../../../{name}\n")
        (own / "hooks").mkdir()
        written(folder / name / ".git", f"gitdir: ../.git/modules/{name}\n")
    return folder


def with_worktrees(folder: Path, count: int) -> Path:
    filled(folder, 0)
    for name in map(str, range(count)):
        own, pointer = folder / ".git/worktrees" / name, folder.parent / "trees" / name / ".git"
        written(own / "HEAD", "ref: refs/heads/main\n")
        written(own / "commondir", "../..\n")
        written(own / "gitdir", f"{pointer}\n")
        written(pointer, f"gitdir: {own}\n")
    return folder


def main(home: Path) -> None:
    become_subreaper()
    small, large = filled(home / "small", 100), filled(home / "large", 300_000)
    report("100 files", small, {})
    report("1,000 submodules", with_submodules(home / "modules", 1000), {})
    report("500 worktrees", with_worktrees(home / "main", 500), {})
    for count in (2000, 5000):
        folders = [f"~/many/{number}" for number in range(count)]
        for number in range(count):
            (home / "many" / str(number)).mkdir(parents=True, exist_ok=True)
        report(f"{count:,} folders in allow_write", small, {"filesystem.allow_write": folders})
        denied = {"filesystem.deny_read": folders, "filesystem.home": "readable"}
        report(f"{count:,} folders in deny_read", small, denied)
    report("300,000 files in 30,000 folders", large, {})
    report("  with **/.env denied", large, DOT_ENV)
    report_memory(large)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=scratch, XDG_RUNTIME_DIR=scratch, PATH=path, LANG="C.UTF-8")
        main(Path(scratch))
