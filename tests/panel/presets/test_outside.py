"""Files that change while the tab is open."""

import contextlib
from pathlib import Path

import pytest
from presets_support import editor, scope_file

from enclave_tui.panel import settings_watcher
from enclave_tui.settings import trust

OFFLINE = '[network]\nmode = "none"\n'


async def test_outside_edits_appear_through_events_alone(home, monkeypatch):
    monkeypatch.setattr(settings_watcher, "RECHECK_SECONDS", 600)
    user, real = scope_file("user"), home / "dotfiles" / "enclave.toml"
    real.parent.mkdir()
    async with editor() as ui:

        async def appears(seconds):
            await ui.until(lambda: ui.tab.settings["guard.ask_timeout"] == seconds)

        scope_file("user", "guard.ask_timeout = 1")
        await appears(1)
        real.write_text("guard.ask_timeout = 2")
        user.unlink()
        user.symlink_to(real)
        await appears(2)
        (home / "new").write_text("guard.ask_timeout = 3")
        (home / "new").rename(real)
        await appears(3)
        user.unlink()
        await appears(300)


async def test_a_broken_file_shows_its_line_keeps_the_last_good_and_can_be_repaired():
    user = scope_file("user", OFFLINE)
    async with editor() as ui:
        user.write_text(OFFLINE + "x\n")
        await ui.sees("user, line 3")
        assert ui.tab.settings["network.mode"] == ui.session.settings["network.mode"] == "none"
        await ui.press("t", "#")
        await ui.save()
        await ui.until(lambda: not ui.session.problem and "line 3" not in ui.text())
    assert user.read_text() == OFFLINE + "#x\n"


async def test_the_tab_opens_on_files_that_cannot_be_read(workspace):
    scope_file("project", OFFLINE)
    scope_file("user", "").write_bytes(b"# caf\xe9\n")
    record = Path(trust.record_path(str(workspace)))
    record.parent.mkdir(parents=True)
    record.write_text("{")
    async with editor() as ui:
        await ui.sees("user, line 1: this is not UTF-8")
        await ui.go_to("network.mode", "s", "right", "t", "x")
        assert not ui.tab.unsaved


@pytest.mark.parametrize(("key", "entries"), [("b", ("theirs", "mine")), ("m", ("mine",))])
async def test_a_clash_asks(key, entries):
    async with editor() as ui:
        await ui.add("filesystem.deny_read", "mine")
        scope_file("private", '[filesystem]\ndeny_read = ["theirs"]\n')
        await ui.answer_after_a_pause("Changed on disk", key)
        await ui.save()
        assert ui.session.settings["filesystem.deny_read"] == entries


async def test_a_change_behind_the_save_dialog_is_not_overwritten():
    async with editor() as ui:
        await ui.add("filesystem.deny_read", "mine")
        await ui.press("ctrl+s")
        await ui.sees("Save to")
        path = scope_file("private", OFFLINE)
        await ui.press("enter")
        await ui.sees("changed meanwhile")
        assert ui.tab.unsaved
    assert path.read_text() == OFFLINE


async def test_a_planted_link_is_shown_before_anything_is_written(home):
    scope_file("local").symlink_to(home / ".profile")
    async with editor() as ui:
        await ui.go_to("network.mode", "right", "ctrl+s")
        await ui.answer("Save to", "up", "enter")
        await ui.answer("leads to", "escape")
        assert ui.tab.unsaved
    assert not (home / ".profile").exists()


async def test_an_edit_in_the_users_editor_is_reviewed_like_any_other(workspace, monkeypatch):
    monkeypatch.setenv("EDITOR", """sh -c 'echo "$0" > "$1"' 'sandbox.enabled = false'""")
    async with editor() as ui:
        # There is no terminal to hand over.
        monkeypatch.setattr(ui.app, "suspend", contextlib.nullcontext)
        await ui.press("s", "s", "e")
        await ui.answer("Turn the sandbox off", "escape")
        assert ui.session.settings["sandbox.enabled"]
    assert trust.trusted_contents(str(workspace)) == {}
