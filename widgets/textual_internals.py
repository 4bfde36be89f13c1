"""Every use of Textual's private members and modules. Check these when Textual is upgraded."""

import codecs
import inspect
import os
import select
import signal
import termios
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from weakref import WeakSet

from textual import events
from textual._context import active_message_pump
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.await_remove import AwaitRemove
from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode
from textual.drivers import linux_driver
from textual.errors import NoWidget
from textual.geometry import Offset, Region
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.style import Style
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import OptionList
from textual.worker import Worker
from textual.worker_manager import WorkerManager

from enclave_tui.widgets.signals import call_on_signal

if TYPE_CHECKING:
    from textual.widgets import TextArea

Result = TypeVar("Result")
# The widgets whose removal has begun. It takes many turns of the event loop.
_REMOVED: WeakSet[MessagePump] = WeakSet()


def is_removed(node: MessagePump) -> bool:
    """Tell whether the node is gone or on its way out, alone or with the whole app."""
    chain = node.ancestors_with_self if isinstance(node, DOMNode) else [node]
    return any(each in _REMOVED for each in chain)


async def wait_until_mounted(*widgets: Widget) -> None:
    for widget in widgets:
        await widget._mounted_event.wait()


class _Workers(WorkerManager):
    def add_worker(self, worker: Worker[Any], start: bool = True, exclusive: bool = True) -> None:
        if is_removed(worker.node):
            self._remove_worker(worker)
        else:
            super().add_worker(worker, start, exclusive)

    def _remove_worker(self, worker: Worker[Any]) -> None:
        super()._remove_worker(worker)
        # A worker that is cancelled before its first step never awaits its coroutine.
        if inspect.iscoroutine(worker._work):
            worker._work.close()


class UnskippedTimers(MessagePump):
    """A mixin whose timers always fire. Textual drops one that is overdue as it starts."""

    def set_timer(self, *arguments: Any, pause: bool = False, **options: Any) -> Timer:
        # It is paused because, from Python 3.12 on, it would start before we could change it.
        timer = super().set_timer(*arguments, pause=True, **options)
        timer._skip = False
        if not pause:
            timer.resume()
        return timer


class OrderlyScreen(Screen[Result]):
    """A screen that has no more to do with a widget once that has been removed."""

    def get_widget_and_offset_at(self, x: int, y: int) -> tuple[Widget | None, Offset | None]:
        # The layout has the widget until the next frame.
        widget, offset = super().get_widget_and_offset_at(x, y)
        return (None, None) if widget and is_removed(widget) else (widget, offset)

    def get_widget_at(self, x: int, y: int) -> tuple[Widget, Region]:
        widget, region = super().get_widget_at(x, y)
        if is_removed(widget):
            raise NoWidget(f"{widget} has been removed")
        return widget, region

    def _invoke_later(self, callback: Callable[[], Any], sender: MessagePump) -> None:
        owner = active_message_pump.get()
        super()._invoke_later(lambda: None if is_removed(owner) else callback(), sender)


class OrderlyApp(UnskippedTimers, App[None]):
    """An app in which a widget's code runs only while the widget has all of its children.

    Textual cancels a widget's workers after its children have gone, and sends Mount to a widget
    that it has kept from composing. Here the workers end first, and composing is always finished.
    """

    def __init__(self) -> None:
        # Rich and Textual prefer these to the window's real size.
        for name in ("COLUMNS", "LINES"):
            os.environ.pop(name, None)
        super().__init__(driver_class=QuietDriver)
        self._workers = _Workers(self)

    def get_default_screen(self) -> Screen[Any]:
        return OrderlyScreen(id="_default")

    def before_shutdown(self) -> None:
        """Act while the widgets exist and the driver still writes. Unmount is too late."""

    def _register_child(self, parent: DOMNode, child: Widget, *place: Any, **more: Any) -> None:
        _REMOVED.discard(child)
        super()._register_child(parent, child, *place, **more)

    def _prune(self, *nodes: Widget, parent: DOMNode | None = None) -> AwaitRemove:
        removal = super()._prune(*nodes, parent=parent)
        for top in nodes:
            for node in top.walk_children(Widget, with_self=True):
                _REMOVED.add(node)
                self.workers.cancel_node(node)
                node._pruning = node.is_mounted
            if isinstance(top, Screen) and self._running:
                # A dialog also holds the callbacks of the widgets below it.
                self.screen._callbacks += top._callbacks
                top._callbacks = []
                self.screen.check_idle()
        return removal

    async def _dispatch_action(self, namespace: DOMNode, action_name: str, params: Any) -> bool:
        # The key counts as handled, or it would go on to whatever else binds it.
        if is_removed(namespace):
            return True
        return await super()._dispatch_action(namespace, action_name, params)

    def exit(self, result: None = None, return_code: int = 0, message: Any = None) -> None:
        super().exit(result, return_code, message)
        # This would keep widgets from composing, so it waits for the shutdown.
        self._exit = False

    async def _process_messages_loop(self) -> None:
        await super()._process_messages_loop()
        # From here on, Textual starts no widget that is mounted.
        await self._end_work()

    async def _end_work(self) -> None:
        _REMOVED.add(self)
        self.workers.cancel_all()
        while composing := [node for node in self._registry if node._task and not node._is_mounted]:
            await composing[0]._mounted_event.wait()

    async def _shutdown(self) -> None:
        # A test shuts the app down while it still runs.
        await self._end_work()
        self._exit = True
        self.before_shutdown()
        await super()._shutdown()


