"""The panel as a whole: the main story, its chrome, and quitting."""

import os
import platform
import shutil
import signal
import subprocess

import pytest
from pane_support import listed
from panel_support import CROSS, NARROW, PANEL, SHELL, WIDE, asking, burst, open_panel
from support import Terminal, enclave, processes_with, wait_for, write
from textual.widgets import Input

from enclave_tui import __version__
from enclave_tui.panel.shared.tab import Tab
from enclave_tui.panel.theme import save_theme
from enclave_tui.protocol.control_client import RunAttached
from enclave_tui.widgets.dialogs import TextDialog


@pytest.mark.parametrize("size", [NARROW, WIDE])
async def test_a_shell_is_confined_and_its_requests_are_answered(size, home, workspace):
    (home / ".bashrc").write_text("PS1='ready> '\n")
    write(home / ".config/enclave/config.toml", 'filesystem.allow_read = ["~/.bashrc"]\n')
    async with open_panel(size=size) as panel:
        await panel.sees("~/src/shop", "isolated", "your shell")
        await panel.press("end", "enter")
        await panel.sees("ready>", "ctrl+] panel")
        await panel.enter("touch x; touch ~/x; echo status=$?")
        await panel.sees("status=1")
        assert (workspace / "x").exists() and not (home / "x").exists()

        grid = panel.pane.size
        await panel.enter("clear; enclave unboxexec -- uname -a")
        await panel.sees("RUN ON HOST", "uname -a", os.path.realpath(shutil.which("uname")))
        assert "1 waiting" in panel.rows()[0]
        assert panel.app.focused is panel.pane and panel.pane.size == grid
        await panel.answer("a")
        await panel.sees(f"{platform.system()} {platform.node()}")

        await panel.press(CROSS)
        await panel.enter("clear; enclave unboxexec -- touch ~/x")
        await panel.answer("D")
        await panel.enter("ask Sam about 2 things")
        await panel.sees("denied by the user: ask Sam about 2 things")
        assert not (home / "x").exists() and panel.pane.size == grid

        await panel.press("2")
        await panel.sees("(version 1)", "(deny file-write*)")
        row = next(s for s in panel.strips() if "(deny file-write*)" in s.text)
        colours = {part.text.strip(): part.style.color for part in row}
        assert colours["deny"] != colours["file-write*"]


async def test_the_last_screen_stays_and_runs_again(workspace):
    async with open_panel(["sh", "-c", "echo >> n; echo run=$(($(wc -l < n))); exit 3"]) as panel:
        await panel.sees("run=1", "exited 3", "r run again")
        assert panel.app.session.live_settings is None
        await panel.press("r")
        await panel.sees("run=2", "exited 3")
        await panel.press("n")
        await panel.sees("What should run?", "as given")


async def test_typing_that_outlives_the_command_leaves_its_screen():
    async with open_panel(["bash", "-c", "echo ready; read -n 1"]) as panel:
        await panel.sees("ready")
        first, *rest = burst(*"unique")
        panel.app.post_message(first)
        await panel.sees("exited 0")
        for key in rest:
            panel.app.post_message(key)
        await panel.press("f1")
        await panel.sees("Answering a request")
        assert panel.pane.display and panel.app.return_code is None


async def test_typing_ahead_of_the_start_reaches_the_command():
    async with open_panel(SHELL) as panel:
        await panel.enter("echo q$((4 / 2))q")
        await panel.sees("q2q")


async def test_the_pane_gets_the_panels_keys():
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        await panel.enter("echo =q2/?z=")
        await panel.until(lambda: panel.text().count("=q2/?z=") == 2)
        assert panel.app.active_tab == "run" and "q quit" not in panel.rows()[-1]


async def test_quitting_with_a_live_command_asks():
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        await panel.press("f12", "q")
        await panel.sees("is still running")
        await panel.press("n")
        await panel.until(lambda: "is still running" not in panel.text())
        assert panel.pane.running
        await panel.press("q")
        await panel.sees("is still running")
        panel.send("y")
        await panel.until(lambda: panel.app.return_code == 0)


async def test_a_tab_with_unsaved_edits_can_stop_the_quit():
    class Edited(Tab):
        unsaved, asked = True, 0

        def focus_first(self):
            pass

        async def confirm_leave(self):
            self.asked += 1
            return self.asked > 1

    async with open_panel() as panel:
        tab = panel.app.tabs["profile"] = Edited(panel.app.session, panel.app.runs)
        await panel.app.query_one("#tabs").mount(tab)
        await panel.press("q")
        await panel.until(lambda: tab.asked)
        assert panel.app.return_code is None and panel.app.active_tab == "profile"
        panel.send("q")
        await panel.until(lambda: panel.app.return_code == 0)


async def test_zoom_fills_the_screen_and_still_shows_requests():
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        await panel.press(CROSS, "z")
        await panel.until(lambda: panel.pane.size == (160, 47))
        await panel.enter("enclave unboxexec -- true; echo status=$?")
        await panel.sees("RUN ON HOST", "1 waiting", "ctrl+] panel")
        await panel.answer("a")
        await panel.sees("status=0")
        assert panel.pane.size == (160, 47)
        await panel.press("z")
        await panel.sees("4 Activity")


