"""The pane in a Textual app, with real programs on a real PTY."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from textual import events
from textual.app import App
from textual.binding import Binding
from textual.containers import Container

from enclave_tui.terminal import connection
from enclave_tui.widgets import terminal_input, terminal_view
from enclave_tui.widgets.terminal import TerminalPane

COLUMNS, ROWS = 60, 12


class Host(App):
    CSS = "TerminalPane { border: round $primary; }"
    BINDINGS = (Binding("f12,ctrl+right_square_bracket,r,1", "note"),)

    def __init__(self, script):
        super().__init__()
        self.script, self.pane = script, TerminalPane()
        self.statuses, self.bells, self.notes = [], 0, 0

    def compose(self):
        yield Container(self.pane)

    def on_mount(self):
        self.start(self.script)

    def start(self, script):
        argv = ["bash", "-c", script] if isinstance(script, str) else script
        self.pane.start(argv, cwd=os.getcwd(), env=os.environ)

    def action_note(self):
        self.notes += 1

    def on_terminal_pane_exited(self, message):
        self.statuses.append(message.status)

    def on_terminal_pane_bell(self):
        self.bells += 1

    async def shows(self, text):
        await until(lambda: text in self.pane.screen_text(), self.pane.screen_text)

    async def exits(self, *statuses):
        await until(lambda: self.statuses == list(statuses), lambda: self.statuses)

    def painted(self, y):
        """A row of the pane as Textual last drew it, without the border."""
        return self.screen._compositor.render_strips()[y + 1].crop(1, COLUMNS + 1)

    async def mouse(self, kind, x, y, button=1, shift=False):
        self.post_message(kind(None, x + 1, y + 1, 0, 0, button, shift, False, False))
        await asyncio.sleep(0)


async def until(condition, describe=lambda: "timed out"):
    for _ in range(3000):
        if condition():
            return
        await asyncio.sleep(0.01)
    pytest.fail(str(describe()))


@asynccontextmanager
async def hosting(script):
    app = Host(script)
    async with app.run_test(size=(COLUMNS + 2, ROWS + 2)) as pilot:
        yield app, pilot


def recorder(modes=""):
    return f"stty raw -echo; printf '{modes}ready'; exec cat >typed"


async def receives(expected):
    typed = Path("typed")
    await until(lambda: typed.exists() and typed.read_bytes() == expected, typed.read_bytes)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def test_importing_the_pane_leaves_the_emulator_for_later():
    code = "import sys, enclave_tui.widgets.terminal; print('pyghostty' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"


async def test_the_command_has_a_terminal_of_its_own(monkeypatch):
    for name in ("TMUX", "TERM_PROGRAM", "KITTY_WINDOW_ID", "TERM"):
        monkeypatch.setenv(name, "outer")
    script = 'stty size </dev/tty; echo "$TERM $COLORTERM [$TMUX$TERM_PROGRAM$KITTY_WINDOW_ID]"'
    async with hosting(script) as (app, _):
        await app.exits(0)
        assert app.pane.screen_text() == f"{ROWS} {COLUMNS}\nxterm-256color truecolor []"


async def test_exit_follows_all_output_and_the_pane_starts_again():
    async with hosting("seq 50000; exit 3") as (app, pilot):
        await app.exits(3)
        assert app.pane.screen_text().endswith("49999\n50000")
        assert (app.pane.running, app.pane.pid) == (False, None)
        await pilot.press("r")
        assert app.notes == 1
        app.start("echo again; kill -TERM $$")
        assert app.pane.running and app.pane.pid
        await app.exits(3, 128 + signal.SIGTERM)
        assert app.pane.screen_text() == "again"


async def test_a_process_left_behind_does_not_delay_the_exit():
    async with hosting("trap '' HUP; yes & sleep 0.1") as (app, _):
        await app.exits(0)


async def test_a_command_that_cannot_start_says_why():
    async with hosting(["no-such-program"]) as (app, _):
        await app.exits(127)
        assert "no-such-program: No such file" in app.pane.screen_text()


async def test_a_child_that_stops_itself_is_continued():
    async with hosting("kill -STOP 0; echo continued") as (app, _):
        await app.exits(0)
        assert app.pane.screen_text() == "continued"


async def test_stop_hangs_up_then_terminates_and_then_kills(monkeypatch):
    async with hosting("echo ready; exec sleep 100") as (app, _):
        await app.shows("ready")
        app.pane.stop()
        await app.exits(128 + signal.SIGHUP)
        monkeypatch.setattr(connection, "GRACE_SECONDS", 0.5)
        app.start("trap '' HUP; echo detached; exec sleep 100")
        await app.shows("detached")
        app.pane.stop()
        await app.exits(128 + signal.SIGHUP, 128 + signal.SIGTERM)
        app.start("trap '' HUP TERM; echo deaf; sleep 100")
        await app.shows("deaf")
        app.pane.stop()
        await app.exits(128 + signal.SIGHUP, 128 + signal.SIGTERM, 128 + signal.SIGKILL)


async def test_restarting_and_unmounting_end_the_command():
    async with hosting("echo one; sleep 100") as (app, _):
        await app.shows("one")
        first = app.pane.pid
        app.start("echo two; sleep 100")
        await app.shows("two")
        second = app.pane.pid
        await until(lambda: not is_alive(first))
        assert app.pane.running and not app.statuses
    await until(lambda: not is_alive(second))


async def test_every_key_but_the_panels_goes_to_the_command():
    async with hosting(recorder()) as (app, pilot):
        await app.shows("ready")
        await pilot.press("tab", "ctrl+c", "f12", "ctrl+q", "ctrl+p", "ctrl+right_square_bracket")
        await pilot.press("escape", "1", "r", "alt+s", "shift+tab")
        await receives(b"\t\x03\x11\x10\x1d\x1b1r\x1bs\x1b[Z")
        assert app.notes == 1


async def test_keys_typed_while_the_emulator_loads_are_kept():
    async with hosting("true") as (app, _):
        app.start("read -r line; echo got $line")
        app.pane.on_key(events.Key("x", "x"))
        app.pane.on_key(events.Key("enter", "\r"))
        await app.shows("got x")


async def test_a_hidden_pane_keeps_its_size_and_keeps_reading():
    script = "while read -r; do seq 30000; stty size; touch printed; done"
    async with hosting("echo ready; " + script) as (app, pilot):
        await app.shows("ready")
        app.pane.parent.display = False
        await pilot.pause()
        app.pane.on_key(events.Key("enter", "\r"))
        await until(Path("printed").exists)
        app.pane.parent.display = True
        await until(lambda: app.painted(ROWS - 2).text.strip() == f"{ROWS} {COLUMNS}")
        await pilot.resize_terminal(42, 22)
        app.pane.focus()
        await pilot.press("enter")
        await app.shows("20 40")


async def test_a_flood_of_bells_is_thinned_out():
    script = r"for i in {1..2000}; do printf '\a'; done"
    async with hosting(script) as (app, _):
        await app.exits(0)
        assert 0 < app.bells < 2000


async def test_unread_replies_do_not_block_the_output():
    script = r"stty raw -echo; yes $'\e[c' | head -n 50000; echo finished; sleep 100"
    async with hosting(script) as (app, _):
        await app.shows("finished")


async def test_ctrl_c_gets_through_a_costly_flood():
    async with hosting(r"exec yes $'x\e[65535b'") as (app, _):
        await app.shows("xxxx")
        app.post_message(events.Key("ctrl+c", "\x03"))
        await app.exits(128 + signal.SIGINT)


async def test_a_picture_that_takes_many_frames_is_painted_whole(monkeypatch):
    monkeypatch.setattr(terminal_view, "FRAME_EFFORT", 100)
    Path("picture").write_text("".join(f"\x1b[38;5;{n % 256}m#" for n in range(COLUMNS * ROWS)))
    async with hosting("cat picture") as (app, _):
        await app.exits(0)
        await until(lambda: all(app.painted(y).text == "#" * COLUMNS for y in range(ROWS)))


async def test_a_huge_paste_waits_for_the_reader():
    script = r"stty raw -echo; printf '\e[?2004hready'; until [ -e go ]; do sleep 0.02; done"
    async with hosting(script + "; cat >typed") as (app, pilot):
        await app.shows("ready")
        app.post_message(events.Paste("x" * (terminal_input.MAX_PASTE_CHARACTERS + 1)))
        app.post_message(events.Paste("line\n" * 400_000))
        await pilot.press("f12", "z")
        assert app.notes == 1
        assert "Nothing was pasted" in next(iter(app._notifications)).message
        Path("go").touch()
        await receives(b"\x1b[200~" + b"line\r" * 400_000 + b"\x1b[201~z")


async def test_focus_is_reported_and_shown():
    async with hosting(recorder(r"\e[?1004h")) as (app, _):
        await app.shows("ready")
        await until(lambda: any(part.style.reverse for part in app.painted(0)))
        app.pane.blur()
        await until(lambda: app.painted(0).text.strip() == "ready▯")
        app.pane.focus()
        await receives(b"\x1b[O\x1b[I")


async def test_colours_follow_the_theme():
    async with hosting(r"printf '\e[31ma\e[38;2;1;2;3mb'") as (app, pilot):
        await app.exits(0)
        seen = []
        for theme in ("textual-dark", "textual-light", "ansi-dark"):
            app.theme = theme
            await pilot.pause()
            red, true_colour, *_ = app.painted(0)
            assert true_colour.style.color.triplet == (1, 2, 3)
            seen.append((red.style.color, red.style.bgcolor))
        assert seen[0][0] != seen[1][0] and seen[0][1] != seen[1][1]
        assert seen[2][0].number == 1


async def test_without_colour_text_stands_out_from_its_background(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with hosting(r"printf '\e[34;42ma\e[31;48;2;9;9;90mb'") as (app, pilot):
        await app.exits(0)
        await pilot.pause()
        for part in list(app.painted(0))[:2]:
            assert abs(part.style.color.triplet.red - part.style.bgcolor.triplet.red) > 120


async def test_mouse_reports_and_shift_bypasses_them():
    async with hosting(recorder(r"\e[?1002h\e[?1006h")) as (app, _):
        await app.shows("ready")
        await app.mouse(events.MouseDown, 0, 0, shift=True)
        await app.mouse(events.MouseMove, 3, 0, shift=True)
        await app.mouse(events.MouseUp, 3, 0, shift=True)
        await app.mouse(events.MouseMove, 5, 5, button=0)
        await app.mouse(events.MouseDown, 4, 2, button=3)
        await app.mouse(events.MouseMove, 5, 2, button=3)
        await app.mouse(events.MouseUp, COLUMNS, 2, button=3)
        await app.mouse(events.MouseScrollUp, 0, 0, button=0)
        await receives(b"\x1b[<2;5;3M\x1b[<34;6;3M\x1b[<2;60;3m\x1b[<64;1;1M")
        assert app.clipboard == "read"


async def test_full_screen_programs_get_the_wheel_and_page_keys():
    async with hosting(recorder(r"\e[?1049h")) as (app, pilot):
        await app.shows("ready")
        await app.mouse(events.MouseScrollDown, 0, 0, button=0)
        await pilot.press("shift+pageup")
        await receives(b"\x1b[B" * 3 + b"\x1b[5;2~")


async def test_scrollback_shows_its_position_and_typing_leaves_it():
    async with hosting("seq 100; cat") as (app, pilot):
        await app.shows("100")
        await pilot.press("shift+pageup")
        await app.mouse(events.MouseScrollUp, 0, 0, button=0)
        await until(lambda: app.painted(0).text.split() == ["76", "↑", "14/89"])
        await pilot.press("x")
        await until(lambda: app.painted(0).text.split() == ["90"])


async def test_double_and_triple_click_copy():
    async with hosting("echo one two three") as (app, _):
        app.CLICK_CHAIN_TIME_THRESHOLD = 60
        await app.exits(0)
        for copied in ("", "two", "one two three"):
            await app.mouse(events.MouseDown, 5, 0)
            await app.mouse(events.MouseUp, 5, 0)
            await until(lambda copied=copied: app.clipboard == copied)


async def test_dragging_past_the_top_selects_scrollback():
    async with hosting("seq 20") as (app, _):
        await app.exits(0)
        await app.mouse(events.MouseDown, 5, ROWS - 2)
        await app.mouse(events.MouseMove, 0, -1)
        await until(lambda: app.pane.screen_text().startswith("1\n"))
        await app.mouse(events.MouseUp, 0, -1)
        await until(lambda: app.clipboard.split() == [str(n) for n in range(1, 21)])


TOP_SUMMARY = r"(?m)^(top -|Tasks|%Cpu|MiB).*"
SESSIONS = {
    "vim": (
        "vim -u NONE -N -n -i NONE +'set number laststatus=2' notes",
        ["30G", "ohello 漢字\x1b", ":vsplit\r", "\x04", "ggdd", ":q\r"],
    ),
    "less": ("less notes", [" ", "/line 77\r", "b", "G"]),
    "python": (f"'{sys.executable}' -q", ["'é漢' * 30\r", "\x1b[A\x01len(\x05)\r", "1/0\r"]),
    "bash": (
        "PS1='$ ' bash --norc",
        ["cat\r", "alive\r", "\x1a", "jobs\r", "fg\r", "back\r", "\x04", "cat no\t", "\x0c"],
    ),
    # Below the summary, two tops of one idle process show the same.
    "top": ("top -d 100 -p $IDLE", ["\x1b[C", "h"]),
}


@pytest.mark.skipif(not shutil.which("tmux"), reason="compares with tmux")
@pytest.mark.parametrize("program", SESSIONS)
async def test_screens_match_tmux(program, scratch):
    command, steps = SESSIONS[program]
    if program != "python" and not shutil.which(program):
        pytest.skip(f"needs {program}")
    if program == "top" and sys.platform != "linux":
        pytest.skip("needs the top of procps")
    Path("notes").write_text("".join(f"line {n} {'wörd ' * (n % 17)}\n" for n in range(200)))
    (scratch / "tmux.conf").write_text("set -g status off\n")

    def tmux(*arguments):
        base = ["tmux", "-u", "-S", scratch / "tmux", "-f", scratch / "tmux.conf"]
        return subprocess.check_output([*base, *arguments], text=True).rstrip("\n")

    async def agree(previous):
        """Wait for both to show the same new screen."""
        seen = []

        def same():
            screens = (app.pane.screen_text(), tmux("capture-pane", "-p"))
            seen.append(tuple(re.sub(TOP_SUMMARY, r"\1", screen) for screen in screens))
            return (
                set(seen[-5:]) == {(seen[-1][0],) * 2} and len(seen) >= 5 and seen[-1] != previous
            )

        await until(same, lambda: "\n--- tmux:\n".join(seen[-1]))
        return seen[-1]

    idle = subprocess.Popen(["sleep", "100"])
    state = ["ps", "-o", "stat=,comm=", "-p", str(idle.pid)]
    await until(lambda: re.match(rb"S\S* +\S*sleep", subprocess.check_output(state).strip()))
    command = "TERM=xterm-256color " + command.replace("$IDLE", str(idle.pid))
    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), command)
    try:
        async with hosting(command) as (app, _):
            screens = await agree(("", ""))
            for step in steps:
                tmux("send-keys", "-H", *step.encode().hex(" ").split())
                app.pane._send(step.encode())
                screens = await agree(screens)
    finally:
        tmux("kill-server")
        idle.kill()
        idle.wait()
