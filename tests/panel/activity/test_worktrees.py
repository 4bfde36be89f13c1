"""The Activity tab while several worktrees of one project have runs."""

from panel_support import OutsideRun, open_panel
from support import enclave, repository

from enclave_tui.integrations.worktrees.making import open_worktree
from enclave_tui.panel.activity.text import Granted, entry_facts, grant_line
from enclave_tui.protocol.log import Entry
from enclave_tui.settings.scopes import Selection


async def test_a_grant_that_they_share_is_listed_once(workspace):
    worktree, _ = open_worktree(Selection(str(repository(workspace))), "agent-1")
    assert enclave("allow", "--domain", "shop.test", "--always").returncode == 0
    async with open_panel() as panel:
        with OutsideRun("sh", "-c", "read x", cwd=worktree.folder):
            await panel.until(lambda: panel.app.runs.live)
            await panel.press("4")
            await panel.sees("always   network    shop.test")
            await panel.sees("in agent-1")
            assert panel.text().count("always   network    shop.test") == 1


def test_a_long_kind_stays_apart_from_what_it_allows():
    grant = Granted("/", "1", "always", "credential", "git's login", 0)
    assert grant_line(grant).plain == "always   credential git's login"


def test_a_push_is_told_as_on_its_card_unless_its_entry_is_damaged():
    update = ["refs/heads/fix", "create", "0" * 40, "a" * 40, 1, ["aaaaaaa Add tax"]]
    data = {"repository": "shop.git", "refs": ["refs/heads/fix"], "updates": [update]}
    entry = Entry(1, "abc123", "asked", "push")._replace(kind="push", data=data)
    rows = [("to", "shop.git"), ("create", "fix, 1 commit"), ("", "aaaaaaa Add tax")]
    assert entry_facts(entry)[4:-1] == rows
    assert ("updates", "[7]") in entry_facts(entry._replace(data=data | {"updates": [7]}))
