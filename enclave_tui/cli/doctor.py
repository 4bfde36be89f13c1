"""`enclave doctor` runs the checks, and prints them for people or for scripts."""

import argparse
import io
import json
import os
import shutil
import signal
import sys
import textwrap
import time
from collections.abc import Iterable
from contextlib import closing

from enclave_tui.cli.options import add_settings_options, selection_from
from enclave_tui.doctor.check import MARKS, Check, Status, summary

_COLOURS: dict[Status, str] = {"ok": "32", "info": "2", "warn": "33", "fail": "1;31", "skip": "2"}
_BOLD = "1"
_MARK_WIDTH, _TITLE_WIDTH = 7, 25
_INDENT = " " * (1 + _MARK_WIDTH)


def describe(parser: argparse.ArgumentParser) -> None:
    add_settings_options(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--judge", action="store_true", help="also test the judge, with two calls to its model"
    )
    parser.epilog = """It starts a real sandbox on throwaway files, and changes none of yours.

examples:
  enclave doctor                       this machine, and this workspace's settings
  enclave doctor -p free               the same, on another preset
  enclave doctor --judge               also have the judge rule on two commands
  enclave doctor --json | jq '.checks[] | select(.status == "fail")'

exit status: 1 if a check failed; otherwise 0, even with warnings."""


def main(arguments: argparse.Namespace) -> int:
    from enclave_tui.doctor.examination import examine

    # As exceptions, these let the throwaway files be removed.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with closing(examine(selection_from(arguments), test_judge=arguments.judge)) as running:
        checks = (_print_json if arguments.json else _print_rows)(running)
    return int(any(check.status == "fail" for check in checks))


def _print_json(running: Iterable[Check]) -> list[Check]:
    checks = list(running)
    ok = all(check.status != "fail" for check in checks)
    print(json.dumps({"ok": ok, "checks": [check._asdict() for check in checks]}))
    return checks


def _print_rows(running: Iterable[Check]) -> list[Check]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    started, checks = time.monotonic(), list[Check]()
    for check in running:
        if not checks or checks[-1].section != check.section:
            print(("\n" if checks else "") + _styled(check.section, _BOLD))
        checks.append(check)
        print(_row(check), flush=True)
    print(f"\n{_styled(summary(checks), _BOLD)} in {time.monotonic() - started:.1f} s")
    # They may have scrolled away.
    if failed := [check.title for check in checks if check.status == "fail"]:
        print(_styled("Failed:", _COLOURS["fail"]), ", ".join(dict.fromkeys(failed)))
    return checks


def _row(check: Check) -> str:
    mark = _styled(f"{MARKS[check.status]:<{_MARK_WIDTH}}", _COLOURS[check.status])
    if check.status in ("warn", "fail"):
        lines = [f" {mark}{_styled(check.title, _BOLD)}", *_indented(check.detail, _INDENT)]
        # On one line however long, so that it can be pasted.
        lines += [f"{_INDENT}{_styled('Fix:', _BOLD)} {check.fix}"] if check.fix else []
        return "\n".join(lines)
    detail = "\n".join(_indented(check.detail, _INDENT + " " * _TITLE_WIDTH)).lstrip()
    return f" {mark}{check.title:<{_TITLE_WIDTH - 1}} {detail}"


def _indented(text: str, indent: str) -> list[str]:
    lines = text.split("\n")
    if sys.stdout.isatty():
        width = max(30, shutil.get_terminal_size().columns - len(indent))
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [part for line in lines for part in wrapper.wrap(line)]
    return [indent + line for line in lines]


def _styled(text: str, code: str) -> str:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return f"\x1b[{code}m{text}\x1b[0m" if sys.stdout.isatty() and not plain else text
