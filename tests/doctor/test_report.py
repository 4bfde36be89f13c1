"""`enclave doctor --json` is all that a bug report needs, and holds no secret."""

import json

import pytest
from proxy_support import web_server
from support import write

from enclave_tui import __version__
from enclave_tui.doctor.configuration import check_configuration, load
from enclave_tui.doctor.review import _judge
from enclave_tui.settings.scopes import Selection

SECRET = "made-up-secret-4711"
CONFIG = f"""
unboxexec_allowed_commands = ["curl -u ann:{SECRET} "]
[network]
host_ports = [5432]
[env]
pass = ["MY_TOKEN"]
set = {{ API_KEY = "{SECRET}" }}
[guard]
allowed_commands = ["deploy --token {SECRET}"]
[judge]
base_url = "https://judge.example/{SECRET}/v1?key={SECRET}"
api_key_env = "MY_TOKEN"
"""


@pytest.fixture
def config(home, monkeypatch):
    for name in ("MY_TOKEN", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, SECRET)
    with web_server() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://ann:{SECRET}@{proxy.address}")
        yield home / ".config/enclave/config.toml"


def test_it_describes_the_machine_and_the_settings_without_their_secrets(machine, config):
    write(config, CONFIG)
    report = machine.doctor()
    assert __version__ in report["system"]["detail"]
    assert "textual 8." in report["installation"]["detail"]
    assert "SHELL=/bin/bash" in report["terminal"]["detail"]
    changed = report["changed"]["detail"].splitlines()
    assert {"network.host_ports = [5432]", "env.set is set"} <= set(changed)
    assert SECRET not in json.dumps(report.checks)


@pytest.mark.parametrize(
    "text",
    [
        f"[env]\nset = {{ API_KEY = {SECRET} }}",
        f'[env]\nset = {{ API_KEY = ["{SECRET}"] }}',
        f'[env]\nset = ["API_KEY={SECRET}"]',
        f'[env]\npass = ["API_KEY={SECRET}"]',
        f'[judge]\ncommand = "llm --key {SECRET}"',
        f'[judge]\napi_key_env = "{SECRET}"',
        f'[judge]\napi_key = "{SECRET}"',
        f'[judge]\nbase_url = "https://ann:{SECRET}@judge.example"',
        f'[network]\nallowed_domains = ["https://ann:{SECRET}@git.example"]',
        f'unboxexec_allowed_commands = ["curl -u ann:{SECRET} ("]',
    ],
)
def test_a_secret_in_a_mistaken_setting_stays_out(config, workspace, text):
    write(config, text)
    selection = Selection(str(workspace))
    loaded = load(selection)
    checks = [*check_configuration(selection, loaded), _judge(loaded.settings, test=False)]
    assert checks and SECRET not in json.dumps(checks)


def test_an_untrusted_workspaces_secret_stays_out(workspace):
    write(workspace / "enclave.local.toml", CONFIG.partition("[judge]")[0])
    selection = Selection(str(workspace))
    checks = {check.id: check for check in check_configuration(selection, load(selection))}
    assert checks["trust"].status == "fail" and SECRET not in json.dumps(checks)
