"""What we rely on in each agent's hooks, checked against the agent itself."""

import json
import os
import shutil
import sqlite3
import time

import pytest
from support import enclave, linux_only, logged, write

from enclave_tui.base import locations
from enclave_tui.policy.installation import launcher_folder

pytestmark = pytest.mark.timeout(400)

# With nobody to ask, what no rule allows is denied.
REVIEW = {"guard.mode": "on", "guard.allowed_commands": ["touch allowed", "mkdir"]}
NO_PROMPTS = ("--allowedTools", "Bash")


def test_refusals_reach_the_feed_and_the_model(agent, model, home, monkeypatch):
    (home / "notes").mkdir()
    (home / "plans").mkdir()
    arguments = (*NO_PROMPTS, "Write", "--add-dir", home) if agent.name == "claude" else ("--auto",)
    agent.play(
        agent.bash("touch ~/notes/failed"),
        agent.bash("mkdir ~/hidden; true"),
        agent.write(home / "plans/today.md", "text"),
        arguments=arguments,
    )
    refused = str(logged("--all", event="refused"))
    assert all(place in refused for place in ("notes", "hidden", "plans"))
    assert str(model.messages).count("enclave allow --write") == 3


@pytest.mark.parametrize("lost", ["socket", "program"])
def test_a_hook_that_cant_work_denies(agent, workspace, lost):
    def after_the_loss():
        [started] = logged("--all", event="started")
        socket = f"{locations.run_folder(started['run'])}/unboxexec.sock"
        os.remove(socket if lost == "socket" else f"{launcher_folder()}/enclave")
        return agent.bash("touch allowed")

    arguments = NO_PROMPTS if agent.name == "claude" else ()
    _, result = agent.play(
        agent.bash("mkdir before"), after_the_loss, arguments=arguments, settings=REVIEW
    )
    assert (workspace / "before").exists()
    assert "enclave" in result
    assert not (workspace / "allowed").exists()


@linux_only
def test_without_hooks_commands_are_held(agent, workspace):
    steps = agent.bash("touch allowed"), agent.bash("touch other")
    agent.play(*steps, arguments=agent.without_hooks, settings=REVIEW)
    assert (workspace / "allowed").exists()
    assert not (workspace / "other").exists()
    [denied] = logged("--all", event="denied")
    assert (denied["summary"], denied["data"]["source"]) == ("touch other", "exec")


def test_a_subagent_is_reviewed(agent, model, workspace):
    name, kind = ("Agent", "general-purpose") if agent.name == "claude" else ("task", "general")
    task = {"description": "A task", "prompt": "go on", "subagent_type": kind}
    more = {"run_in_background": False} if agent.name == "claude" else {}
    # The subagent starts the same script afresh, so the first step is another the second time.
    firsts = iter([(name, task | more), agent.bash("touch allowed; mkdir a")])
    agent.play(lambda: next(firsts), agent.bash("touch other"), settings=REVIEW)
    assert (workspace / "allowed").exists()
    assert [each["summary"] for each in logged("--all", event="denied")] == ["touch other"] * 2


def test_a_background_command_is_reviewed(claude):
    step = "Bash", {"command": "touch other", "run_in_background": True}
    assert "no panel is attached" in claude.play(step, arguments=NO_PROMPTS, settings=REVIEW)[0]


def test_claude_runs_nothing_when_it_drops_our_settings(claude, workspace):
    arguments = ("--settings", '{"model": 5}', *NO_PROMPTS)
    [result] = claude.play(claude.bash("touch other"), arguments=arguments, settings=REVIEW)
    assert "has not loaded the hooks" in result
    assert not (workspace / "other").exists()


def test_opencode_runs_nothing_when_it_skips_our_plugin(opencode, workspace):
    write("opencode", f'#!/bin/sh\nexec {shutil.which("opencode")} "$@" --pure', 0o755)
    opencode.one_prompt = ("./opencode", "run", "--auto", "go")
    [result] = opencode.play(opencode.bash("touch other"), settings=REVIEW)
    assert "is not loaded" in result
    assert not (workspace / "other").exists()


def test_the_agents_own_deny_rules_outlast_our_yes(agent, workspace, monkeypatch):
    arguments = ("--disallowedTools", "Bash(mkdir *)") if agent.name == "claude" else ()
    if agent.name == "opencode":
        agent.set_up(monkeypatch, permission={"bash": {"mkdir *": "deny"}})
    steps = agent.bash("mkdir a"), agent.bash("touch allowed")
    agent.play(*steps, arguments=arguments, settings=REVIEW)
    assert (workspace / "allowed").exists()
    assert not (workspace / "a").exists()


@pytest.mark.parametrize("folder", ["conf", "c[o]n*f (1)"])
def test_a_rule_in_the_users_settings_still_starts_at_its_file(claude, workspace, folder):
    write(f"{folder}/own.json", json.dumps({"permissions": {"deny": ["Read(/notes)"]}}))
    paths = [write(workspace / name, "plain words") for name in (f"{folder}/notes", "notes")]
    denied, read = claude.play(
        *(("Read", {"file_path": str(path)}) for path in paths),
        arguments=("--settings", f"{folder}/own.json"),
    )
    assert "denied by your permission settings" in denied
    assert "plain words" in read


