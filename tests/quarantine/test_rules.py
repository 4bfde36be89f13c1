"""What counts as something that the host would run."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import on_host, repository

from enclave_tui.quarantine.git_settings import is_harmless, settings_in, split
from enclave_tui.quarantine.rules import Classifier

HOOKED = "---\nname: x\nhooks:\n  Stop: []\n---\nText\n"


@pytest.mark.parametrize(
    ("path", "text", "runs"),
    [
        (".mcp.json", "{}", True),
        ("packages/app/.claude/settings.json", "{}", True),
        (".GitHub/MCP.json", "{}", True),
        (".pi/extensions/a/b.ts", "x", True),
        ("node_modules/a/.vscode/settings.json", "{}", False),
        ("src/main.py", "x", False),
        ("tui.json", '{"theme": "x"}', False),
        ("tui.json", '{"plugin": ["./x.js"]}', True),
        ("tui.json", '{"\\u0070lugin": ["./x.js"]}', True),
        (".claude/skills/x/SKILL.md", "---\ndescription: React hooks: a guide\n---\nhooks:", False),
        (".codex/skills/x/SKILL.md", "Text", False),
        (".claude/skills/x/scripts/run.py", "x", False),
        (".claude/skills/x/SKILL.md", HOOKED, True),
        (".claude/agents/x.md", "\ufeff" + HOOKED.replace("\n", "\r\n"), True),
        (".claude/commands/x.md", '---\n"hoo\\x6bs": {}\n---\n', True),
        (".claude/commands/x.md", "---\n{a: 1, hooks: {}}\n---\n", True),
        (".claude/skills/x/.claude-plugin/plugin.json", "{}", True),
        (".claude/skills/x/hooks/hooks.json", "{}", True),
        ("sub/.git/hooks/pre-commit", "x", True),
        ("sub/.git/hooks/pre-commit.sample", "x", False),
        ("sub/.git/config", "[core]\nbare = false\n", False),
        ("sub/.git/config", "[core]\npager = x\n", True),
        ("chosen/pre-push", "x", True),
        ("other/pre-push", "x", False),
    ],
)
def test_would_run(workspace, path, text, runs):
    on_host("git config core.hooksPath chosen", cwd=repository(workspace))
    assert bool(Classifier(str(workspace)).would_run(path, text.encode())) == runs


@pytest.mark.parametrize(
    ("key", "value", "harmless"),
    [
        ("remote.origin.url", "git@example.com:a/b.git", True),
        ("remote.my.fork.url", "https://example.com/a", True),
        ("remote.origin.url", "ext::sh -c x", False),
        ("remote.origin.url", "helper://x", False),
        ("remote.origin.url", "ssh://-oProxyCommand=x/a", False),
        ("remote.origin.uploadpack", "x", False),
        ("submodule.a.update", "rebase", True),
        ("submodule.a.update", "!x", False),
        ("core.fsmonitor", "false", True),
        ("core.fsmonitor", "x", False),
        ("filter.lfs.clean", "git-lfs clean -- %f", True),
        ("filter.lfs.clean", "git-lfs clean -- %f; x", False),
        ("include.path", "x", False),
        ("alias.st", "status", False),
    ],
)
def test_the_allow_list(key, value, harmless):
    assert is_harmless(key, value) == harmless


PIECES = ["[core]", '[remote "a"]', "[user]", "[core.x]", "name = a", "pager = x", "bare", "url=b"]
PIECES += ["\n", "\n", "\n", "\r\n", "\r", "\\\n", "\\", '"', "#", ";", " ", "\0"]


@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_git_reads_only_harmless_settings_in_what_is_kept(pieces):
    kept, _ = split("[user]\n" + "".join(pieces), lambda _: False)
    argv = ["git", "config", "--file", "-", "--list", "--name-only"]
    keys = subprocess.run(argv, input=kept.encode(), capture_output=True, check=True).stdout
    ours = settings_in(kept)
    assert keys.decode().split() == [setting.key for setting in ours]
    assert all(is_harmless(setting.key, setting.value) for setting in ours)
