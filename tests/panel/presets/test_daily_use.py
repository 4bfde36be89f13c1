"""The Presets tab leads with what is safe, and its dialogs fit what they hold."""

import pytest
from presets_support import editor, scope_file
from support import write

from enclave_tui.panel.shared.uncovering import uncovered_secrets
from enclave_tui.settings import presets
from enclave_tui.settings.settings import Layer, Settings

READ = "filesystem.allow_read"


async def test_sandboxes_come_first_and_the_preview_opens_on_words():
    async with editor(size=(200, 60)) as ui:
        await ui.sees("writes ~/src/shop", "your home folder is hidden")
        rows = ui.tab.preset_box.list.rows
        assert [row.settings["sandbox.enabled"] for row in rows] == [True] * 3 + [False] * 3
        await ui.add("filesystem.allow_write", "~/notes")
        await ui.sees("+  writes ~/notes")
        await ui.press("escape", "ctrl+s")
        await ui.sees("Save to", "enter save")
        assert ui.app.screen.query_one("#box").size.height < 18


async def test_a_name_typed_straight_after_n_names_the_preset():
    async with editor(size=(80, 24)) as ui:
        await ui.go_to("filesystem.home", "enter")
        await ui.enter("nwork")
        await ui.answer("work.toml", "enter")
        await ui.sees("Next run: work")
    assert presets.load_preset("work").values["filesystem.home"] == "readable"
    assert not scope_file("private").exists()


async def test_showing_a_secret_takes_the_danger_confirmation(home):
    write(home / ".aws/credentials", "made up")
    async with editor() as ui:
        await ui.add(READ, "~/.aws")
        await ui.press("ctrl+s")
        await ui.answer("Save to", "enter")
        await ui.answer("~/.aws is one of your secrets", "enter", "escape")
        assert not scope_file("private").exists()
        await ui.press("ctrl+s")
        await ui.answer("Save to", "enter")
        await ui.answer_after_a_pause("save it anyway", "y")
        await ui.until(lambda: not ui.tab.unsaved)
    assert "~/.aws" in scope_file("private").read_text()


@pytest.mark.parametrize(
    ("key", "entry", "warns"),
    [
        (READ, "~/.ssh/id_*", True),
        (READ, "~/.zshrc", True),
        (READ, "~", True),
        ("filesystem.allow_write", "~/other", True),
        (READ, "~/notes", False),
    ],
)
def test_what_counts_as_a_secret(key, entry, warns, home, workspace):
    for name in (".ssh/id_rsa", ".zshrc", "other/api/.env", "notes/a"):
        write(home / name)
    after = Settings(str(workspace), [Layer("flags", "", {key: (entry,)})])
    assert bool(uncovered_secrets(Settings(str(workspace), []), after)) == warns
    assert not uncovered_secrets(after, after)
