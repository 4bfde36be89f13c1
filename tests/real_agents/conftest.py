"""The real agents. scripts/test_agents.sh installs them, and names their folder."""

import os

import pytest
from agent_support import KEY, Claude, Model, OpenCode
from support import repository, serving

FOLDER = os.environ.get("ENCLAVE_AGENTS", "")
collect_ignore_glob = [] if FOLDER else ["test_*.py"]


@pytest.fixture
def model():
    with serving(Model()) as server:
        yield server


@pytest.fixture
def set_up(model, workspace, monkeypatch):
    def set_up(kind):
        repository(workspace)
        monkeypatch.setenv("PATH", f"{FOLDER}/bin:{os.environ['PATH']}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        agent = kind(model, FOLDER)
        agent.set_up(monkeypatch)
        return agent

    return set_up


@pytest.fixture(params=[Claude, OpenCode], ids=["claude", "opencode"])
def agent(request, set_up):
    return set_up(request.param)


@pytest.fixture
def claude(set_up):
    return set_up(Claude)


@pytest.fixture
def opencode(set_up):
    return set_up(OpenCode)
