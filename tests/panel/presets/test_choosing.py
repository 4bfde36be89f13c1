from presets_support import editor, scope_file
from support import write

from enclave_tui.panel.shared.save_dialog import save_with_review
from enclave_tui.settings import presets
from enclave_tui.settings.edit.saving import save
from enclave_tui.settings.scopes import Selection, load_settings


def own_preset(name, text):
    return write(presets.user_preset_path(name), text)


async def test_a_host_preset_takes_a_confirmation_that_enter_does_not_give():
    async with editor() as ui:
        await ui.press("alt+s")
        await ui.answer("Preset for the next run", "down", "down", "down", "enter")
        await ui.answer("Danger", "enter", "escape")
        assert ui.session.settings.label == "isolated"
        await ui.press("home", "down", "down", "down", "enter")
        await ui.answer("Danger", "y")
        await ui.sees("Next run: free")
    assert not scope_file("private").exists()


async def test_saving_the_sandbox_off_takes_the_same_confirmation():
    async with editor() as ui:
        await ui.go_to("sandbox.enabled", "enter", "ctrl+s")
        await ui.answer("Save to", "enter")
        await ui.answer("Danger", "escape")
    assert not scope_file("private").exists()


async def test_an_edit_takes_effect_although_a_flag_chose_the_preset():
    async with editor(preset="isolated") as ui:
        ui.session.live_settings = ui.session.settings
        await ui.go_to("filesystem.home", "enter")
        await ui.answer("unsaved edits make it custom", "enter")
        await ui.until(lambda: not ui.tab.unsaved)
        await ui.press("enter")
        await ui.save()
        await ui.sees("Running: isolated (old settings) · Next run: custom")
        assert ui.session.live_settings["filesystem.home"] == "hidden"


async def test_edits_become_a_named_preset():
    async with editor() as ui:
        await ui.go_to("filesystem.home", "enter", "n")
        await ui.answer("Name the preset", *"free")
        await ui.answer("is taken", "2", "enter")
        await ui.answer("free2.toml", "enter")
        await ui.sees("Next run: free2")
        assert not ui.tab.unsaved
    assert presets.load_preset("free2").values["filesystem.home"] == "readable"
    assert not scope_file("private").exists()


async def test_renaming_and_deleting_leave_no_file_naming_a_missing_preset(home):
    own_preset("old", '# Mine.\npreset = "free"\n[sandbox]\nenabled = true\n')
    user = scope_file("user", 'preset = "old" # usual\n')
    (home / "other").mkdir()
    other = Selection(str(home / "other"))
    save(other, "project", None, 'preset = "old"\n')
    async with editor(preset="old") as ui:
        await ui.press("r")
        await ui.answer("~/other/enclave.toml", "ctrl+u", *"new", "enter")
        await ui.sees("Next run: new")
        assert user.read_text() == 'preset = "new" # usual\n'
        assert load_settings(other).preset.description == "Mine."
        await ui.press("x")
        await ui.answer("Delete new?", "y")
        await ui.sees("Next run: isolated")
    assert load_settings(other).label == "isolated"
    assert presets.preset_names() == list(presets.BUILT_IN)


async def test_a_preset_is_made_the_default(workspace):
    own_preset("offline", '[network]\nmode = "none"\n')
    async with editor(preset="isolated") as ui:
        await ui.press("end", "d")
        await ui.answer('+ preset = "offline"', "enter")
        await ui.sees("Next run: offline")
    assert load_settings(Selection(str(workspace))).label == "offline"


async def test_another_tab_saves_a_profile_where_the_old_one_was_named(home):
    profile = "(version 1)\n(allow default)\n"
    (home / "own.sb").write_text(profile)
    user = scope_file("user", 'sandbox_profile_file = "~/own.sb"\n')
    async with editor() as ui:
        saving = ui.app.run_worker(
            save_with_review(ui.app, ui.session, {"sandbox_profile": profile})
        )
        await ui.answer("+ (allow default)", "enter")
        assert await saving.wait()
    assert user.read_text() == f"sandbox_profile = '''\n{profile}'''\n"
