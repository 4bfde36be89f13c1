"""The network, the guard and the judge in the Presets tab."""

import shlex
import sys
import tomllib

import pytest
from presets_support import editor, scope_file
from support import enclave, write

from enclave_tui.base.errors import EnclaveError
from enclave_tui.panel.presets.form_rows import parse_entry
from enclave_tui.settings.table import TABLE

DOMAINS, PORTS, DENIED = "network.allowed_domains", "network.host_ports", "guard.denied_commands"


@pytest.mark.parametrize(
    ("key", "typed", "advice"),
    [
        (DOMAINS, "https://docs.example/a", 'Write the host alone: "docs.example"'),
        (DOMAINS, "a.example, b.example", "one domain at a time"),
        (PORTS, "localhost:5432", "port alone: 5432"),
        (PORTS, "70000", "from 1 to 65535"),
        (DENIED, "git add && git push", "split at &&"),
        (DENIED, "^git push", "not a regular expression"),
        (DENIED, "git push.*", "not a regular expression"),
        (DENIED, "Bash(git push:*)", "command alone"),
        (DENIED, "git commit -m 'x", "Close the quote"),
        ("judge.base_url", "localhost:11434", "such as http://"),
        ("judge.base_url", "https://me:made-up@judge.example", "holds a password"),
        ("judge.api_key_env", "sk-made-up", "Name the variable"),
        ("judge.api_key_env", "made_up_key_0123456789", "holds it: JUDGE_KEY"),
    ],
)
def test_a_likely_mistake_gets_its_fix_and_no_secret_is_repeated(key, typed, advice, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "made_up_key_0123456789")
    with pytest.raises(EnclaveError) as raised:
        parse_entry(TABLE[key], typed)
    assert advice in str(raised.value)
    assert "made" not in str(raised.value)


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        (DOMAINS, " *.example.com:8443 ", "*.example.com:8443"),
        (PORTS, " 5432 ", 5432),
        (DENIED, "rm -rf .*", "rm -rf .*"),
        (DENIED, "cat 'secrets.*'", "cat 'secrets.*'"),
        (DENIED, "grep 'a | b'", "grep 'a | b'"),
        (DENIED, r"find * -exec * \;", r"find * -exec * \;"),
        ("judge.command", "my-judge -v 'a b' -v", ("my-judge", "-v", "a b", "-v")),
    ],
)
def test_what_is_meant_is_taken(key, typed, value):
    assert parse_entry(TABLE[key], typed) == value


async def test_domains_and_ports_show_in_the_preview_and_are_in_force_once_saved():
    assert enclave("why", "connect", "docs.example").stdout.startswith("ask")
    async with editor() as ui:
        await ui.add(DOMAINS, "docs.example")
        await ui.add("network.denied_domains", "github.com")
        await ui.add(PORTS, "5432")
        for line in ("+  docs.example", "+✗ never github.com", "+  the host's port 5432"):
            await ui.sees(line)
        await ui.press("ctrl+s")
        await ui.click("enter save")
        await ui.until(lambda: not ui.tab.unsaved)
    assert enclave("why", "connect", "docs.example").stdout.startswith("allow")
    assert enclave("why", "connect", "github.com").stdout.startswith("deny")


async def test_a_setting_with_nothing_to_do_says_what_it_needs():
    scope_file("user", '[network]\nmode = "none"\nallowed_domains = ["docs.example"]\n')
    async with editor() as ui:
        await ui.press("N", "down")
        await ui.sees('Needs mode "allowlist".')
        await ui.until(lambda: "no network" in ui.preview)
        assert "docs.example" not in ui.preview


async def test_a_long_error_is_shown_whole_on_a_small_screen():
    async with editor(size=(80, 24)) as ui:
        await ui.add(DOMAINS, "docs.*.example")
        await ui.sees("example.com:8443.")


async def test_the_tester_rules_as_why_does_with_unsaved_rules():
    line = "ls && make | git push -f"
    async with editor(size=(200, 50), preset="protected") as ui:
        await ui.test(line)
        await ui.answer("? ask   git push -f", "escape")
        await ui.add(DENIED, "git push")
        await ui.sees("✗ deny  git push -f")
        await ui.save()
        verdict, _, reason = enclave("why", "-p", "protected", "run", line).stdout.partition(": ")
        await ui.sees(f"{verdict.upper()}  {reason.splitlines()[0]}")


async def test_the_tester_uses_unsaved_patterns_and_inherited_ones_stay():
    scope_file("user", 'unboxexec_allowed_commands = ["open "]\n')
    async with editor(size=(200, 50)) as ui:
        await ui.add("unboxexec_allowed_commands", "git (")
        await ui.answer("not an RE2", "escape")
        await ui.test("git a/1")
        await ui.sees('guard      ✓ ALLOW  guard.mode = "off"')
        await ui.answer("unboxexec  ? ASK", "escape")
        await ui.add("unboxexec_allowed_commands", r"git a/\d")
        await ui.sees(r"unboxexec  ✓ ALLOW  matches git a/\d")
        assert ui.tab.settings["unboxexec_allowed_commands"] == ("open ", r"git a/\d")


async def test_a_judge_is_set_up_and_tried_before_it_is_saved(home, monkeypatch):
    monkeypatch.setattr("enclave_tui.panel.shared.judge_dialog.find_offers", lambda _: [])
    answer = '{"verdict": "unsure", "reason": "Hard to say."}'
    program = write(home / "my judge.py", f"import sys; sys.stdin.read(); print({answer!r})")
    argv = [sys.executable, str(program)]
    async with editor(preset="reviewed") as ui:
        await ui.answer("Press J to set one up", "J", "y")
        await ui.answer("The judge doesn't work", "left")
        await ui.add("judge.command", shlex.join(argv))
        await ui.until(lambda: "judge: the program" in ui.preview)
        assert "Press J" not in ui.text()
        await ui.press("y")
        await ui.sees("The judge works")
        await ui.save()
    saved = tomllib.loads(scope_file("private").read_text())
    assert saved["judge"] == {"provider": "command", "command": argv}


async def test_the_seatbelt_preview_says_whose_commands_a_mac_can_review(monkeypatch):
    monkeypatch.setattr("enclave_tui.panel.presets.preview_pane.FIRST_LANGUAGE", "bubblewrap")
    async with editor(preset="protected") as ui:
        await ui.sees("bubblewrap arguments")
        assert "on a Mac" not in ui.preview
        await ui.press("b")
        # The switch scrolls to the profile, and the words lie above it.
        await ui.sees("Seatbelt profile")
        ui.tab.preview.view.scroll_home(animate=False)
        await ui.sees("on a Mac, only for agents with hooks")


async def test_a_host_preset_previews_its_review():
    async with editor(preset="approval") as ui:
        await ui.until(lambda: "you approve" in ui.preview)
        assert "runs on the host" in ui.preview and "bwrap" not in ui.preview


async def test_the_mouse_picks_the_choice_under_it_and_drops_nothing_typed():
    async with editor(size=(200, 60)) as ui:
        await ui.click("○ none")
        await ui.click("○ none")
        await ui.until(lambda: ui.tab.settings["network.mode"] == "none")
        await ui.go_to(PORTS, "enter", *"5432")
        await ui.click("deny_read")
        await ui.until(lambda: ui.tab.settings[PORTS] == (5432,))
        await ui.click("t TOML")
        await ui.sees("host_ports = [5432]")