async def test_a_host_run_is_marked_for_as_long_as_it_lasts():
    async with open_panel(SHELL, preset="free") as panel:
        await panel.sees("ready>")
        session = panel.app.session
        session.select(session.selection._replace(preset="isolated"))
        await panel.press(CROSS, "4")
        await panel.sees("Grants")
        assert "ON HOST: NO SANDBOX" in panel.rows()[0]
        await panel.press("1", "z")
        await panel.until(lambda: "ON HOST: NO SANDBOX" in panel.rows()[-1])
        await panel.enter("exit")
        await panel.sees("exited 0", "isolated")
        assert "NO SANDBOX" not in panel.text()


@pytest.mark.parametrize("size", [NARROW, WIDE])
async def test_the_header_says_when_review_is_unavailable(size):
    async with open_panel(SHELL, size=size) as panel:
        await panel.until(lambda: panel.app.run_tab.pane.run)
        with asking("true"):
            await panel.waiting(1)
            # What a Mac reports of a program with no hooks.
            run = panel.app.run_tab.pane.run._replace(preset="protected", review="unavailable")
            panel.app.runs.apply(RunAttached(run))
            await panel.sees("REVIEW UNAVAILABLE", "1 waiting", "allowlist")


async def test_tabs_by_mouse_and_a_request_seen_from_another_tab():
    async with open_panel(size=NARROW) as panel:
        await panel.click("4 Activity")
        await panel.sees("Grants")
        with asking("echo", "hi") as run:
            await panel.sees("1 waiting", "ctrl+] queue")
            assert panel.app.active_tab == "activity"
            await panel.click("1 waiting")
            await panel.delay_passed()
            await panel.click("a once")
            assert await run.output() == "hi\n"


async def test_the_palette_takes_a_name_typed_in_one_burst(workspace):
    (workspace / "enclave.toml").write_text('[filesystem]\nallow_write = ["~/notes"]\n')
    async with open_panel() as panel:
        with asking("true", flags=["--ignore-untrusted"]):
            await panel.waiting(1)
            await panel.press(CROSS)
            await panel.delay_passed()
            # Its a, s and w would answer the request if they reached the queue.
            await panel.enter("/workspace-trust")
            await panel.sees("Trust this workspace's files?", "~/notes")
            await panel.press("escape")
            await panel.enter("/settings/sandbox")
            await panel.until(lambda: panel.app.active_tab == "presets")
            assert len(panel.app.runs.waiting) == 1


async def test_the_palette_lists_usable_actions_and_keeps_a_theme():
    async with open_panel() as panel:
        await panel.press("ctrl+p")
        await panel.sees(
            "/doctor", "/settings/controls", "Go to Presets", "Blocked: see", "New pane"
        )
        assert "Stop the command" not in panel.text()
        await panel.enter("theme: nord")
        await panel.until(lambda: panel.app.theme == "nord")
    async with open_panel() as panel:
        assert panel.app.theme == "nord"


@pytest.mark.parametrize("theme", ["ansi-dark", "ansi-light", "textual-light", "enclave-light"])
async def test_every_tab_opens_in_a_saved_theme(theme):
    save_theme(theme)
    async with open_panel(size=NARROW) as panel:
        assert panel.app.theme == theme
        for key, text in ("1", "your shell"), ("2", "(version 1)"), ("3", "Next run"), ("4", "Log"):
            await panel.press(key)
            await panel.sees(text)


async def test_a_doubled_enter_closes_only_its_own_dialog():
    async with open_panel() as panel:
        below, answers = panel.app.screen, []
        await panel.app.push_screen(dialog := TextDialog("Name"), answers.append)
        await panel.until(lambda: dialog.input.has_focus)
        for _ in range(2):
            dialog.post_message(Input.Submitted(dialog.input, ""))
        await panel.until(lambda: answers)
        await panel.press("4")
        await panel.sees("Grants")
        assert panel.app.screen is below and len(answers) == 1


async def test_the_footer_offers_no_key_behind_a_dialog():
    async with open_panel() as panel:
        await panel.sees("enter start")
        await panel.press("alt+s")
        await panel.sees("Preset for the next run")
        await panel.until(lambda: "enter start" not in panel.text())
        await panel.press("escape")
        await panel.sees("enter start")


async def test_paging_a_list_that_has_no_room_keeps_the_panel_open():
    async with open_panel(size=(4, 3)) as panel:
        for keys in (["pagedown"], ["3", "pagedown"], ["slash", "pagedown", "escape"]):
            await panel.press(*keys)
        await panel.pilot.resize_terminal(*NARROW)
        await panel.sees("Next run: isolated")


async def test_help_explains_the_tab_and_keeps_other_keys_out():
    async with open_panel() as panel:
        await panel.press("?")
        await panel.sees("Answering a request")
        await panel.press("4", "escape")
        await panel.sees("What should run?")


def test_the_command_line_reports_what_is_wrong():
    def run(*words):
        return subprocess.run([*PANEL, *words], capture_output=True, text=True, input="")

    assert run("--version").stdout == f"enclave-tui {__version__}\n"
    assert "nowhere is not a folder" in run("-C", "nowhere").stderr
    assert (run().returncode, "needs a terminal" in run().stderr) == (1, True)


def test_a_closed_terminal_ends_the_panel_but_not_its_command():
    nap = f"sleep 900.{os.getpid()}7"
    terminal = Terminal("enclave-tui", "sh", "-c", f"echo $((6*7))-up; {nap}")
    terminal.resize(24, 80)
    terminal.expect("42-up")
    os.close(terminal.descriptor)
    assert terminal.status() == -signal.SIGHUP
    [run] = listed()
    assert processes_with(nap) and enclave("stop", run).returncode == 0
    wait_for(lambda: not processes_with(nap), "the command to end")
