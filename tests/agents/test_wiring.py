"""What a launch adds to an agent's command line and variables."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from support import on_host, write

from enclave_tui.agents import hook_claude
from enclave_tui.agents.hook_fallback import is_own_work, models_line
from enclave_tui.agents.wiring import Wiring, started_agent, wire
from enclave_tui.base import data
from enclave_tui.policy.agents import agent_domains, unreachable_models
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.domains import parse_entry
from enclave_tui.settings.settings import Layer, Settings

CONFIG = "OPENCODE_CONFIG_CONTENT"
THEIR_HOOK = {"matcher": "Edit", "hooks": [{"type": "command", "command": "fmt"}]}
OWN = json.dumps({"model": "é", "env": {"A": "1"}, "hooks": {"PreToolUse": [THEIR_HOOK]}})


def settings_of(values):
    return Settings(os.getcwd(), [Layer("flags", "", {"guard.mode": "on", **(values or {})})])


@pytest.fixture
def wired(scratch, monkeypatch):
    monkeypatch.setattr(hook_claude, "_MANAGED_FOLDERS", [f"{scratch}/managed"])
    (scratch / "the run/tmp").mkdir(parents=True)

    def wired(line, values=None):
        policy = build_policy(settings_of(values), shlex.split(line))
        wired.policy = policy._replace(run_folder=f"{scratch}/the run")
        return wire(wired.policy, shlex.split(line))

    return wired


def unwired(line):
    return Wiring(shlex.split(line), {}, False)


def claude_settings(wiring):
    return json.loads(Path(wiring.argv[wiring.argv.index("--settings") + 1]).read_text())


@pytest.mark.parametrize(
    ("program", "arguments"),
    [
        ("claude", "--version"),
        ("/opt/claude", "mcp list"),
        ("env A=1 CLAUDE_CODE_SIMPLE=0 claude", "-p -- --bare --settings x"),
        ("npx -y @anthropic-ai/claude-code@latest", "-c"),
        ("npm exec -- claude", "-p stop"),
    ],
)
def test_the_settings_follow_the_program(wired, program, arguments):
    wiring = wired(f"{program} {arguments}")
    path = f"{wired.policy.run_folder}/claude-settings.json"
    assert wiring.argv == [*program.split(), "--settings", path, *arguments.split()]
    assert wiring.hooked


def test_claudes_hook_outlasts_the_user_and_the_judge(wired):
    settings = claude_settings(wired("claude", {"guard.ask_timeout": 900, "judge.timeout": 100}))
    [hook] = settings["hooks"]["PreToolUse"][0]["hooks"]
    gives_up = int(hook["command"].split("ENCLAVE_HOOK_SECONDS=")[1].split()[0])
    assert 1000 < gives_up < hook["timeout"]
    assert hook["onFailure"] == "block"
    assert settings["disableAllHooks"] is False
    # Nothing has written the launcher, so this is a hook that can't start.
    assert subprocess.run(hook["command"], shell=True, capture_output=True).returncode == 2


@pytest.mark.parametrize("event", ["SessionStart", "PreToolUse"])
def test_claude_runs_no_command_until_a_hook_has_run(wired, event):
    write("my env", "MINE=kept")
    wiring = wired("env 'CLAUDE_ENV_FILE=my env' claude")
    assert wiring.argv[:2] == ["env", "claude"]
    script = Path(wiring.environment["CLAUDE_ENV_FILE"]).read_text() + "echo $MINE"
    stopped = on_host(script)
    assert (stopped.returncode, stopped.stdout) == (126, "")
    assert "has not loaded the hooks" in stopped.stderr
    on_host(claude_settings(wiring)["hooks"][event][0]["hooks"][0]["command"])
    assert on_host(script).stdout == "kept\n"


def test_with_no_review_nothing_is_stopped(wired):
    assert wired("claude", {"guard.mode": "off"}).environment == {}
    assert "permission" not in wired("opencode", {"guard.mode": "off"}).environment[CONFIG]


def test_the_users_rules_keep_their_folder(wired, workspace):
    same = ["Read(//etc/a)", "Read(./a)", "Edit(~/a)", "Bash(/bin/rm *)", 5]
    write("a[1]/own.json", json.dumps({"permissions": {"deny": ["Read(/keys/**)", *same]}}))
    rules = claude_settings(wired("claude --settings a[1]/own.json"))["permissions"]
    assert rules == {"deny": [rf"Read(/{workspace}/a\[1\]/keys/**)", *same]}


def test_only_the_hooks_that_are_needed(wired):
    def events(values):
        return set(claude_settings(wired("claude", values))["hooks"])

    always = {"SessionStart", "PermissionRequest", "Stop"}
    reports = {*always, "PostToolUse", "PostToolUseFailure"}
    assert events({"guard.mode": "off", "checkpoints.enabled": False}) == reports
    assert events({"guard.mode": "off"}) == {*reports, "PreToolUse"}
    assert events({"sandbox.enabled": False}) == {*always, "PreToolUse", "ConfigChange"}
    assert wired("claude", {"guard.mode": "off", "sandbox.enabled": False}) == unwired("claude")


@pytest.mark.parametrize(
    "given",
    ["--settings own.json", "--settings=own.json", f"--settings {{}} --settings '{OWN}'"],
)
def test_the_users_settings_are_kept(wired, given):
    text = write("own.json", f"\ufeff{OWN}\r\n").read_bytes()
    wiring = wired(f"claude -c {given} hi")
    settings = claude_settings(wiring)
    assert wiring.argv[3:] == ["-c", "hi"]
    assert (settings["model"], settings["env"]["A"]) == ("é", "1")
    theirs, ours = settings["hooks"]["PreToolUse"]
    assert theirs == THEIR_HOOK
    assert "hook claude" in ours["hooks"][0]["command"]
    assert Path("own.json").read_bytes() == text


def test_a_secret_is_not_copied_into_the_sandbox(wired, home):
    os.symlink(write(home / ".docker/config.json", '{"auth": "made-up"}'), "own.json")
    assert wired("claude --settings own.json") == unwired("claude --settings own.json")
    assert os.listdir(wired.policy.run_folder) == ["tmp"]


@pytest.mark.parametrize(
    "line",
    [
        "claude --bare",
        "claude -p x --safe-mode",
        "claude --bg x",
        "claude logs 12",
        "claude --verbose mcp serve",
        "claude --settings missing.json",
        "claude --settings '{\"hooks\": 1}'",
        "claude --settings '{\"disableAllHooks\": true}'",
        "env CLAUDE_CODE_SIMPLE=1 claude",
        "npm exec claude",
        "opencode run --pure",
        "env OPENCODE_PURE=true opencode",
        "env -i opencode",
        f"env {CONFIG}=[ opencode",
        "aider",
        "bash",
    ],
)
def test_without_hooks_the_command_is_left_alone(wired, line):
    assert wired(line) == unwired(line)


@pytest.mark.parametrize(
    ("agent", "name"), [("claude", "CLAUDE_CODE_SAFE_MODE"), ("opencode", "OPENCODE_PURE")]
)
def test_a_variable_switches_hooks_off(wired, monkeypatch, agent, name):
    assert wired(agent).hooked
    monkeypatch.setenv(name, "1")
    assert not wired(agent).hooked


@pytest.mark.parametrize(
    ("place", "setting"),
    [
        ("home/.claude/settings.json", {"disableAllHooks": True}),
        ("home/.claude/remote-settings.json", {"allowManagedHooksOnly": True}),
        ("home/src/shop/.claude/settings.json", {"env": {"CLAUDE_CODE_SIMPLE": "1"}}),
        ("home/src/shop/.claude/settings.local.json", {"disableAllHooks": True}),
        ("managed/managed-settings.json", {"strictPluginOnlyCustomization": ["hooks"]}),
        ("managed/managed-settings.d/10.json", {"allowManagedHooksOnly": True}),
    ],
)
def test_any_scope_switches_claudes_hooks_off(wired, scratch, place, setting):
    write(scratch / place, '{"disableAllHooks": false}')
    assert wired("claude").hooked
    write(scratch / place, json.dumps(setting))
    assert not wired("claude").hooked


def test_moved_settings_count_too(wired, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "work"))
    write(home / "work/settings.json", '{"disableAllHooks": true}')
    assert not wired("claude").hooked


@pytest.mark.parametrize("by_env", [True, False])
def test_opencodes_own_config_is_kept(wired, monkeypatch, by_env):
    own = '{"plugin": ["theirs",], /* a, */ "url": "http://a/,]", // b\n}'
    monkeypatch.setenv(CONFIG, "{}" if by_env else own)
    wiring = wired(f"env {CONFIG}='{own}' opencode run" if by_env else "env opencode run")
    config = json.loads(wiring.environment[CONFIG])
    assert (wiring.argv, wiring.hooked) == (["env", "opencode", "run"], True)
    assert config["url"] == "http://a/,]"
    assert config["plugin"][0] == "theirs"
    assert config["plugin"][1].endswith("/the%20run/enclave-run.js")


def test_agents_that_a_shell_starts_are_wired_too(wired, scratch, monkeypatch):
    write(scratch / "bin/claude", '#!/bin/sh\nprintf "%s\\n" "$CLAUDE_ENV_FILE" "$0" "$@"', 0o755)
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    wiring = wired("sh", {"agents": ("claude", "opencode")})
    assert (wiring.argv, wiring.hooked) == (["sh"], False)

    def started(line):
        shown = subprocess.check_output(line, shell=True, env=wiring.environment, text=True)
        prelude, *argv = shown.splitlines()
        kind = started_agent(wired.policy, argv, wiring.environment)
        # With hooks off, it would stop every command.
        assert bool(prelude) == (kind == "hooked")
        return kind

    assert started("claude -p hi") == "hooked"
    for line in (
        "claude --bare",
        "claude --settings x",
        "claude attach 1",
        "claude mcp serve",
        "CLAUDE_CODE_SIMPLE=1 claude",
        f"{scratch}/bin/claude",
    ):
        assert started(line) == "unhooked"
    assert started_agent(wired.policy, ["opencode"], wiring.environment) == "hooked"
    assert started_agent(wired.policy, ["opencode"], {}) == "unhooked"
    assert started_agent(wired.policy, ["node", "/usr/bin/gemini"], {}) == "unhooked"
    assert started_agent(wired.policy, ["cat", "claude"], {}) == ""


def test_every_agents_domains_are_valid_entries():
    entries = agent_domains(list(data.agents()), {"OPENAI_BASE_URL": "http://[fd00::1]:81/v1"})
    assert all(map(parse_entry, entries))
    assert "api.openai.com" not in agent_domains(["claude"], {})


@pytest.mark.parametrize(
    ("url", "added"),
    [
        ("https://me:secret@Gateway.example.com/v1", {"gateway.example.com:443"}),
        ("http://example.com:8080", {"example.com:8080"}),
        ("https://*.example.com", set()),
        ("https://example.com:99999", set()),
        ("http://localhost:4000", set()),
        ("nonsense", set()),
    ],
)
def test_a_base_url_is_allowed(url, added):
    entries = agent_domains(["claude"], {"ANTHROPIC_BASE_URL": url})
    assert set(entries) - set(agent_domains(["claude"], {})) == added


def test_a_model_on_this_machine_needs_its_port():
    variables = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:4000"}
    [note] = unreachable_models(settings_of({}), ["claude"], variables)
    assert "Add 4000 to network.host_ports" in note
    opened = settings_of({"network.host_ports": (4000,)})
    assert not unreachable_models(opened, ["claude"], variables)


def wrapped(line, quote=shlex.quote):
    script = f"source snapshot && eval {quote(line)} < /dev/null && pwd -P >| /tmp/claude-1-cwd"
    return ["/bin/bash", "-c", "-l", script]


@pytest.mark.parametrize(
    "line", ["rm -rf a", 'echo "it\'s"\nls', "rm a && eval 'ls' && pwd -P >| /tmp/x"]
)
def test_with_hooks_off_the_models_line_is_found(line):
    assert models_line("claude", wrapped(line)) == line
    assert not is_own_work("claude", wrapped(line))
    assert models_line("claude", wrapped(line, json.dumps)) is None
    # OpenCode's model writes the whole script.
    assert models_line("opencode", wrapped(line)) is None


def test_with_hooks_off_housekeeping_is_told_apart():
    snapshot = ["bash", "-c", "\n \\builtin echo '--- claude-code-snapshot-started ---'\n rm a"]
    assert is_own_work("claude", snapshot)
    assert is_own_work("opencode", ["git", "init"])
    assert not is_own_work("claude", wrapped(snapshot[2]))
    assert not is_own_work("opencode", snapshot)
    assert not is_own_work("codex", ["git", "push"])
