"""A stand-in for an agent, on a real terminal, for the tests of restarts."""

import os
import re
from pathlib import Path

from support import ENCLAVE, Terminal, enclave, flags, write

# It says how it was started, and then runs each line that it is given.
AGENT = """#!/bin/sh
echo "started: $* ."
case "$*" in *--resume*) [ ! -e forgotten ] || exit 1; esac
while read -r line; do (eval "$line"); echo "status=$?"; done
"""


def install_agent(monkeypatch, name="gemini"):
    folder = write(Path.cwd() / "bin" / name, AGENT, 0o755).parent
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def in_terminal(*command, settings=None):
    return Terminal(ENCLAVE, "run", *flags(settings), "--", *command)


def started(terminal):
    return terminal.expect(r"started: (.*?) ?\.\r")[1].split()


def succeeds(terminal, line):
    terminal.type(f"{line}\n")
    return terminal.expect(r"status=(\d+)\r")[1] == "0"


def grant_scopes():
    return re.findall(r'"scope": "(\w+)"', enclave("grants", "--json").stdout)
