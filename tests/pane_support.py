"""Starts detached runs, looks at their screens as a panel would, and ends what a test leaves."""

import json
import os
import select
import signal
import subprocess
import time
from contextlib import suppress
from functools import partial

from support import PATIENCE, enclave

from enclave_tui.process.channel import receive, send
from enclave_tui.protocol import panes


def detached(script, *flags):
    result = enclave("run", "--detach", *flags, "--", "sh", "-c", script)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def listed():
    return {run["id"]: run for run in map(json.loads, enclave("ps", "--json").stdout.splitlines())}


def _processes():
    """Each live process's parent and command."""
    listing = subprocess.check_output(["ps", "-axww", "-o", "pid=,ppid=,stat=,command="], text=True)
    rows = ([*line.split(None, 3), ""] for line in listing.splitlines())
    return {int(row[0]): (int(row[1]), row[3]) for row in rows if row[2][0] != "Z"}


def is_running(pid):
    return pid in _processes()


def pane_server_of(pane_id):
    return _processes()[panes.live_panes()[pane_id]][0]


def children_of(pid):
    return [child for child, (parent, _) in _processes().items() if parent == pid]


def headless_of(pane_id):
    run = panes.live_panes()[pane_id]
    return next((pid for pid in children_of(pane_server_of(pane_id)) if pid != run), None)


def end_panes(control_folder):
    """Stops the panes whose sockets are there, and waits for their servers to go."""
    runs = [int(path.name.split(".")[1]) for path in control_folder.glob("*.pane")]
    known = _processes() if runs else {}
    parents = [known[run][0] for run in runs if run in known]
    servers = {pid for pid in parents if "terminal.pane_server" in known.get(pid, (0, ""))[1]}
    for server in servers:
        with suppress(ProcessLookupError):
            os.kill(server, signal.SIGTERM)
    deadline = time.monotonic() + PATIENCE
    while servers and servers & _processes().keys():
        assert time.monotonic() < deadline, f"These pane servers stay: {servers}"
        time.sleep(0.05)


class Onlooker:
    """A viewer with no panel around it."""

    def __init__(self, pane_id, take=True):
        from enclave_tui.terminal.viewer import Viewer

        self.channel = panes.call(pane_id, panes.live_panes()[pane_id], "attach", take)
        self.send = partial(send, self.channel)
        self.viewer, self.ending = Viewer(self.send), None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.channel)

    def step(self):
        assert select.select([self.channel], [], [], PATIENCE)[0], self.text()
        message = receive(self.channel)
        if message[:1] in ((), ("ended",)):
            self.ending = message
        list(self.viewer.handle(message))

    def text(self):
        if not self.viewer.is_live:
            return ""
        self.viewer.emulator.update()
        rows = self.viewer.emulator.display.rows
        return "\n".join(rows[y].text for y in sorted(rows)).rstrip("\n")

    def sees(self, text):
        while text not in self.text():
            assert self.ending is None, (self.ending, self.text())
            self.step()
