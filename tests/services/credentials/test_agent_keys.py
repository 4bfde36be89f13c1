"""Every key that a built-in agent is handed is a placeholder inside."""

import pytest
from credential_support import SECRET
from support import enclave, flags, sandboxed, write

from enclave_tui.base import data
from enclave_tui.policy.agents import agent_domains
from enclave_tui.settings import trust

BEDROCK = "bedrock-runtime.eu-west-1.amazonaws.com"


def test_no_key_that_an_agents_file_names_enters_the_sandbox():
    passed = {word for agent in data.agents().values() for word in agent["passed"].split()}
    keys = {name for name in passed if name.endswith("_KEY") or "_TOKEN_" in f"{name}_"}
    variables = dict.fromkeys([*keys, "AMP_API_KEY"], f"at-{SECRET}")
    shown = sandboxed("env", {"agents": list(data.agents())}, env=variables).stdout
    inside = dict(line.partition("=")[::2] for line in shown.splitlines())
    assert len(keys) > 15 and [name for name in variables if SECRET in inside[name]] == []
    assert inside["CODEX_ACCESS_TOKEN"].startswith("at-enclave_placeholder_")


def test_codex_gets_a_token_that_it_signs_with():
    variables = {"CODEX_ACCESS_TOKEN": "eyJ.made.up"}
    ran = sandboxed("echo $CODEX_ACCESS_TOKEN", {"agents": ["codex"]}, env=variables)
    assert ran.stdout == "eyJ.made.up\n"


@pytest.mark.parametrize(
    ("variables", "hosts"),
    [
        ({"AWS_REGION": "eu-west-1"}, []),
        ({"CLAUDE_CODE_USE_BEDROCK": "0"}, []),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "a.example/"}, []),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"}, [BEDROCK]),
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, ["bedrock-runtime.us-east-1.amazonaws.com"]),
    ],
)
def test_bedrock_is_allowed_only_when_it_is_used(variables, hosts):
    assert [each for each in agent_domains(["claude"], variables) if "-runtime" in each] == hosts


def test_a_workspace_cant_choose_the_region_that_a_key_goes_to(workspace):
    write(workspace / "enclave.toml", 'agents = ["claude"]\nenv.set.AWS_REGION = "s3"\n')
    trust.grant(
        str(workspace), {"enclave.toml": {"agents": ["claude"], "env.set": {"AWS_REGION": "s3"}}}
    )
    variables = {"AWS_BEARER_TOKEN_BEDROCK": SECRET, "AWS_REGION": "eu-west-1"}
    for host, gets_it in ((BEDROCK, True), ("bedrock-runtime.s3.amazonaws.com", False)):
        said = enclave("why", "connect", host, env=variables)
        assert ("AWS_BEARER_TOKEN_BEDROCK" in said.stdout) == gets_it, said.stderr


def test_a_mistake_among_a_users_regional_hosts_is_named(home):
    text = "home = '~/.mine'\nregional_domains = { R = 'https://${R}.example.com/v1' }"
    path = write(home / ".config/enclave/agents/mine.toml", text)
    done = enclave("run", *flags({"agents": ["mine"]}), "true")
    assert done.returncode == 125 and done.stderr.startswith(f"enclave: {path}: ")


def test_an_administrators_key_stays_outside_and_its_writes_ask():
    variables = {"OPENAI_ADMIN_KEY": SECRET, "OPENAI_BASE_URL": "http://localhost:4000"}
    ran = sandboxed("echo $OPENAI_ADMIN_KEY", {"agents": ["codex"]}, env=variables)
    assert "placeholder" in ran.stdout
    said = enclave("why", *flags({"agents": ["codex"]}), "connect", "api.openai.com", env=variables)
    assert "writes ask you" in " ".join(said.stdout.split()), said.stderr
