"""`enclave trust`, and the same question when a run meets untrusted files."""

import argparse
import os
import sys
import termios
import textwrap
from typing import TextIO

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path
from enclave_tui.cli.options import add_settings_options, selection_from
from enclave_tui.protocol.peers import is_inside_a_run
from enclave_tui.settings import trust
from enclave_tui.settings.scopes import merge, read_layers, workspace_contents
from enclave_tui.settings.trust_review import FileReview, review

_STATES = {"new": "is not trusted yet. It would", "changed": "has changed. It would now"}
_YES = ("t", "trust", "y", "yes")
_NO = ("", "q", "quit", "n", "no")
_WITHOUT = ("w", "without")


def describe(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("-y", "--yes", action="store_true", help="trust the files without asking")
    choice.add_argument("--revoke", action="store_true", help="stop trusting this workspace")
    add_settings_options(parser)
    parser.epilog = """A workspace's settings act only once trusted, and again after each change.

examples:
  enclave trust                        see what the files would loosen, and decide
  enclave trust --yes                  in a script, for files that you wrote
  enclave trust --revoke"""


def main(arguments: argparse.Namespace) -> int:
    if is_inside_a_run():
        raise EnclaveError(
            "Trust can't be changed from inside a run. "
            "Use `enclave trust` in another terminal, or /workspace-trust in the panel."
        )
    selection = selection_from(arguments)._replace(ignore_untrusted=False)
    workspace = selection.workspace
    if arguments.revoke:
        trust.revoke(workspace)
        print(f"Nothing in {short_path(workspace)} is trusted now.")
        return 0

    contents = workspace_contents(selection, merge(workspace, read_layers(selection)))
    pending = trust.untrusted(workspace, contents)
    if not pending:
        _show_trusted(contents)
        return 0
    if arguments.yes:
        _show(review(pending), sys.stdout)
    elif not (os.isatty(0) and os.isatty(2)):
        _show(review(pending), sys.stdout)
        raise EnclaveError("There is no terminal to ask on. To trust this: enclave trust --yes")
    elif _ask(pending, "Trust this? [y/N] ", _YES + _NO) not in _YES:
        raise EnclaveError("Nothing was trusted.")
    _grant(workspace, pending)
    print(f"Trusted {' and '.join(short_path(file.name) for file in pending)}.")
    return 0


def ask_about(untrusted: trust.Untrusted) -> bool:
    """Asks whether to trust the files (True) or go on without them (False). Quitting raises."""
    question = "[t]rust, go on [w]ithout these files and their restrictions, or [Q]uit? "
    answer = _ask(untrusted.files, question, _YES + _WITHOUT + _NO)
    if answer in _NO:
        raise untrusted
    if answer in _YES:
        _grant(untrusted.workspace, untrusted.files)
    return answer in _YES


def _grant(workspace: str, shown: list[trust.UntrustedFile]) -> None:
    trust.grant(workspace, {file.name: file.content for file in shown})


def _show_trusted(contents: trust.Contents) -> None:
    if not contents:
        print("No file in this workspace needs trust.")
        return
    for file in review([trust.UntrustedFile(*pair, None) for pair in contents.items()]):
        _show_file(f"{file.name} is trusted to:", file, sys.stdout)
    print("To withdraw that: enclave trust --revoke")


def _show(reviews: list[FileReview], stream: TextIO) -> int:
    """Prints the reviews, and returns how many rows they took."""
    return sum(_show_file(f"{r.name} {_STATES[r.state]}:", r, stream) for r in reviews)


def _show_file(heading: str, file: FileReview, stream: TextIO) -> int:
    rows = [heading]
    for mark, lines in (("!", file.loosens), ("-", file.other)):
        rows += (row for line in lines for row in _bullet(mark, line, stream))
    print(*rows, "", sep="\n", file=stream, flush=True)
    return len(rows) + 1


def _bullet(mark: str, line: str, stream: TextIO) -> list[str]:
    if not stream.isatty():
        return [f"  {mark} {line}"]
    return textwrap.wrap(
        line,
        max(_size(stream).columns - 1, 20),
        initial_indent=f"  {mark} ",
        subsequent_indent=" " * 6,
        break_on_hyphens=False,
    )


def _size(terminal: TextIO) -> os.terminal_size:
    size = os.get_terminal_size(terminal.fileno())
    return size if all(size) else os.terminal_size((80, 24))


def _ask(files: list[trust.UntrustedFile], question: str, answers: tuple[str, ...]) -> str:
    reviews = review(files)
    if _show(reviews, sys.stderr) >= _size(sys.stderr).lines - 1:
        # The top has scrolled away, and the gravest lines with it.
        for file in reversed([file for file in reviews if file.loosens]):
            gravest = file._replace(loosens=file.loosens[:3], other=[])
            _show_file(f"Above all, {file.name} would:", gravest, sys.stderr)
    while True:
        # What was typed before the question appeared is no answer to it.
        termios.tcflush(0, termios.TCIFLUSH)
        print(question, end="", file=sys.stderr, flush=True)
        if (answer := _read_line()) in answers:
            return answer


def _read_line() -> str:
    """Reads a line a byte at a time, because what follows it belongs to the command."""
    line = b""
    while (byte := os.read(0, 1)) not in (b"\n", b"\r"):
        if not byte:
            print(file=sys.stderr)
            return ""
        line += byte
    return line.decode(errors="replace").strip().lower()
