import re
from pathlib import Path

import pytest

from enclave_tui.base.errors import SettingsError
from enclave_tui.settings import presets
from enclave_tui.settings.settings import Layer, Settings
from enclave_tui.settings.table import TABLE
from enclave_tui.settings.validate import parse_settings

ROOT = Path(__file__).parents[2]


def merged(*texts):
    layers = [
        Layer(scope, f"/{scope}/file.toml", parse_settings(text, scope))
        for scope, text in zip(("user", "project", "local"), texts, strict=False)
    ]
    return Settings("/workspace", layers)


@pytest.fixture
def user_presets(home):
    folder = home / ".config/enclave/presets"
    folder.mkdir(parents=True)
    return folder


def test_with_nothing_set_the_defaults_hold():
    settings = merged()
    assert settings.values == {key: setting.default for key, setting in TABLE.items()}
    assert (settings.label, settings.unenforced()) == ("isolated", [])


@pytest.mark.parametrize(
    ("name", "sandboxed", "review", "home_folder"),
    [
        ("free", False, "off", "readable"),
        ("judged", False, "auto", "readable"),
        ("approval", False, "on", "readable"),
        ("isolated", True, "off", "hidden"),
        ("reviewed", True, "auto", "hidden"),
        ("protected", True, "on", "hidden"),
    ],
)
def test_the_six_presets(name, sandboxed, review, home_folder):
    settings = merged(f'preset = "{name}"')
    assert (settings["sandbox.enabled"], settings["guard.mode"]) == (sandboxed, review)
    assert (settings["filesystem.home"], settings.label) == (home_folder, name)


def test_a_later_scalar_wins_and_is_credited():
    settings = merged("guard.ask_timeout = 1", "guard.ask_timeout = 2", "")
    assert settings["guard.ask_timeout"] == 2
    assert [layer.scope for layer in settings.origins["guard.ask_timeout"]] == ["project"]


def test_lists_add_up_and_an_empty_one_removes_nothing():
    key = "filesystem.deny_read"
    settings = merged(f'{key} = ["a", "b"]', f'{key} = ["b", "c"]', f"{key} = []")
    assert settings[key] == ("a", "b", "c")


def test_three_lists_are_replaced_whole():
    replaced = {key for key, setting in TABLE.items() if setting.replaced}
    assert replaced == {"unboxexec_allowed_commands", "toolchains.include", "judge.command"}
    key = "unboxexec_allowed_commands"
    assert merged(f'{key} = ["a"]', f'{key} = ["b"]', "")[key] == ("b",)
    assert merged(f'{key} = ["a"]', f"{key} = []")[key] == ()


def test_variables_merge_by_name_and_leave_the_default_alone():
    settings = merged('env.set = { A = "1", B = "1" }', 'env.set.B = "2"')
    assert settings["env.set"] == {"A": "1", "B": "2"}
    assert merged()["env.set"] == {}


def test_choosing_a_preset_resets_only_its_own_keys_of_earlier_scopes():
    user = 'sandbox.enabled = false\nnetwork.mode = "none"\nfilesystem.deny_read = ["a"]'
    assert merged(user)["sandbox.enabled"] is False
    settings = merged(user, 'preset = "isolated"')
    assert settings["sandbox.enabled"] is True
    assert (settings["network.mode"], settings["filesystem.deny_read"]) == ("none", ("a",))


def test_the_choosing_scope_and_later_ones_adjust_the_preset():
    settings = merged('filesystem.home = "hidden"\npreset = "free"', "sandbox.enabled = true")
    assert (settings["filesystem.home"], settings["sandbox.enabled"]) == ("hidden", True)


def test_the_label_follows_the_effective_values():
    assert merged("sandbox.enabled = false").label == "free"
    assert merged('filesystem.home = "readable"').label == "custom"
    assert merged('sandbox.workspace = "read-only"').label == "custom"
    assert merged('filesystem.allow_write = ["x"]').label == "isolated"


def test_a_users_preset_builds_on_a_built_in_one(user_presets):
    text = '\ufeff# No network.\r\npreset = "free"\r\nenv.pass = ["A"]\r\n'
    (user_presets / "mine.toml").write_bytes(text.encode())
    settings = merged('env.pass = ["B"]', 'preset = "mine"')
    assert (settings.label, settings.preset.description) == ("mine", "No network.")
    assert (settings["sandbox.enabled"], settings["env.pass"]) == (False, ("A", "B"))
    assert presets.preset_names() == [*presets.BUILT_IN, "mine"]


@pytest.mark.parametrize("earlier", ["sandbox_profile = 'old'", "sandbox_profile_file = 'old'"])
def test_a_presets_profile_replaces_an_earlier_one(user_presets, earlier):
    (user_presets / "mine.toml").write_text("sandbox_profile = 'new'")
    settings = merged(earlier, 'preset = "mine"')
    assert (settings["sandbox_profile"], settings["sandbox_profile_file"]) == ("new", "")


def test_the_later_of_a_profile_and_a_profile_file_wins():
    text, file = "sandbox_profile = 'text'", "sandbox_profile_file = 'sub/../a.sb'"
    settings = merged(text, file)
    assert (settings["sandbox_profile"], settings["sandbox_profile_file"]) == ("", "/project/a.sb")
    settings = merged(file, text)
    assert (settings["sandbox_profile"], settings["sandbox_profile_file"]) == ("text", "")


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("isolatd", "Did you mean isolated?"),
        ("../config", "no preset"),
        ("loop", "must be one of"),
        ("gone", "leads nowhere"),
        ("free", "Rename the file"),
    ],
)
def test_a_bad_preset_is_refused(user_presets, name, problem):
    (user_presets.parent / "config.toml").touch()
    (user_presets / "loop.toml").write_text('preset = "loop"')
    (user_presets / "gone.toml").symlink_to("nowhere")
    (user_presets / "free.toml").touch()
    with pytest.raises(SettingsError, match=problem):
        merged(f'preset = "{name}"')


def test_what_cannot_be_enforced_is_named_with_its_file():
    denial = 'network.denied_domains = ["example.com"]'
    (error,) = merged('network.mode = "open"', denial).unenforced()
    assert error.source == "/project/file.toml" and "network.denied_domains" in error.problem
    assert merged('preset = "reviewed"', denial).unenforced() == []


def test_the_pages_example_can_launch():
    page = (ROOT / "docs/reference/settings.md").read_text()
    (example,) = re.findall(r"(?s)```toml\n(.*?)```", page)
    settings = merged(example)
    assert settings["unboxexec_allowed_commands"] and settings.unenforced() == []
