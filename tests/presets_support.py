"""Drives the Presets tab by keys, through the real App."""

from contextlib import asynccontextmanager
from pathlib import Path

from panel_support import Driver, open_panel

from enclave_tui.settings.scopes import Selection, scope_files


def scope_file(scope, text=None):
    path = Path(scope_files(Selection(str(Path.cwd())))[scope])
    if text is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return path


class Editor(Driver):
    def __init__(self, app, pilot):
        super().__init__(app, pilot)
        self.session, self.tab = app.session, app.tabs["presets"]

    @property
    def preview(self):
        return self.tab.preview.view.text

    async def answer(self, question, *keys):
        await self.sees(question)
        await self.press(*keys)

    async def answer_after_a_pause(self, question, key):
        await self.sees(question)
        await self.dialog_ready()
        await self.press(key)

    async def go_to(self, key, *keys):
        await self.press("f")
        self.tab.editor.form.point_at(key)
        await self.press(*keys)

    async def test(self, line):
        await self.press("c")
        self.tab.tester.input.value = line

    async def add(self, key, text):
        await self.go_to(key, "enter")
        self.tab.editor.form.entry.insert_text_at_cursor(text)
        await self.press("enter")

    async def save(self, *keys):
        await self.press("ctrl+s")
        await self.answer("Save to", *keys, "enter")
        await self.until(lambda: not self.tab.unsaved)


@asynccontextmanager
async def editor(size=(120, 40), **selection):
    async with open_panel(size=size, **selection) as panel:
        await panel.app.action_show_tab("presets")
        await panel.handled()
        yield Editor(panel.app, panel.pilot)
