"""Times launches with very many files, folders and repositories, and weighs a run among them.

Each argument is another `enclave` to measure beside this one. It needs Linux, and takes about
two and a half minutes.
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

from launch import ENCLAVE, cpu_milliseconds, family, filled, megabytes, written

from enclave_tui.process.linux.processes import become_subreaper

PATIENCE_SECONDS = 4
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


def report(name: str, folder: Path, settings: dict[str, object], rounds: int = 7) -> None:
    """Programs take turns. A slow one gets fewer rounds."""
    samples: dict[str, list[tuple[float, float]]] = {program: [] for program in PROGRAMS}
    for _ in range(rounds + 1):
        for program, times in samples.items():
            if len(times) < 2 or sum(passed for passed, _ in times[1:]) < PATIENCE_SECONDS:
                with suppress(subprocess.CalledProcessError):
                    times.append(launch([*command(program, settings), "true"], folder))
    cells = []
    for times in samples.values():
        if len(times) < 2:
            cells.append(f"{'refused':>36}")
            continue
        passed, cpu = (statistics.median(each) * 1000 for each in zip(*times[1:], strict=True))
        cells.append(f"{passed:6.0f} ms, CPU {cpu:5.0f}, at first {times[0][0] * 1000:5.0f}")
    print(f"{name:<36}{' | '.join(cells)}", flush=True)


def settled_size(pid: int) -> str:
    """Returns a run's memory and watches, once it uses less than a twentieth of a core."""
    before = -100.0
    while (used := cpu_milliseconds(processes := family(pid))) - before > 75:
        before = used
        time.sleep(1.5)
    watches = 0
    for file in (file for each in processes for file in each.glob("fdinfo/*")):
        with suppress(FileNotFoundError):
            watches += file.read_text().count("inotify wd:")
    return f"{megabytes(processes):6.1f} MB, {watches:6,} watches"


def report_memory(folder: Path) -> None:
    argv = [*command(ENCLAVE, DOT_ENV), "sh", "-c", "echo; cat"]
    with subprocess.Popen(argv, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        print(f"{'  at rest':<36}{settled_size(run.pid)}", flush=True)
        for turn, how in enumerate(("removed", "moved away") * 2):
            for number in range(3000):
                (folder / "new" / str(number)).mkdir(parents=True)
            settled_size(run.pid)
            if how == "removed":
                shutil.rmtree(folder / "new")
            else:
                (folder / "new").rename(folder.with_name(f"trash{turn}"))
            print(f"{f'  3,000 more folders, {how}':<36}{settled_size(run.pid)}", flush=True)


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
    small, middle = filled(home / "small", 100), filled(home / "middle", 5000)
    modules, trees = with_submodules(home / "modules", 1000), with_worktrees(home / "main", 500)
    for number in range(5000):
        (home / "many" / str(number)).mkdir(parents=True)
    large = filled(home / "large", 300_000)
    os.sync()
    report("100 files", small, {}, 25)
    report("5,000 files in 500 folders", middle, {}, 25)
    report("1,000 submodules", modules, {})
    report("500 worktrees", trees, {})
    for count in (2000, 5000):
        folders = [f"~/many/{number}" for number in range(count)]
        report(f"{count:,} folders in allow_write", small, {"filesystem.allow_write": folders})
        denied = {"filesystem.deny_read": folders, "filesystem.home": "readable"}
        report(f"{count:,} folders in deny_read", small, denied)
    report("300,000 files in 30,000 folders", large, {})
    report("  with checkpoints off", large, {"checkpoints.enabled": False})
    report("  with **/.env denied", large, DOT_ENV)
    report_memory(large)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=scratch, XDG_RUNTIME_DIR=scratch, PATH=path, LANG="C.UTF-8")
        main(Path(scratch))
