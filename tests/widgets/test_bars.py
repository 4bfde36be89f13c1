"""The bars around the tabs."""

from textual.app import App
from textual.content import Content

from enclave_tui.widgets.bars import StatusBar


async def test_a_path_is_cut_between_its_folders():
    async with App().run_test(size=(80, 24)) as pilot:
        await pilot.app.mount(bar := StatusBar())
        bar.place, bar.alert = "~/src/shop [agent-1]", Content("4 changes  ● 1 waiting ")
        bar.states = [Content("isolated · allowlist · no review")]
        await pilot.pause()
        assert bar.render().plain.startswith("…/shop [agent-1]   isolated")
