"""An agent keeps its state and login, and can't change what it would later run on the host."""

import os
import shlex

import pytest
from support import enclave, flags, linux_only, live_shell, on_host, sandboxed, wait_for, write

from enclave_tui.base import data
from enclave_tui.policy.agents import agents_of
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.rules import Access
from enclave_tui.settings.settings import Settings

LOGINS = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "opencode": ".local/share/opencode/auth.json",
    "copilot": ".copilot/mcp-secrets",
    "gemini": ".gemini/oauth_creds.json",
}
KEYS = {
    "claude": "CLAUDE_CODE_OAUTH_TOKEN",
    "codex": "CODEX_API_KEY",
    "opencode": "OPENCODE_API_KEY",
    "copilot": "GH_TOKEN",
    "gemini": "GOOGLE_API_KEY",
    "aider": "AIDER_API_KEY",
}
RUN_LATER = {
    "claude": ".claude/settings.json .claude/plugins/a .claude/hooks/a .claude/commands/a.md "
    ".claude/skills/a .claude/agents/a.md .claude/local/claude .claude.json",
    "codex": ".codex/config.toml .codex/hooks.json .codex/rules/a.rules .codex/.env",
    "opencode": ".config/opencode/opencode.json .opencode/opencode.json .cache/opencode/a "
    ".local/share/opencode/bin/rg",
    "copilot": ".copilot/settings.json .copilot/pkg/a .copilot/hooks/a.json .cache/copilot/a "
    ".copilot/config.json",
    "gemini": ".gemini/settings.json .gemini/extensions/a .gemini/policies/a .gemini/hooks/a "
    ".gemini/tmp/bin/rg",
    "aider": ".aider.conf.yml .aider/oauth-keys.env",
}
# A login, a file of its state, and one that the host would run.
MORE_AGENTS = {
    "amp": ".local/share/amp/secrets.json .amp/oauth/a .config/amp/plugins/a.ts",
    "cline": ".cline/data/secrets.json .cline/data/a .cline/hooks/a",
    "crush": ".local/share/crush/crush.json .local/share/crush/a .config/crush/crush.json",
    "cursor-agent": ".config/cursor/auth.json .cursor/chats/a .cursor/hooks.json",
    "droid": ".factory/auth.v2.key .factory/sessions/a .factory/mcp.json",
    "goose": ".config/goose/secrets.yaml .local/state/goose/a .config/goose/config.yaml",
    "kiro-cli": ".local/share/kiro-cli/data.sqlite3 .kiro/sessions/a .kiro/settings/mcp.json",
    "pi": ".pi/agent/auth.json .pi/agent/sessions/a .pi/agent/extensions/a.ts",
    "qwen": ".qwen/oauth_creds.json .qwen/tmp/a .qwen/settings.json",
}
HIDDEN = {"filesystem.home": "hidden"}
CONFIG = '"${CLAUDE_CONFIG_DIR:-$HOME}/.claude.json"'


def as_agent(name, script, settings=None, **options):
    return sandboxed(script, {"agents": [name], **(settings or {})}, **options)


def changeable(paths):
    """A script that prints each path that it can write or replace."""
    return f"""for p in {paths}; do f=~/$p
        {{ (echo x >> $f) || {{ echo x > $f.new && mv $f.new $f; }}; }} 2>/dev/null && echo $p
    done; true"""


@pytest.mark.parametrize(
    ("command", "agent"),
    [
        ("claude --resume", "claude"),
        ("/opt/bin/codex", "codex"),
        ("env -u A X=1 claude", "claude"),
        ("nice -n 5 npx -y @google/gemini-cli@latest", "gemini"),
        ("npx -p @openai/codex codex", "codex"),
        ("bunx opencode-ai", "opencode"),
        ("pnpm dlx @github/copilot", "copilot"),
        ("uvx --python 3.12 --from aider-chat aider", "aider"),
        ("uv tool run aider-chat==0.86.2", "aider"),
        ("python3 -m aider", "aider"),
        ("cat claude", None),
        ("env X=claude ls", None),
        ("npm install claude", None),
        ("npx @someone/claude", None),
        ("npx prettier codex", None),
        ("env", None),
        ("", None),
    ],
)
def test_the_agent_is_recognised(workspace, command, agent):
    found = agents_of(Settings(str(workspace), []), shlex.split(command))
    assert found == ((agent,) if agent else ())


def test_every_agent_is_tested():
    assert KEYS.keys() == RUN_LATER.keys()
    assert data.agents().keys() == {*KEYS, *MORE_AGENTS}


@pytest.mark.parametrize(("name", "paths"), MORE_AGENTS.items())
def test_more_agents_keep_a_login_and_cant_plant_code(home, name, paths):
    login, state, code = paths.split()
    for path in paths.split():
        write(home / path, "{}")
    script = f"cat ~/{login}; " + changeable(f"{state} {code}")
    assert as_agent(name, script, HIDDEN).stdout == f"{{}}{state}\n"
    assert sandboxed(script, {"filesystem.home": "readable"}).stdout == ""


