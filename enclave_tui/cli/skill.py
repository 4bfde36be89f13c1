"""`enclave skill` prints or installs the skill that teaches an agent to work in the sandbox."""

import argparse
import itertools
import os
import stat
import sys
from contextlib import ExitStack, suppress
from importlib import resources

from enclave_tui.base.errors import EnclaveError
from enclave_tui.cli.options import current_workspace

PLACE = ".claude/skills/enclave/SKILL.md"


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-i", "--install", action="store_true", help=f"write it to {PLACE}")
    parser.epilog = """examples:
  enclave skill --install              for Claude Code, in this project
  enclave skill >> AGENTS.md           for an agent that reads no skills"""


def main(arguments: argparse.Namespace) -> int:
    if not arguments.install:
        sys.stdout.buffer.write(skill_text())
        return 0
    backup = _install(current_workspace())
    print(f"The skill is installed at {PLACE}")
    if backup:
        print(f"The file that was there said something else, and is kept beside it as {backup}")
    return 0


def skill_text() -> bytes:
    return resources.files("enclave_tui.agents").joinpath("SKILL.md").read_bytes()


def _install(workspace: str) -> str | None:
    """Installs the skill. Returns the backup's name, if a different file was in its place."""
    *folders, name = PLACE.split("/")
    text = skill_text()
    with ExitStack() as opened:
        # A sandbox can plant links here, so each step is taken from the last and follows none.
        folder = os.open(workspace, os.O_RDONLY)
        opened.callback(os.close, folder)
        for step in folders:
            with suppress(FileExistsError):
                os.mkdir(step, dir_fd=folder)
            folder = _open(step, folder, stat.S_IFDIR)
            opened.callback(os.close, folder)

        taken, backup = os.listdir(folder), None
        if name in taken:
            with open(_open(name, folder, stat.S_IFREG), "rb") as file:
                if file.read(len(text) + 1) == text:
                    return None
            backups = (f"{name}.{number}.bak" for number in itertools.count(1))
            backup = next(each for each in backups if each not in taken)
            os.rename(name, backup, src_dir_fd=folder, dst_dir_fd=folder)
        new = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        with open(new, "wb") as created:
            created.write(text)
        return backup


def _open(name: str, folder: int, kind: int) -> int:
    found = stat.S_IFMT(os.lstat(name, dir_fd=folder).st_mode)
    if found != kind:
        expected = "a folder" if kind == stat.S_IFDIR else "a regular file"
        what = "a link" if found == stat.S_IFLNK else f"not {expected}"
        raise EnclaveError(
            f"Can't install {PLACE}, because {name} is {what}. Remove it, "
            "or save the output of `enclave skill` where you want it."
        )
    return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
