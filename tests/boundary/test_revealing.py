"""A hidden folder opens in a live run, although something inside it is shown already."""

import pytest
from support import enclave, linux_only, live_shell, on_host, repository, wait_for, write

from enclave_tui.decision.grants import GrantStore
from enclave_tui.policy.home import env_files
from enclave_tui.policy.home.reading import read_danger
from enclave_tui.settings.scopes import Selection, load_settings

# One starts in the folder that the new mount covers, and the other goes through the new mount.
BOTH_WAYS = ("", "cd ~/src/shop && ")


def allow(how, path):
    result = enclave("allow", how, path)
    assert "1 live run" in result.stdout, result.stderr


@linux_only
def test_the_workspaces_parent_is_shown_and_the_workspace_keeps_its_guards(home, workspace):
    repository(workspace), write(home / "src/other/a", "a"), write(".env", "key")
    write(home / "src/closed/a", "key")
    with live_shell({"filesystem.deny_read": ["**/.env", "~/src/closed"]}) as shell:
        assert shell("cat ../other/a").returncode
        allow("--read", "~/src")
        on_host("echo key > new && mv new .env && mkdir sub && echo key > sub/.env")
        for start in BOTH_WAYS:
            assert shell(f"{start}cat ../other/a && touch made").stdout == "a"
            assert shell(f"{start}touch ../other/b || touch ../b || mv .git old").returncode
            assert shell(f"{start}cat ../closed/a").returncode
            wait_for(lambda s=start: "key" not in shell(f"{s}cat .env sub/.env").stdout)
        allow("--write", "~/src")
        for start in BOTH_WAYS:
            assert shell(f"{start}touch ../other/b ../b made").returncode == 0
            assert shell(f"{start}cat .env || cat ../closed/a || mv ../shop ../old").returncode


@linux_only
def test_what_was_only_shown_inside_becomes_writable_with_its_folder(home):
    write(home / "notes/shown/a"), write(home / "notes/file"), write(home / "notes/b")
    script = "cd ~/notes && touch shown/a b && echo x > new && mv new file"
    with live_shell({"filesystem.allow_read": ["~/notes/shown", "~/notes/file"]}) as shell:
        assert shell(script).returncode
        allow("--write", "~/notes")
        assert shell(script).returncode == 0


@linux_only
def test_a_secret_folder_inside_still_shows_only_what_was_named(home):
    write(home / ".config/gh/hosts.yml", "key"), write(home / ".config/gh/config.yml", "a")
    write(home / ".config/tool/b", "b")
    script = "cd ~/.config; cat gh/config.yml gh/hosts.yml tool/b 2>&-"
    with live_shell({"filesystem.allow_read": ["~/.config/gh/config.yml"]}) as shell:
        assert shell(script).stdout == "a"
        allow("--read", "~/.config")
        assert shell(script).stdout == "ab"
    assert (home / ".config/gh/config.yml").read_text() == "a"


@linux_only
def test_a_guard_comes_back_although_a_covered_mount_has_its_name(home):
    write(home / "notes/kept/a")
    settings = {
        "filesystem.allow_read": ["~/notes/kept"],
        "filesystem.deny_write": ["~/notes/kept"],
    }
    with live_shell(settings) as shell:
        allow("--write", "~/notes")
        assert shell("touch ~/notes/kept/a").returncode
        on_host("rm -r ~/notes/kept && mkdir ~/notes/kept")
        wait_for(lambda: shell("touch ~/notes/kept/a").returncode)
        assert shell("touch ~/notes/b").returncode == 0


def danger_of_src(workspace):
    policy = GrantStore(str(workspace)).policy(load_settings(Selection(str(workspace))))
    return read_danger(policy, str(workspace.parent))


@pytest.mark.parametrize(
    ("name", "warns"),
    [
        ("other/api/config/.env.staging", True),
        ("other/.envrc", True),
        ("other/.env.example", False),
        ("other/node_modules/a/.env", False),
        ("shop/.env", False),
    ],
)
def test_an_env_file_at_any_depth_is_a_danger(workspace, name, warns):
    write(workspace.parent / name)
    danger = danger_of_src(workspace)
    assert f"has ~/src/{name}," in danger if warns else not danger


def test_so_is_a_folder_too_large_to_search(workspace, monkeypatch):
    monkeypatch.setattr(env_files, "MAX_FOLDERS", 2)
    write(workspace.parent / "a/b/c/file")
    assert "too large to search" in danger_of_src(workspace)
