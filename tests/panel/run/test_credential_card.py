"""The card of a write with a credential, raised by a real run."""

from credential_support import CURL, HOST, SECRET, URL, configure, site  # noqa: F401
from panel_support import CROSS, NARROW, OutsideRun, open_panel


async def test_the_card_names_the_write_and_allows_it(site):  # noqa: F811
    async with open_panel(size=NARROW) as panel:
        with OutsideRun("sh", "-c", f"{CURL} -X DELETE {URL}/carts/7") as run:
            await panel.sees("USE CREDENTIAL", "DELETE /carts/7", HOST, "credentials.shop")
            await panel.press(CROSS)
            await panel.answer("a")
            assert (await run.output()).endswith("hello")
    assert site.got() == [f"Bearer {SECRET}"]