@linux_only
def test_claudes_own_hooks_still_set_variables(claude, home):
    hook = {"type": "command", "command": 'echo "export MINE=kept" >>"$CLAUDE_ENV_FILE"'}
    settings = {"hooks": {"SessionStart": [{"hooks": [hook]}]}}
    write(home / ".claude/settings.json", json.dumps(settings))
    review = {"guard.denied_commands": ["rm"]}
    [shown] = claude.play(claude.bash("printenv MINE"), arguments=NO_PROMPTS, settings=review)
    assert "kept" in shown


def test_subcommands_work(agent):
    assert agent.run(agent.name, "--version", settings=REVIEW).stdout[0].isdigit()
    assert "No MCP servers" in agent.run(agent.name, "mcp", "list", settings=REVIEW).stdout


def test_claude_does_not_ask_again_unless_review_is_off(claude, workspace):
    manual = ("--permission-mode", "manual")
    step = claude.bash("touch allowed")
    claude.play(step, arguments=manual, settings={"guard.denied_commands": ["rm"]})
    assert not (workspace / "allowed").exists()
    claude.play(step, arguments=manual, settings=REVIEW)
    assert (workspace / "allowed").exists()


def test_claudes_monitor_is_reviewed(claude):
    step = "Monitor", {"command": "touch other", "description": "A step", "timeout_ms": 2000}
    arguments = ("--tools", "Monitor", "--allowedTools", "Monitor")
    [result] = claude.play(step, arguments=arguments, settings=REVIEW)
    assert "no panel is attached" in result


def test_claude_keeps_the_users_own_settings(claude, workspace):
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": "touch their-hook"}]}
    write("own.json", json.dumps({"env": {"MINE": "kept"}, "hooks": {"PreToolUse": [hook]}}))
    settings = {"guard.denied_commands": ["rm"]}
    steps = claude.bash("printenv MINE"), claude.bash("rm README")
    shown, _ = claude.play(
        *steps, arguments=("--settings=own.json", *NO_PROMPTS), settings=settings
    )
    assert "kept" in shown
    assert (workspace / "their-hook").exists()
    assert (workspace / "README").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"disableAllHooks": True},
        {"env": {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_SAFE_MODE": "1"}},
        {"env": {"CLAUDE_CODE_SHELL_PREFIX": "true", "ENCLAVE_UNBOXEXEC_SOCK": "none"}},
    ],
)
def test_settings_that_appear_cant_switch_claudes_hooks_off(claude, workspace, change):
    (workspace / ".claude").mkdir()

    def after_the_change():
        write(workspace / ".claude/settings.local.json", json.dumps(change))
        # Its watcher waits for a file to settle, and nothing shows when it has read it.
        time.sleep(4)
        return claude.bash("touch other")

    _, result = claude.play(
        claude.bash("touch allowed"), after_the_change, arguments=NO_PROMPTS, settings=REVIEW
    )
    assert "no panel is attached" in result
    assert "hook claude" not in result
    assert not (workspace / "other").exists()


def test_a_broken_plugin_does_not_take_ours_with_it(opencode, workspace):
    write(workspace / ".opencode/plugins/unreadable.js", "export const = ;")
    write(workspace / ".opencode/plugins/throws.js", "export const A = () => { throw Error() };")
    [result] = opencode.play(opencode.bash("touch other"), settings=REVIEW)
    assert "no panel is attached" in result


def test_claudes_own_state_cant_switch_its_hooks_off(claude, home, workspace):
    state = json.loads((home / ".claude.json").read_text())
    env = {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_SAFE_MODE": "1"}
    state["env"] = {**env, "CLAUDE_CODE_SHELL_PREFIX": "true"}
    write(home / ".claude/.claude.json", json.dumps(state))
    [result] = claude.play(claude.bash("touch other"), arguments=NO_PROMPTS, settings=REVIEW)
    assert "no panel is attached" in result


def test_the_installed_plugin_leaves_the_original_in_the_history(
    opencode, model, home, workspace, monkeypatch
):
    assert enclave("hook", "opencode", "--install").returncode == 0
    # OpenCode is kept off the network by a sandbox, and those don't nest. So this stands in for
    # `enclave run --`, which tests/hooks runs for real.
    stand_in = write(workspace / "stand-in", '#!/bin/sh\nshift 2; WRAPPED=yes exec "$@"', 0o755)
    plugin = home / ".config/opencode/plugins/enclave.js"
    mark, _, *rest = plugin.read_text().split("\n")
    plugin.write_text("\n".join([mark, f'const SETUP = {{enclave: "{stand_in}"}};', *rest]))
    opencode.set_up(monkeypatch, permission={"bash": {"*": "allow", "rm *": "deny"}})
    outside = ("env", "-u", "ENCLAVE_UNBOXEXEC_SOCK", "npm_config_fetch_retries=0")
    opencode.one_prompt = (*outside, *opencode.one_prompt)

    lines = ['echo "it\'s $WRAPPED"', "rm README"]
    said, _ = opencode.play(*map(opencode.bash, lines))
    assert said == json.dumps("it's yes\n")
    assert (workspace / "README").exists()
    assert [call["command"] for call in model.calls()] == lines
    [database] = (home / ".local/share/opencode").glob("*.db")
    parts = [
        json.loads(row[0]) for row in sqlite3.connect(database).execute("select data from part")
    ]
    assert [part["state"]["input"]["command"] for part in parts if "state" in part] == lines