class ChoiceList(OptionList):
    """An OptionList that can be paged while it has no room, where Textual's raises KeyError."""

    def still_lists(self, event: OptionList.OptionSelected) -> bool:
        """Tell whether the event's index holds, as later keys may have changed the options."""
        return event.option in self.options

    def _move_page(self, direction: Literal[-1, 1]) -> None:
        if self.scrollable_content_region:
            super()._move_page(direction)


class _Ending(threading.Event):
    """An event that `select` can wait for."""

    def __init__(self) -> None:
        super().__init__()
        self.reader, self._writer = os.pipe()

    def set(self) -> None:
        super().set()
        os.write(self._writer, b".")

    def clear(self) -> None:
        if self.is_set():
            os.read(self.reader, 64)
        super().clear()


class QuietDriver(linux_driver.LinuxDriver):
    """Sleeps until there is input, where Textual's driver looks ten times a second.

    It never calls the parser's `tick`, so the parser must keep its own time.
    """

    parser: type[XTermParser] = XTermParser

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.exit_event = self._ending = _Ending()
        self._raw_modes: list[Any] = []

    def start_application_mode(self) -> None:
        if self._key_thread and self._key_thread.is_alive():
            # A SIGCONT came with no SIGTSTP. Textual would save our raw modes as the user's.
            with suppress(termios.error):
                termios.tcsetattr(self.fileno, termios.TCSANOW, self._raw_modes)
            self._enable_bracketed_paste()
        else:
            super().start_application_mode()  # type: ignore[no-untyped-call]
            with suppress(termios.error):
                self._raw_modes = termios.tcgetattr(self.fileno)
        # A second signal can interrupt Textual's handler, which then sends its older size last.
        call_on_signal(signal.SIGWINCH, self._send_size)
        self._send_size()

    def _get_terminal_size(self) -> tuple[int, int]:
        # Textual asks standard output, which may be redirected.
        with suppress(OSError):
            columns, rows = os.get_terminal_size(self.fileno)
            if columns and rows:
                return columns, rows
        return super()._get_terminal_size()

    def _send_size(self) -> None:
        if not self._in_band_window_resize:
            self.send_message(events.Resize.from_dimensions(self._get_terminal_size(), None))

    def run_input_thread(self) -> None:
        parser = self.parser(self._debug)
        decode = codecs.getincrementaldecoder("utf-8")().decode
        sources = [self.fileno, self._ending.reader]
        while self._ending.reader not in select.select(sources, [], [])[0]:
            if text := decode(os.read(self.fileno, 4096)):
                for event in parser.feed(text):
                    self.process_message(event)


class InputParser(XTermParser):
    """The base of a parser that takes the place of Textual's own."""

    @classmethod
    def install(cls) -> None:
        """Make apps that start from now on use this parser."""
        QuietDriver.parser = cls

    def key_events(self, sequence: str, *, alt: bool = False) -> list[events.Key]:
        return list(self._sequence_to_key_events(sequence, alt=alt))


class TextChangeHook:
    """A mixin for a TextArea, whose Changed message arrives only after the next paint."""

    def text_changed(self) -> None:
        """Runs straight after every change of the text."""

    def _build_highlight_map(self) -> None:
        super()._build_highlight_map()  # type: ignore[misc]
        self.text_changed()


def write_to_terminal(app: App[Any], text: str) -> None:
    if app._driver:
        app._driver.write(text)


@contextmanager
def output_diverted(app: App[Any], write: Callable[[str], None]) -> Iterator[None]:
    """Send what the app would write to its terminal to `write` instead."""
    vars(app._driver)["write"] = write
    try:
        yield
    finally:
        del vars(app._driver)["write"]


def is_enabled(node: DOMNode, action: str) -> bool:
    return bool(node.app._check_action_state(action, node))


def bindings_for(node: DOMNode, key: str) -> Sequence[Binding]:
    return node._bindings.key_to_bindings.get(key, ())


def set_titles(
    widget: Widget, *, title: Content | None = None, subtitle: Content | None = None
) -> None:
    """Set the border's titles if they have changed, as setting one repaints the whole widget."""
    if title is not None and not title.is_same(widget._border_title or Content()):
        widget.border_title = title
    if subtitle is not None and not subtitle.is_same(widget._border_subtitle or Content()):
        widget.border_subtitle = subtitle


def paint_now(widget: Widget) -> None:
    """Paint the widget without waiting for the screen's next frame."""
    widget._check_refresh()
    widget.screen.call_later(widget.screen._on_timer_update)


def style_parser(widget: Widget) -> Callable[[str | Style], Style]:
    """Return the widget's cached parser of styles, which resolves the theme's variables."""
    return widget._get_style


def line_at_row(area: "TextArea", y: int) -> tuple[int, int]:
    """Return the line that a row of the screen shows, and which of that line's rows it is."""
    # The public ways to ask walk the whole document.
    rows, y = area.wrapped_document._offset_to_line_info, y + area.scroll_offset.y
    return rows[y] if y < len(rows) else (-1, 0)


def matching_bracket_line(area: "TextArea") -> int | None:
    return area._matching_bracket_location[0] if area._matching_bracket_location else None


def clear_line_cache(area: "TextArea") -> None:
    area._line_cache.clear()
