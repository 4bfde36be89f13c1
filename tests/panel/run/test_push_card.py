"""The card of a push, raised by a real run."""

# ruff: noqa: F401, F811
from git_support import HOST, commit, git, https, repositories
from panel_support import CROSS, NARROW, OutsideRun, open_panel


async def test_the_card_names_each_ref_and_its_commits(https):
    git(f"{commit('Add a cart')}; {commit('[b]Add tax')}; git branch cart")
    async with open_panel(size=NARROW) as panel:
        with OutsideRun("git", "push", "-q", "origin", "cart", "main") as run:
            await panel.sees("USE CREDENTIAL", f"{HOST}/shop.git")
            await panel.press(CROSS)
            await panel.answer("a")
            await panel.sees("PUSH", "cart, 2 commits", "main (default), 2 commits", "[b]Add tax")
            await panel.answer("a")
            await run.output()
    assert https.at("cart") == https.at("main") == git("git rev-parse HEAD")
