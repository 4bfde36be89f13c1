"""The user's own agent files, and the sandbox's copy of an agent's config."""

import json

import pytest
from support import enclave, flags, sandboxed, write

from enclave_tui.base import data
from enclave_tui.base.agent_files import parse_agent
from enclave_tui.base.errors import SettingsError
from enclave_tui.policy.agents import agent_domains

FILE = ".config/enclave/agents/mine.toml"


def test_a_file_makes_an_agent(home):
    text = "home = '~/.my agent'\npassed = 'MINE_*'\nsecret = ['key']\nprotected_folder = 'hooks'\n"
    write(home / FILE, "\ufeff" + text.replace("\n", "\r\n"))
    script = "cd ~/.my\\ agent && echo $MINE_KEY >key; touch hooks/a; cat key; ls hooks"
    write("mine", f"#!/bin/sh\n{script}", 0o755)
    assert enclave("run", "./mine", env={"MINE_KEY": "k"}).stdout == "k\n"
    assert sandboxed("cat ~/.my*/key", {"filesystem.home": "readable"}).stdout == ""


@pytest.mark.parametrize("kind", ["report", "file"])
def test_an_ending_covers_old_files_and_new_ones(home, kind):
    write(home / FILE, f"home = '~/.mine'\nprotected_{kind} = '*.hook plugins/*.js'")
    write(home / ".mine/old.hook", "own")
    names = "old.hook new.hook plugins/a.js notes"
    script = f"cd ~/.mine; mkdir plugins; for name in {names}; do echo x > $name; done"
    said = sandboxed(script, {"agents": ["mine"]}).stderr
    left = {p.name: p.read_text() for p in (home / ".mine").rglob("*") if p.is_file()}
    assert left == {"old.hook": "own", "notes": "x\n"} and said.count("was set aside:") == 2


def test_a_file_adds_to_the_built_in_one(home):
    write(home / ".config/enclave/agents/codex.toml", "domains = ['llm.example.com']")
    assert {"llm.example.com", "api.openai.com"} <= set(agent_domains(["codex"], {}))


@pytest.mark.parametrize("name", data.built_in_agents())
def test_a_built_in_file_is_a_valid_example(name):
    with open(f"{data.FOLDER}/agents/{name}.toml") as file:
        assert parse_agent(file.read(), "file", name, {})["home"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("home = ", "not valid TOML"),
        ("", "Add: home = '~/.mine'"),
        ("home = '~'", "place of the agent's own"),
        ("home = '~/.a/..'", "place of the agent's own"),
        ("writable = '$UNSET/a'", "place of the agent's own"),
        ("domain = []", "Did you mean domains?"),
        ("passed = '*'", "not a variable's name"),
        ("secret = [5]", "one line of text"),
        ("protected_report = 'a.json, b.json'", "with spaces"),
        ("protected_report = '*/hooks'", "only start the last name"),
        ("secret = 5", "list of strings"),
        ("variables = {A = 1}", "string in quotes"),
        ("home = '~/.a'\n[resume]\nnew = 'x'", "needs latest"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(SettingsError) as raised:
        parse_agent(text, "mine.toml", "mine", {})
    assert said in str(raised.value)


@pytest.mark.parametrize("text", ["hom = 1", "home = '~/.a'\ndomains = ['https://a.example/b']"])
def test_a_broken_file_stops_a_run_and_says_why(home, text):
    path = write(home / FILE, text)
    done = enclave("run", *flags({"agents": ["mine"]}), "true")
    assert done.returncode == 125 and done.stderr.startswith(f"enclave: {path}: ")


def test_a_region_adds_its_host():
    host = "europe-west4-aiplatform.googleapis.com"
    assert host in agent_domains(["gemini"], {"GOOGLE_CLOUD_LOCATION": "europe-west4"})
    usual = agent_domains(["gemini"], {})
    assert agent_domains(["gemini"], {"GOOGLE_CLOUD_LOCATION": "a.example/"}) == usual


def test_claudes_copy_follows_the_host_and_keeps_its_own(home):
    def inside(script=""):
        script = f'cd "$CLAUDE_CONFIG_DIR"; {script}\ncat .claude.json'
        return json.loads(sandboxed(script, {"agents": ["claude"]}).stdout)

    def config(*servers, **more):
        listed = {name: {"command": name} for name in servers}
        return {"mcpServers": listed, "projects": {"/a": {"mcpServers": listed}}, **more}

    host = write(home / ".claude.json", json.dumps(config("old", theme="dark")))
    inside(f"echo '{json.dumps(config('old', 'own', theme='light'))}' >.claude.json")
    host.write_text(json.dumps(config("added", theme="dark")))
    assert inside() == config("own", "added", theme="light")
    assert json.loads(host.read_text()) == config("added", theme="dark")

    secret = write(home / "private.json", '{"secret": 1}')
    inside(f"cat .claude.json; ln -sf {secret} .claude.json")
    host.write_text(json.dumps(config("later")))
    assert sandboxed("cat ~/.claude/.claude.json", {"agents": ["claude"]}).stdout == ""
    assert secret.read_text() == '{"secret": 1}'
