"""No code of a widget runs without its children, whenever the widget or the app goes."""

import asyncio
import inspect

import pytest
from support import PATIENCE
from textual import events
from textual.containers import Vertical
from textual.widget import Widget
from textual.widgets import Static

from enclave_tui.widgets.dialogs import Modal
from enclave_tui.widgets.textual_internals import OrderlyApp, is_removed


class Busy(Widget):
    """Looks for its child in every way that a widget's code is run, as often as it can."""

    looks = 0

    def compose(self):
        yield Vertical(Static())

    def look(self):
        self.query_one(Static)
        self.looks += 1

    def on_mount(self):
        self.look()
        self.set_interval(0.001, self.look)
        self.run_worker(self.keep_looking())
        self.call_after_refresh(self.start_more)

    def start_more(self):
        self.look()
        self.run_worker(self.keep_looking(), group="more", exclusive=True)
        self.call_after_refresh(self.start_more)

    async def keep_looking(self):
        while True:
            self.look()
            await asyncio.sleep(0)


class BusyDialog(Modal):
    def compose(self):
        yield Busy()


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)


async def test_a_widget_or_a_dialog_is_removed_at_any_moment():
    async with (app := OrderlyApp()).run_test():
        for count in range(25):
            app.screen.mount(busy := Busy())
            await turns(count)
            await busy.remove()
            assert busy.looks
            app.push_screen(dialog := BusyDialog())
            await turns(count)
            await dialog.dismiss()
        await until(lambda: not app.workers)


@pytest.mark.parametrize("count", range(10))
async def test_the_app_exits_at_any_moment(count):
    async with (app := OrderlyApp()).run_test():
        app.screen.mount(busy := Busy())
        await turns(count)
        app.exit()
        await until(lambda: not app.is_running)
        # Nothing starts that could never finish.
        app.run_worker(work := busy.keep_looking())
        assert inspect.getcoroutinestate(work) == inspect.CORO_CLOSED
    assert busy.looks and app.return_code == 0


async def test_a_removed_widget_starts_no_work():
    async with (app := OrderlyApp()).run_test():
        await app.screen.mount(busy := Busy())
        await busy.remove()
        busy.run_worker(work := busy.keep_looking())
        await until(lambda: inspect.getcoroutinestate(work) == inspect.CORO_CLOSED)
        await app.screen.mount(busy)
        assert not is_removed(busy)


async def test_a_callback_outlives_the_dialog_that_was_open_when_it_was_asked_for():
    async with (app := OrderlyApp()).run_test():
        await app.screen.mount(label := Static())
        for count in range(12):
            called = []
            app.push_screen(dialog := BusyDialog())
            label.call_after_refresh(called.append, 1)
            await turns(count)
            await dialog.dismiss()
            await until(called.__len__)
            assert called == [1]


async def test_a_click_misses_a_widget_that_has_gone_since_the_last_frame():
    async with (app := OrderlyApp()).run_test() as pilot:
        await app.screen.mount(label := Static("words"))
        await pilot.pause()
        assert app.screen.get_widget_and_offset_at(1, 0)[0] is label
        with app.batch_update():
            label.remove()
            await until(lambda: not label.parent)
            await app.on_event(events.MouseDown(None, 1, 0, 0, 0, 1, False, False, False))
