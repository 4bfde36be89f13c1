import tomllib

import pytest
from command_line import enclave

from enclave_tui.settings.scopes import Selection, load_settings

SETTINGS = r"""
preset = "free"
sandbox_profile = '''
(version 1) ; "it's" \ here
'''
unboxexec_allowed_commands = ['^gh\s"pr"']
filesystem.deny_read = ["~/My Notes/é/", "tab\there"]
guard.ask_timeout = 0.5
sandbox.enabled = true
"""


@pytest.fixture
def user_config(home):
    path = home / ".config/enclave/config.toml"
    path.parent.mkdir(parents=True)
    return path


@pytest.mark.parametrize("name", ["saved.toml", "enclave.toml"])
def test_the_output_loads_back_to_the_same_settings(user_config, workspace, name):
    user_config.write_text(SETTINGS)
    before = load_settings(Selection(str(workspace))).values
    (workspace / name).write_text(enclave("config").stdout)
    user_config.unlink()
    enclave("trust", "--yes")
    given = str(workspace / name) if name == "saved.toml" else None
    assert load_settings(Selection(str(workspace), config=given)).values == before


def test_variables_are_named_but_neither_shown_nor_loaded_back(user_config):
    user_config.write_text('env.set.TOKEN = "made-up-secret"')
    printed = enclave("config").stdout
    assert "TOKEN" in printed and "made-up-secret" not in printed
    assert tomllib.loads(printed)["env"]["set"] == {}


def test_flags_apply():
    printed = enclave("config", "-p", "free", "--set", "network.mode=none").stdout
    document = tomllib.loads(printed)
    assert (document["sandbox"]["enabled"], document["network"]["mode"]) == (False, "none")


def test_an_untrusted_file_is_refused_or_left_out(workspace):
    (workspace / "enclave.toml").write_text('preset = "free"')
    assert "enclave trust" in enclave("config", status=125).stderr
    assert 'preset = "isolated"' in enclave("config", "--ignore-untrusted").stdout


def test_it_warns_of_what_would_stop_a_launch():
    denial = '--set=network.denied_domains=["example.com"]'
    assert "no proxy to enforce" in enclave("config", denial, "--set=network.mode=open").stderr
    assert enclave("config", denial, "-p", "reviewed").stderr == ""


def test_an_odd_path_cannot_break_out_of_its_comment(workspace):
    odd = workspace / "a\nsandbox_profile = 'x'\n#.toml"
    odd.touch()
    assert tomllib.loads(enclave("config", "-c", odd).stdout)["sandbox_profile"] == ""


def test_inside_a_run_it_prints_what_the_run_started_with():
    flags = ("--set", "guard.ask_timeout=7", "--set", "env.set.TOKEN=made-up-secret")
    inside = enclave("run", *flags, "--", "enclave", "config").stdout
    assert inside == enclave("config", *flags).stdout
    assert "ask_timeout = 7" in inside and "made-up-secret" not in inside