@pytest.mark.parametrize("settings", [{}, HIDDEN])
@pytest.mark.parametrize(("name", "login"), LOGINS.items())
def test_a_login_lasts_and_is_secret_from_others(home, name, login, settings):
    saved = as_agent(name, f"echo token > ~/{login}.new && mv ~/{login}.new ~/{login}", settings)
    assert (saved.returncode, saved.stderr) == (0, "")
    assert as_agent(name, f"cat ~/{login}", settings).stdout == "token\n"
    other = as_agent("aider", f"cat ~/{login} || touch ~/{login}.x || touch ~/.aider/x", settings)
    assert other.stdout == ""
    assert (home / ".aider/x").exists()


@pytest.mark.parametrize("name", KEYS)
def test_an_agent_gets_its_own_variables_only(name):
    script = "echo " + " ".join(f"${{{key}:+{key}}}" for key in KEYS.values()) + f" ${KEYS[name]}"
    result = as_agent(name, script, env={key: agent for agent, key in KEYS.items()})
    variable, value = result.stdout.split()
    assert variable == KEYS[name]
    # Aider's variable may hold any provider's key, so no host is known for it.
    assert value == name if name == "aider" else value.startswith("enclave_placeholder_")


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize(("name", "paths"), RUN_LATER.items())
def test_what_the_host_would_run_is_read_only(home, name, paths, exists):
    for path in paths.split() if exists else ():
        write(home / path, "{}")
    assert as_agent(name, changeable(paths)).stdout == ""
    for path in paths.split():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
    assert on_host(changeable(paths)).stdout.split() == paths.split()


def test_copilot_gets_a_lasting_private_copy_of_its_config(home):
    config = write(home / ".copilot/config.json", "host\n")
    saving = "cd $COPILOT_HOME; cat config.json; echo own > new; mv new config.json"
    assert as_agent("copilot", f"{saving}; touch session-state/a").stdout == "host\n"
    assert as_agent("copilot", saving).stdout == "own\n"
    assert config.read_text() == "host\n" and (home / ".copilot/session-state/a").exists()
    reading = "cat ~/.local/share/enclave/copilot/*/config.json"
    assert sandboxed(reading, {"filesystem.home": "readable"}).stdout == ""
    assert on_host(reading).stdout == "own\n"


def test_allow_write_does_not_open_an_idle_agents_settings(home):
    write(home / ".codex/config.toml")
    script = changeable(".codex/config.toml .codex/notes")
    assert sandboxed(script, {"filesystem.allow_write": ["~/.codex"]}).stdout == ".codex/notes\n"


def test_scripts_that_the_settings_name_are_read_only(home):
    command = "python3 $HOME/.claude/tools/line.py >> ~/.claude/line.log"
    write(home / ".claude/settings.json", f'{{"statusLine": {{"command": "{command}"}}}}')
    paths = [".claude/tools/line.py", ".claude/tools/other.py", ".claude/line.log"]
    for path in paths:
        write(home / path)
    assert as_agent("claude", changeable(" ".join(paths))).stdout.split() == paths[1:]


def test_settings_linked_into_dotfiles_are_shown_and_read_only(home):
    write(home / "dotfiles/claude.json", "mine\n")
    write(home / "dotfiles/other", "private\n")
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").symlink_to(home / "dotfiles/claude.json")
    script = f"cat ~/.claude/settings.json ~/dotfiles/other; {changeable('.claude/settings.json')}"
    assert as_agent("claude", script, HIDDEN).stdout == "mine\n"


def test_a_link_planted_in_the_state_shows_nothing(home):
    write(home / "notes/a", "private\n")
    as_agent("claude", "cd ~/.claude; for n in CLAUDE.md jobs skills; do ln -s ~/notes $n; done")
    assert (home / ".claude/CLAUDE.md").is_symlink()
    assert as_agent("claude", "cat ~/notes/a ~/.claude/*/a", HIDDEN).stdout == ""


@linux_only
def test_shell_snapshots_are_not_shared_with_the_host(home):
    snapshot = write(home / ".claude/shell-snapshots/host.sh", "host\n")
    script = "cd ~/.claude/shell-snapshots && echo box >> host.sh && cat host.sh"
    assert as_agent("claude", script).stdout == "box\n"
    assert snapshot.read_text() == "host\n"


