"""Keeps a pane's screen, and answers its queries, while no panel is attached.

It is a process of its own, so a crash of the emulator costs some output and never the command.
"""

from functools import partial

from enclave_tui.process.channel import receive, send
from enclave_tui.terminal.viewer import Viewer


def follow(channel: int) -> None:
    viewer = Viewer(partial(send, channel))
    while message := receive(channel):
        for _ in viewer.handle(message):
            pass
