import contextlib
import os
import tomllib

import pytest
from panel_support import CROSS, NARROW, SHELL, WIDE, open_panel
from support import enclave, flags, linux_only, repository, sandboxed, write

from enclave_tui.base import data
from enclave_tui.panel.profile.analysis import Boundary, with_values
from enclave_tui.settings.scopes import Selection, load_settings

START = "(version 1)\n(allow default)\n(deny file-write*)\n"
NOTES = '(allow file-write* (subpath (string-append (param "HOME") "/notes")))'


@contextlib.asynccontextmanager
async def studio(*command, **options):
    async with open_panel(command, **options) as panel:
        if command:
            await panel.sees("ready>")
            await panel.press(CROSS)
        await panel.press("2")
        await panel.sees("Seatbelt")
        panel.workbench = panel.app.tabs["profile"].workbench
        await settled(panel)
        yield panel


async def settled(panel):
    await panel.pilot.pause()
    await panel.until(lambda: panel.workbench.analysis and panel.workbench.settled)
    await panel.pilot.pause()


async def open_file(panel, name):
    await panel.press("o")
    await panel.sees("Open a profile")
    await panel.enter(name)
    await panel.until(lambda: panel.workbench.document.path.endswith(name))
    await settled(panel)


async def customise(panel, text):
    await panel.press("e")
    await panel.sees("EDITING")
    panel.send(*text)
    await panel.until(lambda: text in panel.workbench.source.code)
    await settled(panel)


def lit(panel):
    return [row for row in panel.rows() if "▶" in row]


@pytest.mark.parametrize("size", [NARROW, WIDE])
async def test_it_shows_the_profile_and_answers(size):
    async with studio(size=size) as panel:
        assert panel.workbench.editor.code == enclave("profile").stdout
        await panel.sees("Generated · next run", "Writable", "the workspace", "Reachable", "Hidden")
        await panel.press("a")
        await panel.enter("read ~/.ssh/id")
        await panel.sees("DENY", "filesystem.allow_read", "/.ssh")
        lines = panel.workbench.editor.code.split("\n")
        rule, condition = (lines[number - 1] for number in sorted(panel.workbench.editor.lit))
        assert rule.startswith("(deny file-read*")
        assert '"/.ssh"' in condition
        await panel.until(lambda: lit(panel))
        await panel.press("escape", "1")
        assert panel.app.active_tab == "run"


async def test_allow_and_deny_have_their_colours_on_the_cursors_line_too(workspace):
    write(workspace / "my.sb", "(allow deny)\n(deny allow)\n(allow x)\n#|\n(deny x)\n|#")
    async with studio() as panel:
        await open_file(panel, "my.sb")
        rows = [panel.workbench.editor.render_line(y) for y in range(5)]
        allow, deny, again, _, comment = (
            next((s.style.color for s in row if "allow" in s.text or "deny" in s.text), None)
            for row in rows
        )
        assert allow == again
        assert len({allow, deny, comment}) == 3


async def test_values_and_bubblewrap(workspace):
    async with studio() as panel:
        await panel.press("v")
        await panel.sees(f'(subpath "{workspace}")')
        await panel.press("b")
        await panel.sees("--unshare-user")
        await panel.press("a")
        await panel.enter("write x")
        await panel.until(lambda: any(f"--bind {workspace}" in row for row in lit(panel)))


def test_values_keep_lines_and_leave_the_rest_alone():
    text = '; (param "A")\n(x (string-append (param "A") "/b") (param "B") "(param \\"A\\")")'
    expected = '; (param "A")\n(x "/q\\"\\n/b" (param "B") "(param \\"A\\")")'
    assert with_values(text, {"A": '/q"\n'}) == expected


@pytest.mark.parametrize("size", [NARROW, WIDE])
async def test_lint_follows_the_typing(size):
    async with studio(size=size) as panel:
        await customise(panel, "(deny file-raed*)")
        line = panel.workbench.source.document.line_count
        await panel.sees(f"✗ {line}:7 unknown operation", f"{line}✗", "1 error")
        await panel.press("escape", "pageup", "f")
        await panel.until(lambda: panel.workbench.editor.cursor_location == (line - 1, 6))
        await panel.press("e", "end")
        panel.send(*["backspace"] * len("deny file-raed*)"), *NOTES[1:])
        await panel.sees("Nothing to report", "now writable: ~/notes")
        assert panel.workbench.source.code.endswith(f"\n{NOTES}")
        assert "✗" not in panel.text()
        # The home folder is hidden, but not the place in it that the profile writes.
        decide = panel.workbench.analysis.decider.decide
        assert decide("file-write-data", os.path.expanduser("~/notes/a")).verdict == "allow"
        assert decide("file-read-data", os.path.expanduser("~/other")).verdict == "deny"


