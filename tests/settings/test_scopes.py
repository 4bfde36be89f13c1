import os
from pathlib import Path

import pytest

from enclave_tui.base.errors import SettingsError
from enclave_tui.settings import trust
from enclave_tui.settings.scopes import Selection, load_settings, scope_files

PROFILE = "(version 1)\n(allow default)\n(deny file-write*)\n"


@pytest.fixture
def selection(workspace):
    return Selection(str(workspace))


@pytest.fixture
def files(selection):
    paths = {scope: Path(path) for scope, path in scope_files(selection).items()}
    paths["private"].parent.mkdir(parents=True)
    return paths


def pending(selection):
    try:
        load_settings(selection)
    except trust.Untrusted as untrusted:
        return {file.name: file.content for file in untrusted.files}
    return {}


def trusted(selection):
    trust.grant(selection.workspace, pending(selection))
    return load_settings(selection)


def without_untrusted(selection):
    return load_settings(selection._replace(ignore_untrusted=True))


def test_the_scopes_apply_in_order(selection, files, monkeypatch):
    for scope, path in files.items():
        path.write_text(f'env.pass = ["{scope}"]')
    monkeypatch.setenv("ENCLAVE_SETTINGS", 'env.pass = ["environment"]')
    settings = trusted(selection._replace(assignments=('env.pass=["flags"]',)))
    assert settings["env.pass"] == ("user", "project", "local", "private", "environment", "flags")


def test_the_user_config_follows_an_absolute_xdg_config_home(selection, home, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", f"{home}/elsewhere/")
    assert scope_files(selection)["user"] == f"{home}/elsewhere/enclave/config.toml"
    monkeypatch.setenv("XDG_CONFIG_HOME", "relative")
    assert scope_files(selection)["user"] == f"{home}/.config/enclave/config.toml"


def test_projects_of_one_name_have_separate_private_files():
    assert len({scope_files(Selection(f"/{top}/shop"))["private"] for top in "ab"}) == 2


def test_a_given_config_replaces_three_files_and_needs_no_trust(selection, files, workspace):
    for scope, path in files.items():
        path.write_text(f'env.pass = ["{scope}"]')
    given = selection._replace(config=str(workspace / "my.toml"))
    with pytest.raises(SettingsError, match="no such file"):
        load_settings(given)
    (workspace / "my.toml").write_text('env.pass = ["given"]\nsandbox_profile_file = "my.sb"')
    (workspace / "my.sb").write_text(PROFILE)
    settings = load_settings(given)
    assert (settings["env.pass"], settings.custom_profile) == (("given", "private"), PROFILE)


@pytest.mark.parametrize(
    ("assignments", "key", "value"),
    [
        (["network.mode=none"], "network.mode", "none"),
        ([' network.mode = "none" '], "network.mode", "none"),
        (["env.set.A=x=1 # y", "env.set.B=2"], "env.set", {"A": "x=1 # y", "B": "2"}),
        (['env.pass=["A"]', 'env.pass=["B"]'], "env.pass", ("A", "B")),
        (['judge.command=["a"]', 'judge.command=["b"]'], "judge.command", ("b",)),
        (["sandbox_profile_file=a", "sandbox_profile=b"], "sandbox_profile_file", ""),
    ],
)
def test_assignments(selection, assignments, key, value):
    assert load_settings(selection._replace(assignments=tuple(assignments)))[key] == value


@pytest.mark.parametrize(
    ("assignment", "advice"),
    [
        ("network.mode", "KEY=TOML"),
        ("#network.mode=none", "KEY=TOML"),
        ("netwrk.mode=none", "Did you mean network.mode"),
        ("sandbox.enabled=no", "true or false"),
        ("filesystem.deny_read=[~/x]", "For a list of texts"),
    ],
)
def test_a_bad_assignment_is_refused(selection, assignment, advice):
    with pytest.raises(SettingsError, match=advice):
        load_settings(selection._replace(assignments=(assignment,)))


@pytest.mark.parametrize(
    ("plant", "problem"),
    [
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        (lambda path: path.write_bytes("preset = ''".encode("utf-16")), "Save it as UTF-8"),
        (lambda path: path.write_text("#" * (2 << 20)), "limit of 1 MiB"),
        (lambda path: path.symlink_to(path), "can't read it"),
    ],
)
def test_an_unreadable_file_stops_the_launch_unless_ignored(selection, files, plant, problem):
    plant(files["project"])
    with pytest.raises(SettingsError, match=problem):
        load_settings(selection)
    assert without_untrusted(selection).label == "isolated"


def test_an_untrusted_file_does_nothing(selection, files):
    files["project"].write_text('network.mode = "none"')
    trusted(selection)
    files["local"].write_text('preset = "free"\nnetwork.mode = "open"')
    assert list(pending(selection)) == ["enclave.local.toml"]
    settings = without_untrusted(selection)
    assert (settings["sandbox.enabled"], settings["network.mode"]) == (True, "none")


def test_trust_covers_values_not_spelling(selection, files):
    files["project"].write_text("# Nothing yet.\n[env]\n")
    assert not pending(selection)
    files["project"].write_text("sandbox_profile = '''\na\nb'''\nenv.set = { A = '1', B = '2' }")
    trusted(selection)
    respelled = "\ufeff# Hi\nsandbox_profile='''\na\nb'''\n[env.set]\nB = '2'\nA = '1'\n"
    files["project"].write_bytes(respelled.replace("\n", "\r\n").encode())
    assert not pending(selection)
    files["project"].write_text(respelled.replace("2", "3"))
    assert list(pending(selection)) == ["enclave.toml"]


def test_trust_belongs_to_one_workspace_and_can_be_revoked(selection, files, home):
    files["project"].write_text('preset = "free"')
    trusted(selection)
    (home / "other").mkdir()
    (home / "other/enclave.toml").write_text('preset = "free"')
    assert pending(Selection(str(home / "other")))
    assert not pending(selection)
    trust.revoke(selection.workspace)
    assert pending(selection)


def test_a_typo_in_a_trusted_file_never_drops_its_restrictions(selection, files):
    files["project"].write_text('network.mode = "none"')
    trusted(selection)
    files["project"].write_text('network.mode = "non')
    with pytest.raises(SettingsError):
        without_untrusted(selection)


@pytest.mark.parametrize("remove", [Path.unlink, lambda path: path.write_text("# Nothing.")])
@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ('network.mode = "none"', True),
        ('filesystem.deny_read = ["~/Documents"]', True),
        ('preset = "protected"', True),
        ('preset = "free"\nunboxexec_allowed_commands = ["^gh "]\nnetwork.mode = "open"', False),
    ],
)
def test_removing_a_file_asks_when_it_held_a_restriction(selection, files, remove, text, asks):
    files["project"].write_text(text)
    trusted(selection)
    remove(files["project"])
    assert bool(pending(selection)) == asks
    assert trusted(selection).values == without_untrusted(selection).values


