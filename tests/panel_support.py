"""Drives the whole panel by keys, against real runs."""

import asyncio
import contextlib
import os
import subprocess
import sys
import time

from support import ENCLAVE, PATIENCE, wait_for
from textual import events
from textual.keys import _character_to_key

from enclave_tui.panel.app import PanelApp
from enclave_tui.panel.shared.guarded_dialog import GuardedDialog
from enclave_tui.protocol.control_client import Logged
from enclave_tui.protocol.log import Entry
from enclave_tui.protocol.panes import live_panes
from enclave_tui.settings.scopes import Selection

CROSS = "ctrl+right_square_bracket"
WIDE, NARROW = (160, 48), (80, 24)
PANEL = [sys.executable, "-c", "import sys, enclave_tui.cli as c; sys.exit(c.panel_main())"]
SHELL = ["env", "PS1=ready> ", "bash", "--norc"]


# A key has bubbled to its binding long before; only a flood keeps the queues full for longer.
_MOST_TURNS, _QUIET_TURNS = 100, 3


def key_event(key):
    if len(key) == 1:
        return events.Key(_character_to_key(key), key)
    return events.Key(key, "\r" if key == "enter" else None)


def burst(*keys):
    """Keys that were made at one moment, however busy this machine is."""
    made = [key_event(key) for key in keys]
    for event in made:
        event.time = made[0].time
    return made


class Driver:
    """Keys, clicks and waits, on any tab."""

    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    def strips(self):
        return self.app.screen._compositor.render_strips()

    def rows(self):
        return [strip.text for strip in self.strips()]

    def text(self):
        return "\n".join(self.rows())

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"Timed out on this screen:\n{self.text()}"
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text() for text in texts))

    def send(self, *keys):
        """All at once, as from a fast typist or a slow link."""
        for event in burst(*keys):
            self.app.post_message(event)

    async def handled(self):
        """Counts turns of the event loop: on a busy machine, a pause may pass with none."""
        await self.pilot.pause(0.01)
        quiet = 0
        for _ in range(_MOST_TURNS):
            screens = self.app.screen_stack
            nodes = [self.app, *screens, *(w for each in screens for w in each.walk_children())]
            quiet = 0 if any(node.message_queue_size for node in nodes) else quiet + 1
            if quiet == _QUIET_TURNS:
                return
            await asyncio.sleep(0)

    async def press(self, *keys):
        for key in keys:
            self.send(key)
            await self.handled()

    async def enter(self, line):
        self.send(*line, "enter")
        await self.handled()

    async def click(self, text):
        await self.sees(text)
        y, row = next((y, row) for y, row in enumerate(self.rows()) if text in row)
        # Through the app, as from a terminal: the pilot's clicks go straight to the screen.
        for kind in (events.MouseDown, events.MouseUp):
            self.app.post_message(kind(None, row.index(text), y, 0, 0, 1, False, False, False))
        await self.handled()

    async def dialog_ready(self):
        """Some dialogs ignore their keys at first."""
        dialog = self.app.screen
        if isinstance(dialog, GuardedDialog):
            await self.until(lambda: dialog.is_ready_at(key_event("y").time))

    async def confirm(self, key):
        """Presses a dialog's key until it closes: a long question turns its pages first."""
        dialog, deadline = self.app.screen, time.monotonic() + PATIENCE
        await self.dialog_ready()
        while self.app.screen is dialog:
            assert time.monotonic() < deadline, f"This dialog stayed open:\n{self.text()}"
            await self.press(key)


class Panel(Driver):
    """Drives the Run tab too."""

    def __init__(self, app, pilot):
        super().__init__(app, pilot)
        side = app.run_tab.side
        self.queue, self.blocked, self.network = side.queue, side.blocked, side.network

    @property
    def pane(self):
        return self.app.run_tab.pane.terminal

    async def allow(self, text, key):
        """Goes to the newest row of the Blocked feed, which shows `text`, and presses the key."""
        await self.until(lambda: self.app.runs.feed.unseen)
        await self.press(CROSS)
        await self.sees(text)
        await self.delay_passed()
        await self.press(key)

    def warn(self, words):
        """Gives a notice from the one live run, with no request beside it."""
        (run,) = self.app.runs.live.values()
        self.app.runs.apply(Logged(run, Entry(time.time(), run.id, "notice", words)))

    async def waiting(self, count):
        await self.until(lambda: len(self.app.runs.waiting) == count)

    async def delay_passed(self):
        await self.until(lambda: hasattr(self.app.focused, "input_delay"))
        await self.until(lambda: self.app.focused.input_delay.has_passed)

    async def answer(self, key):
        """Goes to the queue if need be, and presses the key once it works."""
        await self.until(lambda: self.app.runs.waiting)
        if not hasattr(self.app.focused, "input_delay"):
            await self.press(CROSS)
        await self.delay_passed()
        await self.press(key)


@contextlib.asynccontextmanager
async def open_panel(command=(), *, size=WIDE, workspace=None, leave_running=False, **selection):
    app = PanelApp(Selection(str(workspace or os.getcwd()), **selection), command)
    async with app.run_test(size=size, notifications=True) as pilot:
        try:
            yield Panel(app, pilot)
        finally:
            ending = [] if leave_running else [pane.terminal for pane in app.run_tab.panes]
            pids = {terminal.pid for terminal in ending if terminal.pid}
            for terminal in ending:
                terminal.stop()
    # Or the test's next panel would show them.
    wait_for(lambda: not pids or not pids & set(live_panes().values()), "the panes to end")


class OutsideRun:
    """An `enclave run` in another terminal."""

    def __init__(self, *command, flags=(), cwd=None):
        self.process = subprocess.Popen(
            [ENCLAVE, "run", *flags, "--", *command],
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def send_line(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    async def output(self):
        await asyncio.to_thread(self.process.wait, PATIENCE)
        return self.process.stdout.read()


def asking(*argv, options=(), **run_options):
    return OutsideRun("enclave", "unboxexec", *options, "--", *argv, **run_options)
