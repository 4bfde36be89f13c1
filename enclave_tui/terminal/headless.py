"""Keeps a pane's screen, and answers its queries, while no panel is attached.

It is a process of its own, so a crash of the emulator costs some output and never the command.
"""

import select
import time
from functools import partial

from enclave_tui.process.channel import receive, send
from enclave_tui.terminal.status import RETRY_SECONDS
from enclave_tui.terminal.viewer import Viewer


def follow(channel: int, run_pid: int) -> None:
    viewer = Viewer(partial(send, channel))
    is_sending, sent_at = False, 0.0
    while True:
        if select.select([channel], [], [], RETRY_SECONDS if is_sending else None)[0]:
            if not (message := receive(channel)):
                return
            for _ in viewer.handle(message):
                pass
        if viewer.is_live and (is_sending or viewer.emulator.status.unsent):
            is_sending = True
            if time.monotonic() - sent_at >= RETRY_SECONDS:
                is_sending, sent_at = viewer.emulator.status.send(run_pid), time.monotonic()
