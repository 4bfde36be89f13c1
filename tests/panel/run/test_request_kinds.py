"""The cards of hosts, commands, dangerous writes and login pages, raised by real runs."""

import json
import sys

from panel_support import CROSS, NARROW, SHELL, OutsideRun, open_panel
from ports_support import free_port
from support import flags, linux_only, write

from enclave_tui.decision.grants import GrantStore

pytestmark = linux_only

HOOK = """
import json, sys
from enclave_tui.protocol.unboxexec_client import exchange
query = {"query": "review.line", "line": sys.argv[1], "dir": ".", "source": "claude"}
print(exchange(json.dumps(query)).get("error") or "may run")
"""


def hook_asking(line, settings=None):
    """As an agent's hook would."""
    options = ["-p", "protected", *flags(settings)]
    return OutsideRun(sys.executable, "-P", "-c", HOOK, line, flags=options)


async def test_a_host_widens_to_its_domain(workspace):
    script = "enclave allow --domain docs.shop.test && enclave allow --domain cdn.shop.test"
    async with open_panel(size=NARROW) as panel:
        with OutsideRun("sh", "-c", f"{script} && echo both") as run:
            await panel.sees("CONNECT", "host    docs.shop.test", "port    80 and 443", "w widen")
            await panel.press(CROSS, "w")
            await panel.sees("s, A    *.shop.test")
            await panel.answer("A")
            assert (await run.output()).endswith("both\n")
    (grant,) = GrantStore(str(workspace)).all()
    assert grant.to_json()["details"]["host"] == "*.shop.test"


async def test_a_second_w_goes_back_to_the_one_host(workspace):
    async with open_panel() as panel:
        with OutsideRun("enclave", "allow", "--domain", "docs.shop.test:8443") as run:
            await panel.sees("port    8443")
            await panel.press(CROSS, "w", "w")
            await panel.answer("A")
            await run.output()
    (grant,) = GrantStore(str(workspace)).all()
    assert grant.to_json()["details"] == {"host": "docs.shop.test", "port": 8443}


async def test_a_held_command_waits_for_its_card(workspace):
    (workspace / "build").mkdir()
    async with open_panel(["bash", "--norc"], preset="protected") as panel:
        await panel.sees("[sandbox]")
        await panel.enter("rm -r build; echo status=$?")
        await panel.sees("RUN COMMAND", "run     rm -r build", "in      ~/src/shop")
        assert (workspace / "build").exists() and panel.app.focused is panel.pane
        await panel.answer("a")
        await panel.sees("status=0")
        assert not (workspace / "build").exists()


async def test_a_line_shows_its_parts_and_cannot_forge_a_verdict():
    async with open_panel() as panel:
        with hook_asking("ls && rm -r '[b]x'\nok      make") as run:
            await panel.sees(
                "run     ls && rm -r '[b]x'↵",
                "        ok␣␣␣␣␣␣make",
                "via     Claude Code's hook",
                "ok      ls",
                "asks    rm -r '[b]x'",
            )
            assert "w widen" not in panel.text()
            await panel.answer("a")
            assert await run.output() == "may run\n"


async def test_the_judges_doubt_is_on_the_card(scratch):
    reply = json.dumps({"reason": "It may delete your work.", "verdict": "unsure"})
    judge = write(scratch / "judge", f"#!/bin/sh\ncat >/dev/null; echo '{reply}'\n", 0o755)
    settings = {"guard.mode": "auto", "judge.provider": "command", "judge.command": [judge]}
    async with open_panel(size=(200, 60)) as panel:
        with hook_asking("rm -r build", settings) as run:
            await panel.sees("the judge is unsure: It may delete your work")
            await panel.answer("d")
            assert "denied by the user" in await run.output()


async def test_many_parts_leave_a_small_card_answerable():
    line = "; ".join(f"m{number}" for number in range(12))
    async with open_panel(size=NARROW) as panel:
        with hook_asking(line) as run:
            await panel.sees("m11", "more in the full view")
            await panel.answer("a")
            assert await run.output() == "may run\n"


async def test_a_dangerous_write_takes_a_confirmation(home):
    startup = write(home / ".bashrc", "")
    script = f"enclave allow --write {startup} && echo edited > {startup}"
    async with open_panel(size=NARROW) as panel:
        with OutsideRun("sh", "-c", script) as run:
            await panel.sees("write   ~/.bashrc", "danger  ")
            await panel.answer("a")
            await panel.sees("This allows writing to ~/.bashrc, for this run.")
            await panel.press("escape")
            await panel.answer("a")
            await panel.sees("allow it anyway")
            assert panel.app.runs.waiting and not startup.read_text()
            await panel.confirm("y")
            await run.output()
    assert startup.read_text() == "edited\n"


async def test_a_login_page_opens_once_and_is_never_remembered(scratch, workspace, monkeypatch):
    browser = write(scratch / "browser", f'#!/bin/sh\necho "$1" > {scratch}/opened\n', 0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    link = f"https://login.shop.test/start?state={free_port()}"
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        await panel.enter(f"xdg-open '{link}'")
        await panel.sees("OPEN IN BROWSER", "site    login.shop.test", "a open once")
        assert "A always" not in panel.text()
        await panel.answer("A")
        await panel.press("home")
        assert panel.app.runs.waiting
        await panel.press("a")
        await panel.until(lambda: (scratch / "opened").exists())
    assert not GrantStore(str(workspace)).all()
