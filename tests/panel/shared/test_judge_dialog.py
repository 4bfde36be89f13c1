"""Choosing a preset that needs a judge offers those that are here."""

import os
import tomllib
from http.server import BaseHTTPRequestHandler

import pytest
from judge_support import KEY, anthropic, error, model_server, openai, said, settings_with
from panel_support import open_panel
from presets_support import editor
from support import LoopbackServer, serving, write

from enclave_tui.base.errors import EnclaveError
from enclave_tui.judge import offers
from enclave_tui.panel.shared.preset_switch import use_preset
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.scopes import Selection

CONFIG = ".config/enclave/config.toml"


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Takes the place of the usual ports."""
    with model_server() as server:
        monkeypatch.setattr(offers, "LOCAL_SERVERS", {server.server_port: "Ollama"})
        monkeypatch.setenv("PATH", "/usr/bin:/bin")
        yield server


async def choose_reviewed(panel):
    panel.app.run_worker(use_preset(panel.app, panel.app.session, "reviewed"))


async def test_one_key_tests_a_local_model_and_saves_it_only_if_it_passes(server, home):
    server.models = ["nomic-embed-text", "[b]small"]
    config = write(home / CONFIG, '# Mine\n[judge]\napi_key_env = "GONE"\n')
    async with open_panel(size=(80, 24)) as panel:
        await choose_reviewed(panel)
        await panel.sees("Choose a judge", "[b]small".ljust(36) + "Ollama")
        assert "nomic" not in panel.text() and not server.received
        await panel.press("enter")
        await panel.sees("Not saved", "stronger")
        assert "GONE" in config.read_text()
        server.replies = [openai(said("allow")), openai(said("deny"))]
        await panel.press("enter")
        await panel.sees("The judge works")
        assert panel.app.session.settings["judge.model"] == "[b]small"
    judge = {"provider": "openai", "base_url": f"{server.url}/v1", "model": "[b]small"}
    assert tomllib.loads(config.read_text()) == {"judge": judge}
    assert config.read_text().startswith("# Mine\n")


async def test_escape_during_the_test_saves_nothing(server, home):
    server.models, server.replies = ["m"], [openai(said("unsure"))]
    server.answering.clear()
    async with open_panel() as panel:
        await choose_reviewed(panel)
        await panel.sees("Choose a judge")
        await panel.press("enter")
        await panel.until(lambda: server.received)
        (test,) = (worker for worker in panel.app.workers if worker.node is panel.app.screen)
        await panel.press("escape")
        await panel.until(lambda: test.is_cancelled)
        server.answering.set()
        await panel.until(lambda: len(server.received) == 2 and test.is_finished)
    assert not (home / CONFIG).exists()


async def test_with_nothing_to_offer_it_says_what_to_do():
    async with open_panel() as panel:
        await choose_reviewed(panel)
        await panel.sees("No judge was found")


async def test_the_presets_tab_offers_them_and_shows_what_was_saved(server):
    server.models, server.replies = ["small"], [openai(said("unsure"))]
    async with editor(assignments=("preset=reviewed",)) as ui:
        await ui.answer("Press J to set one up", "J")
        await ui.answer("Choose a judge", "enter")
        await ui.until(lambda: "judge: small" in ui.preview)
        assert not ui.tab.unsaved


@pytest.mark.parametrize("command", [(), ("echo", "it ran")])
async def test_a_preset_from_the_command_line_gets_the_offer_once(server, command):
    server.models = ["small"]
    async with open_panel(command, preset="reviewed", size=(80, 24)) as panel:
        await panel.sees("Choose a judge")
        await panel.press("escape")
        await panel.sees("exited 0" if command else "What should run?")
        await panel.press("r" if command else "enter")
        await panel.until(
            lambda: panel.app.run_tab.pane.running or panel.app.run_tab.pane.status == 0
        )
        assert "Choose a judge" not in panel.text()


def only_choice(**values):
    settings = settings_with(values)
    (offer,) = offers.find_offers(settings)
    assignments = tuple(f'{key}="{value}"' for key, value in values.items())
    return offers.Choice(offer, Selection(os.getcwd(), assignments=assignments), settings)


def test_a_key_goes_to_its_gateway_and_the_agent_keeps_it(server, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    choice, server.replies = only_choice(), [error(401, "No.")]
    with pytest.raises(EnclaveError, match="Check ANTHROPIC_API_KEY"):
        choice.test()
    server.replies = [anthropic(said("unsure"))]
    assert "ruled unsure" in choice.test()
    choice.save()
    assert KEY not in (home / CONFIG).read_text()
    for shared in (True, False):
        settings = settings_with({} if shared else {"judge.share_key": False})
        assert ("ANTHROPIC_API_KEY" in build_policy(settings, ["claude"]).environment) == shared


def test_an_installed_claude_is_offered(home, monkeypatch):
    write(home / "bin/claude", f"#!/bin/sh\ncat >/dev/null\necho '{said('unsure')}'\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:/usr/bin:/bin")
    choice = only_choice()
    assert "the program claude ruled" in choice.test()
    choice.save()
    assert settings_with()["judge.command"] == ("claude", "-p")


def test_a_stronger_scope_cannot_redirect_the_test(server):
    server.models = ["m"]
    with pytest.raises(EnclaveError, match=r"judge\.model is also set in the flags"):
        only_choice(**{"judge.model": "other"})


def test_a_sandboxs_published_port_is_not_offered(server):
    server.models = ["m"]
    assert offers.find_offers(settings_with())
    assert not offers.find_offers(settings_with({"network.publish_ports": [server.server_port]}))


def test_another_kind_of_server_is_not_offered(monkeypatch):
    with serving(LoopbackServer(BaseHTTPRequestHandler)) as other:
        monkeypatch.setattr(offers, "LOCAL_SERVERS", {other.server_port: "llama.cpp"})
        assert not offers.find_offers(settings_with())
