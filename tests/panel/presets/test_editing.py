import threading
import time

import pytest
from presets_support import editor, scope_file

from enclave_tui.settings import globs
from enclave_tui.settings.presets import BUILT_IN
from enclave_tui.settings.table import TABLE

WRITE = "filesystem.allow_write"


@pytest.fixture(autouse=True)
def bubblewrap_first(monkeypatch):
    monkeypatch.setattr("enclave_tui.panel.presets.preview_pane.FIRST_LANGUAGE", "bubblewrap")


async def test_a_small_screen_shows_the_presets_and_reaches_every_setting():
    async with editor(size=(80, 24)) as ui:
        assert all(name in ui.text() for name in BUILT_IN)
        assert ui.tab.editor.form.list.size.height >= 9
        await ui.press("f")
        form, seen = ui.tab.editor.form, []
        for _ in TABLE:
            await ui.sees("›" + form.list.row.setting.key.rpartition(".")[2])
            seen.append(form.list.row.setting.key)
            form.list.action_move(1)
        assert sorted(seen) == sorted(TABLE)


async def test_an_edit_shows_in_both_previews_and_undoing_it_leaves_nothing():
    async with editor() as ui:
        await ui.until(lambda: ui.preview)
        assert "--unshare-net" in ui.preview
        await ui.go_to("network.mode", "right")
        await ui.sees("+! every address")
        assert "--unshare-net" not in ui.preview
        await ui.press("b")
        await ui.sees("Preview · Seatbelt")
        assert "(version 1)" in ui.preview and "PROXY_PORT" not in ui.preview
        await ui.press("left")
        await ui.until(lambda: "PROXY_PORT" in ui.preview)
        assert not ui.tab.unsaved


async def test_a_path_is_completed_checked_and_previewed_as_it_is_typed(home):
    (home / "my notes").mkdir()
    async with editor() as ui:
        await ui.go_to(WRITE, "enter", *"$H", "enter")
        await ui.sees('has "$H", but')
        assert not ui.tab.draft.unsaved_files
        await ui.press("ctrl+u", *"~/m", "tab")
        await ui.until(lambda: f"{home}/my notes" in ui.preview)
        await ui.save()
    assert scope_file("private").read_text() == '[filesystem]\nallow_write = ["~/my notes/"]\n'


async def test_an_entry_that_is_opened_straight_after_a_move_stays_open():
    async with editor() as ui:
        await ui.press("f")
        # The move is announced by a message, which is still on its way when the key comes.
        ui.tab.editor.form.point_at(WRITE)
        await ui.press("enter")
        await ui.enter("box")
        await ui.until(lambda: ui.tab.settings[WRITE] == ("box",))


async def test_an_entry_can_be_opened_typed_and_kept_in_one_burst():
    async with editor() as ui:
        await ui.go_to(WRITE, "up")
        ui.send("down", "enter", *"box", "enter")
        await ui.until(lambda: ui.tab.settings[WRITE] == ("box",) and ui.tab.draft.unsaved_files)
        assert ui.app.focused is ui.tab.editor.form.list


async def test_saving_to_another_scope_adds_to_what_it_says():
    user = scope_file("user", '# mine\r\n[filesystem]\r\nallow_write = [\r\n  "a", # why\r\n]\r\n')
    before = user.read_bytes()
    async with editor() as ui:
        await ui.add(WRITE, "b")
        await ui.press("ctrl+s")
        await ui.answer("Save to", "up", "up", "up")
        await ui.answer('+   "b",', "enter")
        await ui.until(lambda: ui.session.settings[WRITE] == ("a", "b"))
    assert user.read_bytes() == before.replace(b"why\r\n", b'why\r\n  "b",\r\n')
    assert not scope_file("private").exists()


async def test_an_entry_is_removed_where_it_is_written():
    user = scope_file("user", '[filesystem]\nallow_write = ["a", "b"]\n')
    async with editor(assignments=(f'{WRITE}=["c"]',)) as ui:
        await ui.go_to(WRITE, "down", "x")
        await ui.sees("That changes user")
        await ui.press("down", "x")
        await ui.sees("comes from a --set flag")
        await ui.save()
    assert user.read_text() == '[filesystem]\nallow_write = ["b"]\n'


