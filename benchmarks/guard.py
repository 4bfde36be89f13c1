"""Times a ruling with 250 rules, and what holding execve adds to a command."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from enclave_tui.guard.ruling import Guard
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.settings import Layer, Settings

ENCLAVE = str(Path(sys.executable).with_name("enclave"))
PROGRAMS = ("git", "npm", "docker", "make", "cargo")
ALLOWED = tuple(f"{PROGRAMS[n % 5]} task{n}{'*' * (n % 2)}" for n in range(150))
DENIED = tuple(f"{PROGRAMS[n % 5] if n % 4 else '*'} * --harm{n}*" for n in range(100))
PIPELINE = "cd src && git diff --stat HEAD~1 | sort -rn | head -20 2>/dev/null; npm task146"
LINES = {
    "one command": "git status --short",
    "a line of five": PIPELINE,
    "behind timeout and bash -c": "timeout 60 bash -lc 'make task148 && rm -rf \"$(pwd)/out\"'",
    "a line of 50": "\n".join([PIPELINE] * 10),
    "a line of 500": "\n".join([PIPELINE] * 100),
    "a 10 kB here-document": "cat >a <<'END'\n" + "some text\n" * 1000 + "END",
    "a 100 kB here-document": "cat >a <<'END'\n" + "some text\n" * 10_000 + "END",
}
COMMANDS = 500
# Each child ends while its parent is in execve, and dash doesn't restart an interrupted call.
RACE = "dash -c '/bin/true & /bin/true & exec /bin/true' 2>/dev/null || echo failed"


def median_ms(work: Callable[[], object], rounds: int, clock: Callable[[], float]) -> float:
    samples = []
    for _ in range(rounds):
        started = clock()
        work()
        samples.append(clock() - started)
    return statistics.median(samples) * 1000


def rulings(workspace: str) -> None:
    rules = {"guard.allowed_commands": ALLOWED, "guard.denied_commands": DENIED}
    settings = Settings(workspace, [Layer("flags", "", {"preset": "protected", **rules})])
    guard = Guard(build_policy(settings))
    for name, line in LINES.items():
        rule = partial(guard.rule_line, line, workspace)
        took = median_ms(rule, 201 if len(line) < 200 else 11, time.process_time)
        print(f"{name:<36}{took:8.2f} ms  {rule().decision.verdict}")


def run(script: str, *, held: bool) -> bytes:
    rule = ['--set=guard.denied_commands=["shutdown"]'] * held
    argv = [ENCLAVE, "run", *rule, "--", "sh", "-c", 'sh -c "$0"', script]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True).stdout


def holding() -> None:
    loop = f"for i in $(seq {COMMANDS}); do %s; done"
    for held in (False, True):
        start, many = (
            median_ms(partial(run, script, held=held), 3, time.perf_counter)
            for script in (":", loop % "/bin/true")
        )
        name = "held" if held else "not held"
        print(f"{name + ': launch':<36}{start:8.2f} ms")
        print(f"{name + ': each /bin/true':<36}{(many - start) / COMMANDS:8.2f} ms")
    failed = run(loop % RACE, held=True).count(b"failed")
    print(f"{'execs interrupted in a signal race':<36}{failed:8} of {COMMANDS}")


def main() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        home = os.path.realpath(scratch)
        os.environ.clear()
        os.environ.update(HOME=home, PATH="/usr/local/bin:/usr/bin:/bin", LANG="C.UTF-8")
        os.mkdir(workspace := f"{home}/shop")
        os.mkdir(runtime := f"{home}/run", 0o700)
        os.environ["XDG_RUNTIME_DIR"] = runtime
        os.chdir(workspace)
        rulings(workspace)
        if sys.platform == "linux":
            holding()


if __name__ == "__main__":
    main()
