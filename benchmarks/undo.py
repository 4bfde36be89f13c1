"""Times checkpoints beside nono-py, a shadow git repository and `git status`.

Arguments replace the numbers of files, up to 300000; "real" stands for a clone of this
repository, or of $BENCH_REPOSITORY. Each figure is the median time on the clock, then processor
time, in ms. It takes about two and a half minutes.
"""

import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from enclave_tui.checkpoints.store import Limits, Store

ENCLAVE = str(Path(sys.executable).with_name("enclave"))
REPOSITORY = os.environ.get("BENCH_REPOSITORY") or str(Path(__file__).resolve().parent.parent)
SIZES = ["100", "10000", "100000", "real"]
GIT = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]
Work = Callable[[], object]


def run(*argv: str) -> None:
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def report(cases: dict[str, Work], rounds: int, before: Work = lambda: None) -> dict[str, float]:
    """Cases take turns, so that a busy moment slows them all alike."""
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in cases}
    for _ in range(rounds):
        for name, work in cases.items():
            before()
            started, used = time.perf_counter(), processor_seconds()
            work()
            samples[name].append((time.perf_counter() - started, processor_seconds() - used))
    medians = {}
    for name, pairs in samples.items():
        medians[name], used = (statistics.median(each) for each in zip(*pairs, strict=True))
        print(f"  {name:<44}{medians[name] * 1000:10.1f}{used * 1000:10.1f}", flush=True)
    return medians


def build(size: str, folder: Path) -> Path:
    """Makes a repository with packed history, and returns a file to edit."""
    if size == "real":
        run("git", "clone", "-q", "--no-local", REPOSITORY, str(folder))
        os.chdir(folder)
        return folder / "README.md"
    rng = random.Random(1)
    for number in range(int(size)):
        path = folder / f"{number // 2500}/{number // 50 % 50}/{number}.txt"
        if number % 50 == 0:
            path.parent.mkdir(parents=True)
        path.write_text(rng.randbytes(2500 if int(size) <= 10000 else 250).hex())
    os.chdir(folder)
    run(*GIT, "init", "-q")
    run(*GIT, "-c", "core.bigFileThreshold=1", "add", ".")
    run(*GIT, "commit", "-qm", "first")
    run(*GIT, "gc", "-q")
    return path


def measure(size: str, scratch: Path) -> None:
    workspace = scratch / "project"
    edited = build(size, workspace)
    shadow_git = [*GIT, f"--git-dir={scratch}/shadow", f"--work-tree={workspace}"]
    run("git", "init", "-q", "--bare", f"{scratch}/shadow")
    os.sync()

    def edit() -> None:
        edited.write_text(os.urandom(100).hex())
        time.sleep(0.03)

    def shadow() -> None:
        run(*shadow_git, "add", "-A")
        run(*shadow_git, "write-tree")

    stores: list[Store] = []

    def at_launch() -> None:
        stores.append(Store(str(workspace), Limits()))
        stores[-1].take("manual", "")

    def settle() -> None:
        """Does what a run does once its command has started."""
        while stores:
            stores.pop().save_cache()
        edit()

    def start_afresh() -> None:
        """Gives the next case a store that is empty, and a disk that has nothing left to write."""
        os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp(dir=scratch)
        os.sync()

    first: dict[str, Work] = {}
    later = {"next: enclave": at_launch, "next: git status": lambda: run("git", "status", "-s")}
    # nono refuses 300,000 entries.
    if find_spec("nono_py") and size != "300000":
        from nono_py import SnapshotManager

        managers = []

        def baseline() -> None:
            managers.append(SnapshotManager(os.environ["XDG_STATE_HOME"], [str(workspace)]))
            managers[-1].create_baseline()

        first["first: nono-py"] = baseline
        later["next: nono-py"] = lambda: managers[-1].create_incremental()
    # Ours is last, so that its store is the one that stays in use.
    report(first | {"first: enclave": at_launch}, 5 if size == "10000" else 1, start_afresh)
    # It writes a file for each of ours, and removing those would take longer than all the rest.
    has_shadow = size == "real" or int(size) <= 10000
    if has_shadow:
        report({"first: shadow git": shadow}, 1)
    report(later, 5, settle)
    live = {"command: enclave": in_a_live_run(workspace)}
    report(live | ({"command: shadow git": shadow} if has_shadow else {}), 9, edit)
    run("git", "checkout", "-q", ".")
    if size in ("100", "real"):
        report_launch()


def in_a_live_run(workspace: Path) -> Work:
    store = Store(str(workspace), Limits())
    if sys.platform != "linux":
        return lambda: store.take("command", "make")
    from enclave_tui.checkpoints.watcher import Watcher

    watcher = Watcher()
    store.scanner.on_folder = watcher.watch
    first = store.take("manual", "", dirty=watcher.take_dirty())
    if not watcher.is_complete:
        print("  There are too few inotify watches, so each command scans everything.")

    def take() -> None:
        dirty = watcher.take_dirty() if watcher.is_complete else None
        store.take("command", "make", base=first, dirty=dirty)

    return take


def report_launch() -> None:
    def launch(enabled: str) -> Work:
        return lambda: run("env", f"ENCLAVE_SETTINGS=checkpoints.enabled={enabled}", *argv)

    argv = [ENCLAVE, "run", "true"]
    cases = {"launch: with checkpoints": launch("true"), "launch: without": launch("false")}
    with_them, without = report(cases, 41).values()
    print(f"  Checkpoints add {with_them / without - 1:.0%} to the launch.")
    print("  A launch's processor time leaves out the helper, which the run doesn't collect.")


def report_memory(scratch: Path) -> None:
    for megabytes in (2, 2000):
        (folder := scratch / str(megabytes)).mkdir()
        with open(folder / "large", "wb") as file:
            file.writelines([os.urandom(10**6)] * megabytes)
        process = subprocess.Popen([ENCLAVE, "checkpoint"], cwd=folder, stdout=subprocess.PIPE)
        # On Linux a child's peak is at least its parent's size at the fork.
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / (1e3 if sys.platform == "linux" else 1e6)
        print(f"  {f'peak memory, one file of {megabytes} MB':<44}{peak:10.1f} MB", flush=True)


def main() -> None:
    for size in sys.argv[1:] or ["memory", *SIZES]:
        scratch = Path(tempfile.mkdtemp(dir="/var/tmp")).resolve()
        for name in [name for name in os.environ if name.startswith(("XDG_", "ENCLAVE_"))]:
            del os.environ[name]
        os.environ["HOME"] = str(scratch / "home")
        os.mkdir(scratch / "home")
        print(f"{size} files" if size.isdecimal() else size, flush=True)
        try:
            report_memory(scratch) if size == "memory" else measure(size, scratch)
        finally:
            os.chdir("/")
            shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
