"""A panel whose terminal has gone exits, whether or not a SIGHUP tells it so."""

import os
import select
import subprocess
import termios

import pytest
from pane_support import listed
from panel_support import PANEL
from support import PATIENCE, wait_for


@pytest.mark.parametrize("script", ["printf 'is %s' up; cat", "yes 'is up'"], ids=["quiet", "busy"])
def test_it_exits_with_no_signal_and_its_pane_runs_on(scratch, script):
    master, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    # This is not its controlling terminal, so closing it sends no signal.
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    panel = subprocess.Popen([*PANEL, "sh", "-c", script], start_new_session=True, **streams)
    os.close(terminal)
    try:
        with open(master, "rb", buffering=0) as window:
            seen = b""
            while b"is up" not in seen:
                assert select.select([window], [], [], PATIENCE)[0], seen
                seen += window.read(1 << 16)
        assert panel.wait(10) == 129
    finally:
        panel.kill()
        panel.wait()
    wait_for(lambda: len(listed()) == 1)
