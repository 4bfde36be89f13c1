"""The card of a file that was set aside, and the caution on a host command's."""

from panel_support import CROSS, NARROW, OutsideRun, open_panel
from support import write

PLANT = """printf '{\\n  "command": "[b]x"\\n}\\n' > new; mv new .crushrc
    until test -e done; do sleep 0.05; done"""


async def test_one_key_puts_a_file_back(workspace):
    async with open_panel(size=NARROW) as panel:
        with OutsideRun("sh", "-c", PLANT):
            await panel.sees("SET ASIDE", "file    .crushrc", '"[b]x"', "a put it back")
            assert not (workspace / ".crushrc").exists()
            await panel.press(CROSS)
            await panel.answer("a")
            await panel.until(lambda: (workspace / ".crushrc").exists())


async def test_a_host_command_that_runs_workspace_code_says_so(workspace):
    write(workspace / "deploy.sh")
    async with open_panel() as panel:
        with OutsideRun("enclave", "unboxexec", "--", "sh", "deploy.sh"):
            await panel.sees("RUN ON HOST", "caution sh may run deploy.sh")