async def test_a_stronger_scope_is_named():
    scope_file("private", '[network]\nmode = "none"\n')
    async with editor() as ui:
        await ui.go_to("network.mode", "s")
        await ui.sees("Set in private, which overrides user")
        await ui.press("left", "left", "ctrl+s")
        await ui.sees("network.mode has no effect here: private overrides it")
        assert ui.tab.settings["network.mode"] == "none"


async def test_a_fixed_variable_is_masked_until_it_is_edited():
    scope_file("private", '[env.set]\nTOKEN = "made-up"\n')
    async with editor() as ui:
        await ui.go_to("env.set", "down")
        await ui.sees("TOKEN = ••••••")
        assert "made-up" not in ui.text() + ui.preview
        await ui.press("enter")
        await ui.answer("TOKEN=made-up", "2", "enter", "ctrl+s")
        await ui.sees('+ TOKEN = "••••••"')
        assert "made-up" not in ui.text()
        await ui.press("enter")
        await ui.until(lambda: ui.session.settings["env.set"] == {"TOKEN": "made-up2"})


async def test_toml_shows_hostile_text_as_text_and_keeps_a_comment_a_comment():
    text = "# [red]a\u202eb\u2028sandbox.enabled = false\r\n"
    path = scope_file("private", text)
    async with editor() as ui:
        await ui.press("t")
        await ui.answer("# [red]a�b�sandbox", "down", *"#/1", "enter")
        await ui.save()
        assert ui.session.settings["sandbox.enabled"]
    assert path.read_bytes().decode() == text + "#/1\r\n"


async def test_a_slow_search_neither_blocks_typing_nor_outlives_its_edit(monkeypatch):
    searches = []

    def endless(folder, *_):
        searches.append(threading.current_thread())
        while True:
            time.sleep(0.01)
            globs.has_glob(folder)

    monkeypatch.setattr(globs, "search", endless)
    async with editor() as ui:
        await ui.add("filesystem.deny_read", "**/.env")
        # On a busy machine the title can come first, and the edit would then prevent the search.
        await ui.until(lambda: searches)
        await ui.answer("searching…", "down", "x")
        await ui.until(lambda: not any(each.is_alive() for each in searches))
        await ui.until(lambda: "searching…" not in ui.text())


async def test_the_mouse_changes_a_value_picks_a_scope_and_scrolls():
    async with editor(size=(80, 24)) as ui:
        await ui.sees("approval")
        await ui.press("f")
        # The list of presets folds up, which moves the form.
        await ui.until(lambda: "approval" not in ui.text())
        rows = ui.tab.editor.form.list
        await ui.pilot.click(rows, offset=(5, 2))
        await ui.sees("›availability")
        assert not ui.tab.unsaved
        await ui.pilot.click(rows, offset=(5, 2))
        await ui.sees("‹optional›")
        await ui.pilot.click(ui.tab.editor.scopes, offset=(3, 0))
        await ui.sees("overrides user")
        await ui.pilot.click(rows, offset=(rows.size.width - 1, rows.size.height - 1))
        await ui.sees("extra_paths")


async def test_quitting_with_unsaved_edits_asks():
    async with editor() as ui:
        await ui.go_to("network.mode", "right", "q")
        await ui.answer("Unsaved settings", "escape")
        assert ui.app.is_running and ui.tab.unsaved
        await ui.press("q")
        await ui.answer("Unsaved settings", "s")
        await ui.answer("Save to", "enter")
        await ui.until(scope_file("private").exists)


async def test_a_named_command_leads_to_its_section():
    async with editor(size=(80, 24)) as ui:
        await ui.press("slash", *"settings/con", "enter")
        await ui.sees("ask_timeout")
        assert ui.tab.editor.form.list.row.setting.key == "guard.mode"
