"""The adapter's private members still behave as it expects, and no other file uses any."""

import ast
import asyncio
import importlib
import inspect
import sys
import time
from pathlib import Path

from support import PATIENCE
from textual import events
from textual.content import Content
from textual.drivers import linux_driver
from textual.widgets import Static, TextArea

from enclave_tui.widgets import textual_internals as internals
from enclave_tui.widgets.terminal_keys import FaithfulParser

ROOT = Path(__file__).parents[2]
SOURCES = [
    path
    for folder in ("enclave_tui/panel", "widgets")
    for path in (ROOT / folder).rglob("*.py")
    if path.name != "textual_internals.py"
]
NAMED_TUPLE = {"_replace", "_asdict", "_fields", "_field_defaults"}


class Area(internals.TextChangeHook, TextArea):
    changes = 0

    def text_changed(self):
        self.changes += 1


class Sample(internals.OrderlyApp):
    CSS = "Area { width: 12; height: 6; } ChoiceList { height: 0; }"
    widgets_at_shutdown = 0

    def compose(self):
        self.area = Area("(one two three\n)", compact=True)
        self.label, self.choices = Static(), internals.ChoiceList("a", "b")
        yield from (self.area, self.label, self.choices)

    def check_action(self, action, parameters):
        return parameters != ("no",)

    def before_shutdown(self):
        self.widgets_at_shutdown = len(self.screen.children)


async def test_the_app_members(monkeypatch):
    async with (app := Sample()).run_test():
        written, diverted = [], []
        monkeypatch.setattr(type(app._driver), "write", lambda _, text: written.append(text))
        with internals.output_diverted(app, diverted.append):
            internals.write_to_terminal(app, "one")
        internals.write_to_terminal(app, "two")
        assert (diverted, written) == (["one"], ["two"])
        assert internals.is_enabled(app.label, "app.go('yes')")
        assert not internals.is_enabled(app.label, "app.go('no')")
    assert app.widgets_at_shutdown == 3


async def test_the_widget_members(monkeypatch):
    async with (app := Sample()).run_test():
        style = internals.style_parser(app.label)("bold $error")
        assert style.bold and style.foreground
        titles = {"title": Content("top"), "subtitle": Content("bottom")}
        internals.set_titles(app.label, **titles)
        assert (app.label.border_title, app.label.border_subtitle) == ("top", "bottom")
        repaints = []
        monkeypatch.setattr(app.label, "refresh", lambda *_, **__: repaints.append(1))
        internals.set_titles(app.label, **titles)
        assert not repaints
        app.choices.highlighted = 0
        app.choices.action_page_down()
        assert app.choices.highlighted == 0


async def test_a_widget_is_painted_before_the_next_frame(monkeypatch):
    async with (app := Sample()).run_test() as pilot:
        await pilot.pause()
        # With no frames, only paint_now can paint.
        app.screen._update_timer.stop()
        painted, render = asyncio.Event(), app.area.render_line
        monkeypatch.setattr(app.area, "render_line", lambda y: painted.set() or render(y))
        app.area.refresh()
        internals.paint_now(app.area)
        async with asyncio.timeout(PATIENCE):
            await painted.wait()


async def test_a_timer_that_is_overdue_as_it_starts_fires_unless_it_is_paused():
    async with (app := Sample()).run_test(), asyncio.timeout(PATIENCE):
        fired, resumed = asyncio.Event(), asyncio.Event()
        paused = app.set_timer(1e-9, resumed.set, pause=True)
        app.set_timer(1e-9, fired.set)
        await fired.wait()
        assert not resumed.is_set()
        paused.resume()
        await resumed.wait()


async def test_the_text_area_members():
    async with (app := Sample()).run_test() as pilot:
        area = app.area
        await pilot.pause()
        rows = [internals.line_at_row(area, y) for y in range(4)]
        assert rows == [(0, 0), (0, 1), (1, 0), (-1, 0)]
        assert [each.action for each in internals.bindings_for(area, "left")] == ["cursor_left"]
        area.move_cursor((1, 0))
        assert internals.matching_bracket_line(area) == 0
        drawn = area.render_line(1)
        assert area.render_line(1) is drawn
        internals.clear_line_cache(area)
        assert area.render_line(1) is not drawn
        before = area.changes
        area.insert("x")
        assert area.changes == before + 1


def test_the_parser_is_replaced(monkeypatch):
    assert "run_input_thread" in linux_driver.LinuxDriver._run_input_thread.__code__.co_names
    assert "exit_event" in linux_driver.LinuxDriver.disable_input.__code__.co_names
    monkeypatch.setattr(internals.QuietDriver, "parser", None)
    FaithfulParser.install()
    parser = internals.QuietDriver.parser(False)
    assert [event.key for event in parser.key_events("\x1b[A")] == ["up"]
    assert [event.key for event in parser.key_events("x", alt=True)] == ["alt+x"]


def test_events_are_timed_by_the_monotonic_clock():
    """The input delay compares the two."""
    assert time.monotonic() <= events.Key("a", "a").time <= time.monotonic()


def nodes_of(path):
    return ast.walk(ast.parse(path.read_text()))


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_no_other_file_imports_a_private_module():
    names = []
    for node in (node for path in SOURCES for node in nodes_of(path)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names += (f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)
    assert [name for name in names if "textual." in name and "._" in name] == []


def classes_of(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("enclave_tui.")
    module = importlib.import_module(f"enclave_tui.{name}")
    kinds = (kind for kind in vars(module).values() if isinstance(kind, type))
    return [kind for kind in kinds if kind.__module__ == module.__name__]


def test_every_widget_that_sets_a_timer_has_unskipped_ones():
    kinds = [kind for path in SOURCES for kind in classes_of(path) if hasattr(kind, "set_timer")]
    timed = [kind for kind in kinds if "self.set_timer(" in inspect.getsource(kind)]
    assert timed
    assert [kind for kind in timed if not issubclass(kind, internals.UnskippedTimers)] == []


def names_defined_in(path):
    for node in nodes_of(path):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                yield name
            case ast.Name(name, ast.Store()) | ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


def test_no_other_file_reads_a_private_member_that_it_does_not_define_or_inherit_from_ours():
    found = []
    for path in SOURCES:
        modules = {base.__module__ for kind in classes_of(path) for base in kind.__mro__}
        ours = (sys.modules[name] for name in modules if name.startswith("enclave_tui."))
        files = {path, *(Path(module.__file__) for module in ours if module is not internals)}
        own = NAMED_TUPLE.union(*map(names_defined_in, files))
        read = {node.attr for node in nodes_of(path) if isinstance(node, ast.Attribute)}
        found += (f"{path.name}: {name}" for name in read - own if is_private(name))
    assert found == []


def test_no_other_file_overrides_a_private_member():
    found = []
    for kind in (kind for path in SOURCES for kind in classes_of(path)):
        bases = [base for base in kind.__mro__ if base.__module__.startswith("textual.")]
        found += (
            f"{kind.__name__}.{member}"
            for member, value in vars(kind).items()
            if is_private(member) and getattr(value, "__module__", "") == kind.__module__
            if any(hasattr(base, member) for base in bases)
        )
    assert found == []