@linux_only
async def test_a_saved_custom_profile_is_enforced(home):
    (home / "notes").mkdir()
    assert sandboxed("touch ~/notes/a").returncode
    async with studio() as panel:
        await customise(panel, NOTES)
        await panel.press("escape", "b")
        await panel.until(lambda: f"--bind {home}/notes" in panel.workbench.editor.text)
        await panel.press("b", "a")
        await panel.enter("read ~/.ssh/id")
        await panel.sees("DENY", "with what is appended")
        await panel.until(lambda: lit(panel))
        await panel.press("ctrl+s")
        await panel.sees("Save to")
        await panel.press("enter")
        await panel.until(
            lambda: not panel.workbench.unsaved and not panel.workbench.document.is_new
        )
        assert sandboxed("touch ~/notes/a here").returncode == 0
        await panel.press("escape", "G")
        await panel.sees("Save to")
        await panel.press("enter")
        await panel.sees("Generated")
    assert sandboxed("touch ~/notes/b").returncode


@linux_only
@pytest.mark.parametrize("command", [[], *([agent] for agent in data.agents())], ids=str)
def test_the_starting_text_lints_clean_and_keeps_what_was_writable(command, home, workspace):
    repository(workspace)
    write(home / "logs/a.log")
    settings = {"filesystem.allow_write": ["~/notes", "~/logs/*.log"], "agents": command}
    assignments = tuple(flag.removeprefix("--set=") for flag in flags(settings))
    boundary = Boundary(load_settings(Selection(str(workspace), assignments=assignments)), command)
    settings["sandbox_profile"] = boundary.starter()
    linted = enclave("profile", "--lint", *flags(settings))
    assert (linted.returncode, linted.stdout) == (0, "")
    script = 'touch here ~/notes/a ~/logs/a.log /tmp/a "$TMPDIR/a" && ! touch ~/a .git/hooks/a'
    result = sandboxed(script, settings)
    assert result.returncode == 0, result.stderr


async def test_a_profile_that_stops_every_run_is_saved_only_on_purpose():
    async with studio() as panel:
        await customise(panel, "(oops")
        await panel.press("ctrl+s")
        await panel.sees("No run would start")
        await panel.press("escape")
        assert panel.workbench.unsaved
        assert not panel.app.session.settings.custom_profile


async def test_a_file_keeps_its_mark_and_line_endings(workspace):
    text = "\ufeff" + (START + "; a\x0c(allow file-write*) \x1b[2J [b]\n").replace("\n", "\r\n")
    (path := workspace / "mine.sb").write_bytes(text.encode())
    async with studio() as panel:
        await panel.press("o")
        await panel.sees("Open a profile")
        await panel.press("m", "tab", "enter")
        await panel.sees("mine.sb · not in force", "; a�(allow file-write*) �[2J [b]")
        await panel.press("e", ";", "enter", "ctrl+s")
        await panel.until(lambda: not panel.workbench.unsaved)
    assert path.read_bytes() == text.replace("\ufeff", "\ufeff;\r\n").encode()


async def test_a_clash_is_asked_about(workspace):
    path = write(workspace / "my.sb", START)
    async with studio() as panel:
        await open_file(panel, "my.sb")
        await panel.press("e", ";", "enter")
        path.write_text(START + "; theirs\n")
        await panel.press("ctrl+s")
        await panel.sees("Changed on disk", "+ ; theirs")
        await panel.press("escape")
        assert "theirs" in path.read_text()
        await panel.press("ctrl+s")
        await panel.sees("Changed on disk")
        await panel.press("m")
        await panel.until(lambda: path.read_text() == f";\n{START}")


async def test_the_file_in_force_stays_trusted_when_saved(workspace):
    write(workspace / "my.sb", START)
    write(workspace / "enclave.toml", 'sandbox_profile_file = "my.sb"')
    assert enclave("trust", "--yes").returncode == 0
    async with studio() as panel:
        await panel.press("e", "pagedown")
        panel.send(*NOTES, "ctrl+s")
        await panel.until(lambda: NOTES in panel.app.session.settings.custom_profile)
        assert not panel.workbench.unsaved
    assert enclave("why", "write", "~/notes/a").stdout.startswith("allow")


async def test_export_asks_before_overwriting(workspace):
    path = write(workspace / "enclave.sb", "mine")
    async with studio() as panel:
        for answer in ("escape", "y"):
            assert path.read_text() == "mine"
            await panel.press("x")
            await panel.sees("Export")
            await panel.press("enter")
            await panel.sees("Overwrite it?")
            await panel.press(answer)
        await panel.until(lambda: path.read_text() == panel.workbench.editor.code)


