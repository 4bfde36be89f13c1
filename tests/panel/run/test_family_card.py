"""A command's card names its family, and one key allows that for the run."""

from panel_support import NARROW, OutsideRun, open_panel
from support import linux_only


@linux_only
async def test_one_key_allows_the_family_that_the_card_names(workspace):
    async with open_panel(size=NARROW) as panel:
        with OutsideRun(
            "sh", "-c", "touch a; mkdir b; echo done", flags=["-p", "protected"]
        ) as run:
            await panel.sees("RUN COMMAND", "S this run: editing")
            await panel.answer("S")
            assert await run.output() == "done\n"
    assert (workspace / "b").is_dir()