@pytest.mark.parametrize(
    ("moved", "original"),
    [("", ".claude.json"), ("work", "work/.claude.json"), ("", ".claude/.config.json")],
)
def test_claude_saves_a_lasting_private_copy_of_its_config(home, moved, original):
    write(home / original, "host\n")
    state = home / (moved or ".claude")
    write(state / "projects/old")
    env = {"CLAUDE_CONFIG_DIR": str(state)} if moved else {}
    script = f"""set -e; f={CONFIG}; mkdir $f.lock; {{ cat $f; echo box; }} > $f.tmp
        mv $f.tmp $f; rmdir $f.lock; touch $CLAUDE_CONFIG_DIR/projects/new
        echo "login in [$CLAUDE_SECURESTORAGE_CONFIG_DIR]"; {changeable(original)}"""
    result = as_agent("claude", script, env=env)
    assert result.stdout == f"login in [{state if moved else ''}]\n"
    assert as_agent("claude", f"cat {CONFIG}", HIDDEN, env=env).stdout == "host\nbox\n"
    assert (home / original).read_text() == "host\n"
    assert (state / "projects/new").exists()
    assert "box" not in sandboxed("grep -rhx box ~", env=env).stdout


def test_a_config_that_would_replace_the_hosts_is_moved_aside(home):
    result = as_agent("claude", "echo {} > ~/.claude/.config.json")
    assert ".config.json" in result.stderr
    assert not (home / ".claude/.config.json").exists()


def test_a_moved_state_folder_is_honoured(home, scratch):
    write(home / ".codex/auth.json", "other account\n")
    env = {"CODEX_HOME": str(scratch / "codex")}
    script = "cd $CODEX_HOME; echo token > auth.json; echo x > config.toml; cat ~/.codex/auth.json"
    assert as_agent("codex", script, env=env).stdout == ""
    assert (scratch / "codex/auth.json").read_text() == "token\n"
    assert (scratch / "codex/config.toml").read_text() == ""
    assert sandboxed(f"cat {scratch}/codex/auth.json", env=env).stdout == ""


def test_xdg_folders_are_honoured(scratch):
    env = {"XDG_DATA_HOME": str(scratch / "data"), "XDG_CONFIG_HOME": str(scratch / "config")}
    assert as_agent("opencode", "touch $XDG_DATA_HOME/opencode/a", env=env).returncode == 0
    assert "node_modules" in (scratch / "config/opencode/.gitignore").read_text()


@pytest.mark.parametrize("folder", ["~", "/"])
def test_the_home_folder_is_refused_as_state(folder):
    result = as_agent("codex", "true", env={"CODEX_HOME": os.path.expanduser(folder)})
    assert result.returncode == 125
    assert "CODEX_HOME" in result.stderr


@pytest.mark.parametrize("variable", ["CODEX_HOME", "CLAUDE_CONFIG_DIR"])
def test_state_in_the_workspace_gets_no_placeholders(workspace, variable):
    write(workspace / "state/a")
    result = sandboxed("ls -A state", {"agents": ["codex", "claude"]}, env={variable: "state"})
    assert result.stdout == "a\n"


@pytest.mark.parametrize(
    "place",
    [".local/share/claude/versions/2.1", ".npm/lib/node_modules/@anthropic-ai/claude-code/c"],
)
def test_its_own_program_runs_under_a_hidden_home_and_is_read_only(home, monkeypatch, place):
    write(home / place, f"#!/bin/sh\necho started; {changeable(f'{place} .local/x')}", 0o755)
    write(home / ".local/bin/other")
    (home / ".local/bin/claude").symlink_to(home / place)
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{os.environ['PATH']}")
    assert enclave("run", *flags(HIDDEN), "env", "A=1", "claude").stdout == "started\n"
    assert sandboxed("claude || ls ~/.local/bin/other", HIDDEN).stdout == ""
    writable = {"filesystem.allow_write": ["~/.local", "~/.npm"]}
    assert as_agent("claude", "claude", writable).stdout == "started\n.local/x\n"


@linux_only
def test_a_login_made_during_a_run_is_hidden(home):
    with live_shell() as shell:
        write(home / ".codex/auth.json", "token")
        wait_for(lambda: shell("cat ~/.codex/auth.json").returncode, "the mask")


@pytest.mark.parametrize(
    ("command", "access"), [("claude", Access.WRITE), ("aider", Access.HIDDEN)]
)
def test_the_keychain_is_open_only_to_agents_that_log_in_through_it(
    home, workspace, command, access
):
    policy = build_policy(Settings(str(workspace), []), [command], system="darwin")
    assert policy.access(f"{home}/Library/Keychains/login.keychain-db") is access
    assert policy.keychain == (access is Access.WRITE)


@pytest.mark.parametrize("name", ["opencode.json", ".aider.conf.yml", ".github/hooks/a.json"])
def test_a_workspaces_agent_settings_are_read_only(workspace, name):
    write(workspace / name)
    write(workspace / ".claude/skills/a.md")
    paths = f"src/shop/{name} src/shop/.claude/skills/a.md"
    assert sandboxed(changeable(paths)).stdout == "src/shop/.claude/skills/a.md\n"
