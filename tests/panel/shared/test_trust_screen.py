from presets_support import editor, scope_file

from enclave_tui.panel.shared import guarded_dialog
from enclave_tui.settings import trust

WRITE = "filesystem.allow_write"
QUESTION = "Trust this workspace's files?"


def project_writes(path):
    return scope_file("project", f'[filesystem]\nallow_write = ["{path}"]\n')


async def test_trust_is_explained_given_and_revoked():
    project_writes("~/[b]in")
    async with editor(size=(80, 24)) as ui:
        assert ui.tab.settings[WRITE] == ()
        await ui.answer("Not trusted", "T")
        await ui.answer_after_a_pause('Allow writing to "~/[b]in"', "t")
        await ui.until(lambda: ui.tab.settings[WRITE] == ("~/[b]in",))
        await ui.press("slash", *"workspace-t", "enter")
        await ui.answer_after_a_pause("This workspace is trusted", "r")
        await ui.until(lambda: ui.session.untrusted and ui.tab.settings[WRITE] == ())


async def test_typing_that_was_meant_for_an_agent_trusts_nothing(workspace, monkeypatch):
    monkeypatch.setattr(guarded_dialog, "INPUT_DELAY_SECONDS", 600)
    project_writes("~")
    async with editor() as ui:
        await ui.press("T")
        await ui.answer(QUESTION, *"test it", "tab", "enter")
        assert QUESTION in ui.text()
    assert trust.trusted_contents(str(workspace)) == {}


async def test_only_what_was_shown_is_trusted():
    project_writes("shown")
    async with editor() as ui:
        await ui.press("T")
        await ui.sees(QUESTION)
        project_writes("swapped")
        await ui.answer_after_a_pause('"shown"', "t")
        await ui.answer_after_a_pause('"swapped"', "w")
        await ui.until(lambda: ui.session.selection.ignore_untrusted)
        assert ui.session.settings[WRITE] == ()


async def test_editing_an_untrusted_file_neither_trusts_it_nor_moves_its_values():
    scope_file("project", 'unboxexec_allowed_commands = ["sh"]\n')
    async with editor() as ui:
        await ui.press("s", "s")
        await ui.add("unboxexec_allowed_commands", "ls")
        await ui.press("ctrl+s")
        await ui.answer("stays untrusted", "up")
        await ui.answer("Can't save", "enter", "down", "enter")
        await ui.until(lambda: not ui.tab.unsaved)
        assert ui.session.untrusted
        assert ui.session.settings["unboxexec_allowed_commands"] == ()


async def test_going_without_one_file_does_not_drop_another_that_changes_later(workspace):
    scope_file("project", 'network.mode = "none"\n')
    trust.grant(str(workspace), {"enclave.toml": {"network.mode": "none"}})
    scope_file("local", 'agents = ["claude"]\n')
    async with editor() as ui:
        await ui.press("T")
        await ui.answer_after_a_pause(QUESTION, "w")
        await ui.press("1")
        await ui.sees("Not trusted, so left out: enclave.local.toml")
        scope_file("project").unlink()
        await ui.press("end", "enter")
        await ui.sees("enclave.toml is gone or empty")
        assert not ui.app.run_tab.pane.running


async def test_the_flag_goes_on_without_a_broken_file_that_was_never_trusted():
    scope_file("project", "oops = [")
    async with editor(ignore_untrusted=True) as ui:
        await ui.press("1", "end", "enter")
        await ui.until(lambda: ui.app.run_tab.pane.run)
