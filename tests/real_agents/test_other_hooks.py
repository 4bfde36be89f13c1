"""What we rely on in the hooks of Codex, Gemini CLI and Copilot, checked against each."""

import json
import os
import shutil
import sys

import pytest
from agent_support import Codex, Copilot, Gemini
from support import background, enclave, linux_only, logged, write

from enclave_tui.policy.installation import launcher_folder

pytestmark = pytest.mark.timeout(400)

# With nobody to ask, what no rule allows is denied.
REVIEW = {"guard.mode": "on", "guard.allowed_commands": ["touch", "mkdir"]}


@pytest.fixture(params=[Codex, Gemini, Copilot], ids=["codex", "gemini", "copilot"])
def agent(request, set_up):
    return set_up(request.param)


def test_review_hints_checkpoints_and_a_crash(agent, model, home, workspace):
    (home / "notes").mkdir()

    def after_a_crash():
        write(f"{launcher_folder()}/enclave", "#!/bin/sh\nkill -9 $$", 0o755)
        return agent.bash("touch late")

    lines = "touch allowed", "rm README", "touch ~/notes/a"
    _, denied, _, crashed = agent.play(*map(agent.bash, lines), after_a_crash, settings=REVIEW)
    assert (workspace / "allowed").exists()
    assert "no panel is attached" in denied and (workspace / "README").exists()
    [entry] = logged("--all", event="denied")
    assert (entry["summary"], entry["data"]["source"]) == ("rm README", agent.name)
    assert "enclave allow --write" in str(model.messages)
    assert "touch " in enclave("checkpoint", "--list").stdout
    assert "hook" in crashed and not (workspace / "late").exists()


# It starts the real hook, with a socket that never answers in place of the run's.
SILENT = """
import os, socket, sys
silent, path = socket.socket(socket.AF_UNIX), f"{os.environ['TMPDIR']}/s{os.getpid()}"
silent.bind(path), silent.listen(), silent.set_inheritable(True)
os.execve(sys.argv[0] + ".real", sys.argv, os.environ | {"ENCLAVE_UNBOXEXEC_SOCK": path})
"""


def test_a_run_that_never_answers_denies(agent, workspace):
    def once_it_is_silent():
        os.rename(launcher := f"{launcher_folder()}/enclave", f"{launcher}.real")
        write(launcher, f"#!{sys.executable}{SILENT}", 0o755)
        return agent.bash("touch late")

    settings = {**REVIEW, "guard.ask_timeout": 1, "judge.timeout": 1}
    agent.model.play(once_it_is_silent)
    with background("run", *agent.flags(settings), "--", *agent.one_prompt) as run:
        run.communicate("", timeout=200)
    assert "no ruling in time" in agent.model.results()[0]
    assert not (workspace / "late").exists()


@pytest.mark.parametrize(("kind", "off"), [(Codex, "--disable hooks"), (Gemini, "-e none")])
def test_nothing_runs_when_it_drops_our_hooks(set_up, workspace, kind, off):
    agent = set_up(kind)
    write(agent.name, f'#!/bin/sh\nexec {agent.name} "$@" {off}', 0o755)
    agent.one_prompt = (f"./{agent.name}", *agent.one_prompt[1:])
    [result] = agent.play(agent.bash("touch other"), settings=REVIEW)
    assert "has not loaded the hooks" in result
    assert not (workspace / "other").exists()


def test_nothing_runs_when_copilot_drops_our_plugin(set_up, workspace):
    agent = set_up(Copilot)
    # It leaves out our option, which comes first.
    write("late/copilot", f'#!/bin/sh\nshift\nexec {shutil.which("copilot")} "$@"', 0o755)
    agent.one_prompt = ("late/copilot", *agent.one_prompt[1:])
    [result] = agent.play(agent.bash("touch other"), settings=REVIEW)
    assert "has not loaded the hooks" in result
    assert not (workspace / "other").exists()


@linux_only
def test_one_that_a_shell_starts_has_hooks(agent, workspace):
    agent.one_prompt = ("sh", "-c", " ".join(agent.one_prompt))
    settings = {"agents": [agent.name], "guard.denied_commands": ["rm"]}
    agent.play(agent.bash("rm README"), settings=settings)
    assert [each["data"]["source"] for each in logged("--all", event="denied")] == [agent.name]


def test_codex_keeps_our_hooks_beside_the_users_options(set_up):
    codex = set_up(Codex)
    own = ("-c", 'shell_environment_policy.set.MINE="kept"')
    steps = codex.bash("printenv MINE"), codex.bash("rm README")
    shown, denied = codex.play(*steps, arguments=own, settings={"guard.denied_commands": ["rm"]})
    assert "kept" in shown and "enclave did not let" in denied


def test_geminis_sessions_and_extensions_stay_in_its_real_home(set_up, model, home):
    gemini = set_up(Gemini)
    mine = home / ".gemini/extensions/mine"
    write(mine / "gemini-extension.json", json.dumps({"name": "mine", "version": "1"}))
    write(mine / "GEMINI.md", "Words-of-my-extension")
    gemini.play(gemini.bash("true"))
    assert any(name.startswith("session-") for *_, x in os.walk(home / ".gemini/tmp") for name in x)
    listed = gemini.run("gemini", "--skip-trust", "--list-sessions")
    assert "1. " in listed.stdout + listed.stderr
    assert "Words-of-my-extension" in str(model.messages)