async def test_an_edit_is_never_lost_silently(workspace, home):
    write(workspace / "other.sb", START)
    async with studio() as panel:
        await customise(panel, NOTES)
        write(home / ".config/enclave/config.toml", 'network.mode = "none"')
        panel.app.session.reload()
        await panel.press("escape", "1", "2")
        for keys in (["q"], ["i"], ["u"], ["o", *"other.sb", "enter"]):
            await panel.press(*keys)
            await panel.sees("Unsaved profile")
            await panel.press("escape")
            assert NOTES in panel.workbench.source.code
        await panel.press("i")
        await panel.sees("Unsaved profile")
        await panel.press("d")
        await panel.sees("Generated")
        assert not panel.workbench.unsaved


async def test_a_files_parameters_can_be_set_and_it_can_go_to_a_scope(workspace, home):
    text = START + '(allow file-write* (subpath (or (param "OUT") "/opt/out")))\n'
    write(workspace / "my.sb", text)
    async with studio() as panel:
        await open_file(panel, "my.sb")
        await panel.press("D")
        await panel.sees("Set a parameter")
        await panel.enter("OUT=/data/out")
        await panel.sees("  /data/out")
        await panel.press("S")
        await panel.sees("Save to")
        await panel.press("enter")
        await panel.sees("Custom · next run")
        (layer,) = panel.app.session.settings.origins["sandbox_profile"]
        with open(layer.path, "rb") as file:
            assert tomllib.load(file)["sandbox_profile"] == text


@pytest.mark.usefixtures("readable_home")
async def test_a_summary_entry_leads_to_its_line():
    async with studio() as panel:
        await panel.click("built-in secrets")
        row, _ = panel.workbench.editor.cursor_location
        assert "subpath" in panel.workbench.editor.document.get_line(row)
        await panel.press("s", "end")
        await panel.sees("~/.ssh")


async def test_a_loop_and_a_huge_profile_can_be_edited(workspace):
    rules = "".join(f'(allow file-write* (subpath "/opt/{n}"))\n' for n in range(5000))
    write(workspace / "my.sb", f"(define (spin) (spin)) (spin)\n{START}{rules}; {'x' * 50_000}")
    async with studio() as panel:
        await open_file(panel, "my.sb")
        await panel.sees("look for a loop")
        await panel.press("e", ";")
        await panel.sees("Writable", "/opt/0")


@linux_only
async def test_the_live_run_answers_as_it_now_stands(home):
    (home / "notes").mkdir()
    async with studio(*SHELL) as panel:
        await panel.until(lambda: panel.app.run_tab.pane.run)
        await panel.sees("Generated · live run")
        assert enclave("allow", "--write", home / "notes").returncode == 0
        write(home / ".config/enclave/config.toml", 'network.mode = "none"')
        panel.app.session.reload()
        await panel.press("a")
        await panel.enter("write ~/notes/a")
        await panel.sees("ALLOW", "a grant")
        await panel.press("escape", "r")
        await panel.sees("Generated · next run", "DENY")


async def test_the_deciding_line_stays_in_sight_when_lines_wrap_anew():
    async with studio() as panel:
        await panel.press("a")
        await panel.enter("read ~/.ssh/id")
        await panel.until(lambda: lit(panel))
        await panel.pilot.resize_terminal(NARROW[0], WIDE[1])
        await settled(panel)
        await panel.until(lambda: any("/.ssh" in row or "HOME" in row for row in lit(panel)))


async def ask(panel, question):
    if not panel.workbench.ask.input.has_focus:
        await panel.press("a")
    await panel.press("ctrl+u")
    await panel.enter(question)


async def test_the_summary_and_the_answers_cover_the_network_and_the_review(home):
    config = """
        preset = "protected"
        network = { allowed_domains = ["docs.example"], denied_domains = ["github.com"] }
        guard = { denied_commands = ["git push"] }
    """
    write(home / ".config/enclave/config.toml", config)
    async with studio() as panel:
        await panel.sees("docs.example", "never github.com", "you approve", "never git push")
        await ask(panel, "connect docs.example")
        await panel.sees("ALLOW", "in network.allowed_domains", "the allow-list decides")
        await ask(panel, "run ls; git push")
        await panel.sees("DENY", "✓ allow ls", "✗ deny  git push", "the guard decides")
        await ask(panel, "run git fetch")
        await panel.sees("ASK  matches no rule", "ASK  on the host, through unboxexec")
        await ask(panel, "nonsense")
        await settled(panel)
        await panel.sees("is not read, write")


@linux_only
async def test_a_live_runs_own_grant_answers_at_once_and_not_for_the_next_run(home):
    async with studio(*SHELL) as panel:
        await panel.until(lambda: panel.app.run_tab.pane.run)
        await ask(panel, "connect https://docs.example/a")
        await panel.sees("ASK", "not on the allow-list")
        assert enclave("allow", "--domain", "docs.example").returncode == 0
        await panel.sees("ALLOW", "for this run", "docs.example (grant)")
        write(home / ".config/enclave/config.toml", "guard.ask_timeout = 9")
        panel.app.session.reload()
        await panel.press("escape", "r")
        await panel.sees("Generated · next run", "ASK")
        assert "(grant)" not in panel.text()
