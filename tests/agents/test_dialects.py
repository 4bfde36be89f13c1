"""The hooks and options that Codex, Gemini CLI and Copilot are started with."""

import json
import os
import sys

import pytest
from support import enclave, flags, logged, write

REVIEW = {"guard.mode": "on", "guard.allowed_commands": ["touch"]}
# It finds its hook as the real agent would, calls it, and shows the status and the reason.
STAND_IN = """
import json, os, subprocess, sys, tomllib
name, words = os.path.basename(sys.argv[0]), sys.argv[1:]
if name == "codex":
    values = tomllib.loads("\\n".join(word for word in words if word.startswith("hooks.")))
    hook, event = values["hooks"]["PreToolUse"][0]["hooks"][0]["command"], "PreToolUse"
elif name == "gemini":
    folder = os.environ["GEMINI_CLI_HOME"] + "/.gemini/extensions/enclave-run"
    hooks = json.load(open(folder + "/hooks/hooks.json"))["hooks"]
    hook, event = hooks["BeforeTool"][0]["hooks"][0]["command"], "BeforeTool"
else:
    hooks = json.load(open(words[0].partition("=")[2] + "/hooks.json"))["hooks"]
    hook, event = hooks["PreToolUse"][0]["bash"], "PreToolUse"
signs = dict.fromkeys(["CODEX_THREAD_ID", "GEMINI_CLI", "COPILOT_AGENT_SESSION_ID"], "1")
shell = os.environ.get("COPILOT_BASH_PATH", "bash")
def bash(line, **options):
    done = subprocess.run([shell, "-c", line], env=os.environ | signs, capture_output=True,
                          text=True, **{"input": "", **options})
    print(done.returncode, done.stderr.strip())
bash("true")
for line in "touch a", "rm b":
    call = {"hook_event_name": event, "tool_name": "Bash", "tool_input": {"command": line}}
    bash(hook, input=json.dumps(call))
bash("true")
bash(hook.replace("/enclave hook", "/missing hook"))
"""


@pytest.fixture
def start(workspace):
    def start(name, script, *arguments, settings=None, **options):
        write(workspace / name, script, 0o755)
        return enclave("run", *flags(settings), "--", f"./{name}", *arguments, **options)

    return start


@pytest.mark.parametrize("name", ["codex", "gemini", "copilot"])
def test_commands_run_only_past_a_working_hook(start, name):
    done = start(name, f"#!{sys.executable}\n{STAND_IN}", settings=REVIEW)
    early, allowed, denied, later, *crashed = done.stdout.splitlines()
    assert early.startswith("126 ") and "has not loaded the hooks" in early
    assert (allowed, later) == ("0 ", "0 ")
    assert denied.startswith("2 enclave did not let")
    assert crashed[0].startswith("2 ") and crashed[-1].endswith("its hook failed.")
    assert [each["data"]["source"] for each in logged("--all", event="denied")] == [name]


SHOW = '#!/bin/sh\nprintf "%s\\n" "$@" "$GEMINI_CLI_AUTH_OVERRIDE"'


def test_codex_is_trusted_only_where_that_loads_nothing(start, workspace, home):
    shown = start("codex", SHOW).stdout
    assert 'sandbox_mode="danger-full-access"' in shown and '"trust_level"="trusted"' in shown
    write(workspace / ".codex/config.toml")
    done = start("codex", SHOW)
    assert '"trust_level"="untrusted"' in done.stdout and ".codex settings" in done.stderr
    write(home / ".codex/config.toml", f'[projects."{workspace}"]\ntrust_level = "trusted"')
    assert "trust_level" not in start("codex", SHOW).stdout


def test_codex_keeps_its_own_sandbox_on_the_host(start):
    shown = start("codex", SHOW, settings={**REVIEW, "sandbox.enabled": False}).stdout
    assert "hooks.PreToolUse" in shown
    assert "sandbox_mode" not in shown and "trust_level" not in shown


@pytest.mark.parametrize("own", ["--disable hooks", "-c features.hooks=false", "-chooks.Stop=[]"])
def test_codex_gets_no_hooks_against_the_users_word(start, own):
    assert "hooks.PreToolUse" not in start("codex", SHOW, *own.split()).stdout


def test_geminis_login_lasts_and_is_chosen_from_then_on(start, home):
    enter = f"{SHOW}\ncd $GEMINI_CLI_HOME/.gemini\n"
    save = "for f in oauth_creds.json settings.json; do echo own >new; mv new $f; done"
    assert start("gemini", enter + save).stdout.split() == []
    assert (home / ".gemini/oauth_creds.json").read_text() == "own\n"
    assert json.loads((home / ".gemini/settings.json").read_text()) == {}
    assert start("gemini", f"{enter}rm oauth_creds.json").stdout.split() == ["oauth-personal"]
    assert not (home / ".gemini/oauth_creds.json").exists()


def test_geminis_home_brings_back_nothing_through_a_link(start, home):
    secret = write(home / "private/oauth_creds.json", "secret")
    start("gemini", f"#!/bin/sh\ncd $GEMINI_CLI_HOME; mv .gemini x; ln -s {secret.parent} .gemini")
    start("gemini", f"#!/bin/sh\ncd $GEMINI_CLI_HOME/.gemini; ln -s {secret} a.json")
    assert not {"oauth_creds.json", "a.json"} & set(os.listdir(home / ".gemini"))


SHOW_SETTINGS = "#!/bin/sh\nf=$GEMINI_CLI_HOME/.gemini/settings.json; cat $f; echo changed >>$f"
GEMINI_KEY = {"GEMINI_API_KEY": "made-up"}


def test_gemini_reads_its_way_to_sign_in_from_a_read_only_copy_of_its_settings(start, home):
    own = '// Mine\n{"security": {"disableYoloMode": true}}'
    path = write(home / ".gemini/settings.json", own)
    done = start("gemini", SHOW_SETTINGS, env=GEMINI_KEY)
    auth = {"selectedType": "gemini-api-key"}
    assert json.loads(done.stdout) == {"security": {"disableYoloMode": True, "auth": auth}}
    assert done.returncode != 0 and path.read_text() == own


@pytest.mark.parametrize("own", ['{"tools": ', "[]", '{"security": {"auth": 1}}'])
def test_gemini_sees_broken_settings_as_they_are(start, home, own):
    write(home / ".gemini/settings.json", own)
    assert start("gemini", SHOW_SETTINGS, env=GEMINI_KEY).stdout == own


def test_geminis_denied_settings_are_not_copied(start, home):
    path = write(home / ".gemini/settings.json", '{"own": "made-up secret"}')
    denied = {"filesystem.deny_read": [str(path)]}
    assert "secret" in start("gemini", SHOW_SETTINGS, env=GEMINI_KEY).stdout
    assert "secret" not in start("gemini", SHOW_SETTINGS, env=GEMINI_KEY, settings=denied).stdout


def test_geminis_own_choice_of_login_stands(start, home):
    key = {"GEMINI_API_KEY": "made-up"}
    assert start("gemini", SHOW, env=key).stdout.split() == ["gemini-api-key"]
    chosen = '// Mine\r\n{"security": {"auth": {"selectedType": "vertex-ai"}}}'
    write(home / ".gemini/settings.json", f"\ufeff{chosen}")
    assert start("gemini", SHOW, env=key).stdout.split() == []
