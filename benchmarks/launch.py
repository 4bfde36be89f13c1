"""Times `enclave run` and `enclave unboxexec`, and weighs an idle run.

Every launch has a user config, a hidden home and checkpoints, unless its row says otherwise.
sandbox-runtime's `srt` and `codex` are measured beside them when they are on PATH, and so is each
other `enclave` that is given as an argument. It takes about a minute and a half.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from enclave_tui.base import locations

ENCLAVE = str(Path(sys.executable).with_name("enclave"))
ROUNDS = 30
PYTHON = [sys.executable, "-c", "pass"]
RUN = [ENCLAVE, "run"]


def medians(cases: dict[str, tuple[list[str], Path]]) -> dict[str, float]:
    """Cases take turns, so that a busy moment slows them all alike."""
    samples: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(ROUNDS + 1):
        for name, (argv, folder) in cases.items():
            started = time.perf_counter()
            subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, check=True)
            samples[name].append(time.perf_counter() - started)
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def report(cases: dict[str, list[str] | tuple[list[str], Path]]) -> None:
    placed = {n: c if isinstance(c, tuple) else (c, Path.cwd()) for n, c in cases.items()}
    results = medians({"python -c pass": (PYTHON, Path.cwd()), **placed})
    for name, seconds in results.items():
        print(f"{name:<44}{seconds * 1000:7.1f} ms {seconds / results['python -c pass']:6.1f}×")
    print(flush=True)


def peers() -> dict[str, list[str]]:
    found = {"srt": ["srt"]} if shutil.which("srt") else {}
    if codex := shutil.which("codex"):
        words = ["sandbox", "-P", ":workspace", "--"]
        found["codex from npm"] = [codex, *words]
        for native in Path(codex).resolve().parents[2].glob("codex-*/vendor/*/bin/codex"):
            found["codex, native"] = [str(native), *words]
    return found


def family(pid: int) -> list[Path]:
    """The /proc folders of a process and its descendants."""
    children = (file.read_text().split() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    below = [each for pids in children for child in pids for each in family(int(child))]
    return [Path(f"/proc/{pid}"), *below]


def megabytes(processes: list[Path]) -> float:
    sizes = (re.search(r"Pss: +(\d+)", (each / "smaps_rollup").read_text()) for each in processes)
    return sum(int(size[1]) for size in sizes if size) / 1000


def cpu_milliseconds(processes: list[Path]) -> float:
    threads = (file for each in processes for file in each.glob("task/*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in threads) / 1e6


def report_idle(name: str, words: list[str]) -> None:
    with subprocess.Popen([*words, "sleep", "6"], stdin=subprocess.DEVNULL) as run:
        # A run sets its watches up once it has lasted two seconds.
        time.sleep(3.5)
        processes = [p for p in family(run.pid) if (p / "comm").read_text() != "sleep\n"]
        before = cpu_milliseconds(processes)
        time.sleep(2)
        used = cpu_milliseconds(processes) - before
        print(f"{name + ', idle':<44}{megabytes(processes):7.1f} MB, {used:.1f} ms of CPU in 2 s")


def report_bulk_output() -> None:
    script = "echo; enclave unboxexec -- head -c {} /dev/zero | cat > /dev/null; echo; sleep 1"
    for size in (10**8, 10**9):
        allowed = ["--set", 'unboxexec_allowed_commands=["head"]']
        argv = [*RUN, *allowed, "sh", "-c", script.format(size)]
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as run:
            run.stdout.readline()
            started = time.perf_counter()
            run.stdout.readline()
            rate = size / 1e6 / (time.perf_counter() - started)
            name, memory = f"unboxexec, {size // 10**6} MB of output", megabytes(family(run.pid))
            print(f"{name:<44}{rate:7.0f} MB/s, {memory:.1f} MB", flush=True)


def filled(folder: Path, files: int) -> Path:
    for number in range(files):
        path = folder / str(number // 1000) / str(number // 10) / f"{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


def written(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def repository(folder: Path, files: int) -> Path:
    for path in filled(folder, files).glob("*/*/*.txt"):
        path.write_text(f"{path.name}\n")
    for words in (["add", "."], ["commit", "-qm", "Start"], ["gc", "-q"]):
        subprocess.run(["git", "-c", "gc.auto=0", *words], cwd=folder, check=True)
    return folder


def main(home: Path) -> None:
    for secret in (".ssh/id", ".aws/config", ".config/gh/hosts.yml", ".npmrc", ".bash_history"):
        written(home / secret, "")
    written(home / ".gitconfig", "[user]\nname = Ann\nemail = ann@example.com\n")
    config = '[network]\nallowed_domains = ["docs.python.org"]\n'
    written(Path(locations.config_folder(), "config.toml"), config)
    small, large = repository(home / "small", 100), repository(home / "large", 5000)
    os.chdir(small)
    true = [*RUN, "--", "true"]

    def run_with(key: str, value: object) -> tuple[list[str], Path]:
        """Makes a project with one setting of its own."""
        folder = repository(home / key, 100)
        written(Path(locations.private_settings(str(folder))), f"{key} = {json.dumps(value)}")
        return true, folder

    profile = "(version 1)(allow default)(deny file-write*)"
    profile += '(allow file-write* (subpath (param "WORKDIR")))'
    report(
        {
            "enclave run -- true": true,
            "  with checkpoints off": run_with("checkpoints.enabled", False),
            "  under protected": run_with("preset", "protected"),
            "  with an option": [*RUN, "--preset", "isolated", "--", "true"],
            "  with the home readable": run_with("filesystem.home", "readable"),
            "  with **/.env denied": run_with("filesystem.deny_read", ["**/.env"]),
            "  with an allow pattern": run_with("unboxexec_allowed_commands", ["true"]),
            "  with a custom profile": run_with("sandbox_profile", profile),
            "  in a repository of 5,000 files": (true, large),
            **{other: [other, *true[1:]] for other in sys.argv[1:]},
            **{f"{name} true": [*words, "true"] for name, words in peers().items()},
        }
    )
    for name, words in {"enclave run": [*RUN, "--"], **peers()}.items():
        report_idle(name, words)
    with subprocess.Popen([ENCLAVE, "requests", "--follow"]) as watcher:
        report_idle("enclave run, watched", [*RUN, "--"])
        watcher.terminate()
    report_bulk_output()
    allowed = 'unboxexec_allowed_commands=["true"]'
    subprocess.run(
        [*RUN, "--set", allowed, sys.executable, "-c", Path(__file__).read_text()], check=True
    )


if __name__ == "__main__":
    if os.environ.get("ENCLAVE_SANDBOX"):
        report(
            {
                "enclave unboxexec -- true": ["enclave", "unboxexec", "--", "true"],
                "  with --timeout": ["enclave", "unboxexec", "--timeout", "9", "--", "true"],
            }
        )
    else:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            path = os.environ["PATH"]
            os.environ.clear()
            os.environ.update(HOME=scratch, XDG_RUNTIME_DIR=scratch, PATH=path, LANG="C.UTF-8")
            main(Path(scratch))