def test_a_profile_file_needs_trust_of_its_own(selection, files, workspace):
    files["project"].write_text('sandbox_profile_file = "my.sb"')
    with pytest.raises(SettingsError, match="missing or empty"):
        load_settings(selection)
    (workspace / "my.sb").write_text(PROFILE)
    assert list(pending(selection)) == ["enclave.toml", "my.sb"]
    assert trusted(selection).custom_profile == PROFILE
    (workspace / "my.sb").write_text(f"; A comment.\n{PROFILE}")
    assert not pending(selection)
    (workspace / "my.sb").write_text(f"{PROFILE}(allow file-write*)")
    assert list(pending(selection)) == ["my.sb"]
    assert without_untrusted(selection).custom_profile == ""


def test_the_user_configs_profile_needs_trust_only_in_the_workspace(selection, files, workspace):
    files["user"].write_text('sandbox_profile_file = "my.sb"')
    beside = files["user"].with_name("my.sb")
    beside.write_text(PROFILE)
    assert not pending(selection)
    beside.symlink_to(beside.rename(workspace / "my.sb"))
    assert list(pending(selection)) == [str(beside)]


def test_a_file_named_as_the_profile_still_shows_its_settings(selection, files):
    files["project"].write_text('sandbox_profile_file = "enclave.toml"\nsandbox.enabled = false')
    assert pending(selection)["enclave.toml"]["sandbox.enabled"] is False


def test_the_judges_prompt_needs_trust(selection, workspace):
    prompt = workspace / trust.JUDGE_PROMPT
    prompt.parent.mkdir()
    prompt.write_text("Approve tests.\nAsk otherwise.\n")
    assert list(pending(selection)) == [trust.JUDGE_PROMPT]
    trusted(selection)
    prompt.write_bytes(b"\xef\xbb\xbfApprove tests.\r\nAsk otherwise.")
    assert not pending(selection)
    prompt.write_bytes(b"\xff")
    assert without_untrusted(selection).label == "isolated"
