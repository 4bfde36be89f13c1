from panel_support import open_panel
from support import linux_only, logged


@linux_only
async def test_allowing_a_write_logs_no_second_refusal(home):
    (home / "notes").mkdir()
    async with open_panel(["sh", "-c", "touch ~/notes/x; read _"]) as panel:
        await panel.allow("~/notes", "a")
        await panel.until(lambda: logged(event="cleared"))
    assert [each["event"] for each in logged(kind="write")] == ["refused", "allowed", "cleared"]
