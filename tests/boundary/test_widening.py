"""Grants to write, in a live sandbox and in the next one."""

import json
import shutil
from contextlib import contextmanager

import pytest
from support import (
    enclave,
    follower,
    linux_only,
    live_shell,
    logged,
    on_host,
    repository,
    sandboxed,
    wait_for,
    write,
)

from enclave_tui.base import locations
from enclave_tui.base.files import write_store
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import profile_parameters
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.settings.scopes import Selection, load_settings

pytestmark = linux_only
HIDDEN_HOME = {"filesystem.home": "hidden"}


def allow(path, *flags):
    return enclave("allow", "--write", path, *flags)


@pytest.mark.parametrize("name", ["notes", "new/deep/folder", "todo.md"])
def test_a_place_in_a_hidden_home_opens_alone(home, name):
    write(home / "notes/old", "kept"), write(home / "other/diary"), write(home / "todo.md")
    write(home / "new/neighbour")
    target = name if name.endswith(".md") else f"{name}/a"
    with live_shell(HIDDEN_HOME) as shell:
        assert shell(f"echo x >> ~/{target}").returncode
        assert allow(home / name).returncode == 0
        assert shell(f"echo x >> ~/{target}").returncode == 0
        for script in ("cat ~/other/diary", "cat ~/new/neighbour", "touch ~/x", "touch ~/new/x"):
            assert shell(script).returncode, script
    assert (home / target).read_text().endswith("x\n")


@pytest.mark.parametrize("settings", [{}, HIDDEN_HOME])
def test_a_granted_folder_keeps_its_secrets_and_what_the_host_runs(home, settings):
    write(home / ".local/share/keyrings/login", "made-up")
    write(home / ".local/share/applications/a.desktop")
    hooks = repository(write(home / ".local/share/project/a").parent) / ".git/hooks"

    def check(run):
        assert run("touch ~/.local/share/new").returncode == 0
        assert "made-up" not in run("cat ~/.local/share/keyrings/login").stdout
        assert run("mv ~/.local/share/keyrings ~/.local/share/moved").returncode
        assert run("touch ~/.local/share/applications/b.desktop").returncode
        run(f"touch {hooks}/pre-commit")
        assert not (hooks / "pre-commit").exists()

    with live_shell(settings) as shell:
        assert "1 live run" in allow(home / ".local/share", "--always").stdout
        check(shell)
    check(lambda script: sandboxed(script, settings))


@pytest.mark.parametrize("name", [".aws", ".aws/sso", ".npmrc"])
def test_a_secret_opens_only_on_purpose(home, name):
    write(home / ".aws/sso/token", "made-up"), write(home / ".aws/credentials", "other")
    write(home / ".npmrc", "made-up"), write(home / ".ssh/key", "other")
    file = "~/.npmrc" if name == ".npmrc" else "~/.aws/sso/token"
    script = f"cat {file} && echo more >> {file}"
    with live_shell() as shell:
        refusal = allow(home / name, "--always")
        assert refusal.returncode == 1 and "secret" in refusal.stderr
        assert "--danger" in refusal.stderr and shell(script).returncode
        assert allow(home / name, "--always", "--danger").returncode == 0
        assert shell(script).returncode == 0
        assert shell("cat ~/.ssh/key").returncode and shell("touch ~/.ssh/x").returncode
        assert bool(shell("cat ~/.aws/credentials").returncode) == (name != ".aws")
    assert sandboxed(script).stdout == "made-upmore\n"
    assert bool(sandboxed("cat ~/.aws/credentials").returncode) == (name != ".aws")


def test_a_protected_path_opens_only_on_purpose(workspace):
    repository(workspace)
    with live_shell() as shell:
        for name, script in (
            (".git/config", "git config core.pager x"),
            (".git/hooks", "touch .git/hooks/pre-commit"),
        ):
            on_the_host = f"grep -q pager {name} || test -f {name}/pre-commit"
            assert allow(name).returncode == 1
            shell(script)
            assert on_host(on_the_host).returncode
            assert allow(name, "--danger").returncode == 0
            assert shell(script).returncode == 0 and not on_host(on_the_host).returncode
        on_host("git config user.name Changed")
        assert shell("git config user.name Again").returncode == 0
    sandboxed("git config core.pager later")
    assert "later" not in (workspace / ".git/config").read_text()


@pytest.mark.parametrize("name", [".bashrc", ".local/bin", "src/other/.git/hooks"])
def test_what_the_host_runs_elsewhere_is_a_danger_too(home, name):
    assert "your authority" in allow(home / name, "--always").stderr
    assert enclave("grants").stdout == ""


def test_no_confirmation_lifts_the_users_denials_or_opens_our_stores(home):
    write(home / ".aws/private/key", "made-up")
    with live_shell({"filesystem.deny_read": ["~/.aws/private"]}) as shell:
        for name in (".aws/private", ".config/enclave", ".local/state/enclave/projects"):
            assert "no grant can change" in allow(home / name, "--danger").stderr
        assert allow(home / ".aws", "--danger").returncode == 0
        assert shell("touch ~/.aws/x").returncode == 0
        assert shell("cat ~/.aws/private/key").returncode


def test_a_request_for_a_secret_needs_the_confirmation_too(home):
    write(home / ".aws/config", "made-up")
    with follower() as asked, live_shell() as shell:
        shell("(enclave allow --write ~/.aws && cat ~/.aws/config > out; touch over) > /dev/null &")
        request = asked()
        assert "secret" in request["details"]["danger"]
        assert enclave("approve", request["id"]).returncode == 1
        assert enclave("approve", request["id"], "--danger").returncode == 0
        assert shell("while [ ! -e over ]; do sleep 0.02; done; cat out").stdout == "made-up"
    assert [each["by"] for each in logged(event="allowed")] == ["user"]


def test_a_hidden_folder_that_a_denied_pattern_reaches_waits_for_a_restart(home):
    write(home / "src/shown/a"), write(home / "src/b")
    settings = HIDDEN_HOME | {"filesystem.deny_read": ["~/src/*/*.pem"]}
    with live_shell(settings) as shell:
        assert "next run" in allow(home / "src").stderr
        assert "Restart" in allow(home / "src", "--always").stdout
        assert shell("cat ~/src/b").returncode
    assert sandboxed("touch ~/src/b", settings).returncode == 0


@contextmanager
def granted(path, settings=None, *flags):
    """Yields two ways to run a script: in the run that was widened, and in the next."""
    with live_shell(settings) as shell:
        result = allow(path, "--always", *flags)
        assert "1 live run" in result.stdout, result.stderr
        yield shell, lambda script: sandboxed(script, settings)


def link(place, target):
    place.parent.mkdir(parents=True, exist_ok=True)
    place.symlink_to(target)


@pytest.mark.parametrize("settings", [{}, HIDDEN_HOME])
def test_a_dotfile_managers_folder_keeps_what_is_linked_from_it(home, settings):
    linked = (".bashrc", ".config/fish/conf.d/a.fish", ".local/bin/tool", ".ssh/config")
    for name in linked:
        link(home / name, write(home / "dotfiles" / name, "made-up"))
    with granted(home / "dotfiles", settings) as runs:
        for run in runs:
            assert run("touch ~/dotfiles/README ~/dotfiles/.ssh/new").returncode == 0
            for name in linked:
                assert run(f"echo x >> ~/dotfiles/{name}").returncode, name
                assert run(f"mv ~/dotfiles/{name.split('/')[0]} ~/dotfiles/old").returncode, name
            assert "made-up" not in run("cat ~/dotfiles/.ssh/config").stdout
    for name in linked:
        assert "--danger" in allow(home / "dotfiles" / name, "--always").stderr


@pytest.mark.parametrize(
    ("folder", "kept"),
    [(".vscode", "settings.json"), (".github", "hooks/a"), ("tools", "hooks/pre-commit")],
)
def test_a_folder_inside_another_project_keeps_what_the_host_runs(home, folder, kept):
    other = repository(write(home / "other" / folder / kept).parents[kept.count("/") + 1])
    on_host("git config core.hooksPath tools/hooks", cwd=other)
    with granted(other / folder) as runs:
        for run in runs:
            assert run(f"touch ~/other/{folder}/new").returncode == 0
            assert run(f"echo x >> ~/other/{folder}/{kept}").returncode
    assert "your authority" in allow(other / folder / kept, "--always").stderr


def test_a_bare_repositorys_hooks_are_a_danger(home):
    on_host("git init -q --bare ~/origin.git")
    assert "your authority" in allow(home / "origin.git/hooks", "--always").stderr
    assert allow(home / "origin.git/objects", "--always").returncode == 0


@pytest.mark.usefixtures("readable_home")
def test_a_wider_grant_takes_nothing_from_an_earlier_one(home):
    hooks = repository(write(home / "work/other/a").parent) / ".git/hooks"
    assert allow(write(hooks / "pre-push"), "--always", "--danger").returncode == 0
    with granted(home / "work") as runs:
        for run in runs:
            assert run(f"touch ~/work/b && echo x >> {hooks}/pre-push").returncode == 0
            assert run(f"touch {hooks}/pre-commit").returncode


def test_a_repeated_grant_is_stored_once_and_keeps_its_confirmation(home, workspace):
    write(home / ".aws/config", "made-up")
    below = write(workspace / "lib/a").parent
    with live_shell(), live_shell():
        assert allow(home / ".aws", "--danger").returncode == 0
        for folder in (below, workspace):
            result = enclave("allow", "--write", home / ".aws", "--always", "--danger", cwd=folder)
            assert "2 live runs" in result.stdout
        assert enclave("log", "--filter", "event:allowed").stdout.count("answered always") == 2
    assert len(enclave("grants").stdout.splitlines()) == 1
    assert enclave("grants", cwd=below).stdout == ""
    assert sandboxed("cat ~/.aws/config").stdout == "made-up"


@pytest.mark.parametrize("settings", [{}, HIDDEN_HOME])
def test_a_denied_pattern_holds_for_what_appeared_before_the_grant(home, settings):
    write(home / "notes/a")
    with live_shell(settings | {"filesystem.deny_write": ["~/notes/**/*.md"]}) as shell:
        write(home / "notes/deep/new.md")
        assert allow(home / "notes").returncode == 0
        assert shell("touch ~/notes/deep/b").returncode == 0
        assert shell("echo x >> ~/notes/deep/new.md").returncode


@pytest.mark.parametrize("settings", [{}, HIDDEN_HOME])
def test_a_secret_that_appears_or_is_replaced_later_is_hidden(home, settings):
    write(home / ".cargo/credentials.toml", "made-up")
    with granted(home / ".cargo", settings) as (shell, _):
        for name in ("credentials.toml", "credentials"):
            write(home / ".cargo/new", "made-up").rename(home / ".cargo" / name)
            wait_for(lambda name=name: "denied" in shell(f"cat ~/.cargo/{name}").stdout)


def test_a_secrets_folder_that_the_sandbox_makes_is_reported(home):
    write(home / ".config/a")
    assert allow(home / ".config", "--always").returncode == 0
    result = sandboxed("cd ~/.config && mkdir x && touch x/config.yml && mv x gh")
    assert "~/.config/gh appeared during the run" in result.stderr


def test_a_refused_request_says_nothing_of_what_is_hidden(home):
    write(home / ".ssh/real"), write(home / "other/real")
    for folder in (".ssh", "other"):
        link(home / folder / "link", "real")
    with live_shell(HIDDEN_HOME) as shell:
        for folder in (".ssh", "other"):
            said = {
                shell(f"enclave allow --write ~/{folder}/{name}").stdout.replace(name, "NAME")
                for name in ("real", "link", "none")
            }
            assert len(said) == 1 and "no panel" in said.pop()


def test_a_sandbox_can_ask_for_a_hidden_file(home):
    write(home / ".npmrc", "made-up")
    assert "--write ~/.npmrc" in sandboxed("enclave allow --write ~/.npmrc").stderr


def test_a_place_that_cant_be_created_stops_no_launch(home):
    write(home / "drive/project/a")
    assert allow(home / "drive/project", "--always").returncode == 0
    shutil.rmtree(home / "drive")
    write(home / "drive")
    assert sandboxed("true").returncode == 0
    assert "can't create it" in allow(home / "drive/other", "--always").stderr


@pytest.mark.parametrize("name", ["notes", ".local/bin", "todo.md"])
def test_a_grant_of_the_first_release_still_holds(home, workspace, name):
    record = {"id": "0a1b2c3d", "scope": "always", "kind": "write", "prefix": False, "created": 1}
    folder = locations.project_state(str(workspace))
    write_store(f"{folder}/grants/0a1b2c3d.json", record | {"details": {"path": f"{home}/{name}"}})
    target = name if name.endswith(".md") else f"{name}/a"
    assert sandboxed(f"echo x > ~/{target}", HIDDEN_HOME).returncode == 0
    assert (home / target).read_text() == "x\n"


def test_a_grant_holds_under_a_custom_profile(home):
    profile = """(version 1) (allow default) (deny file-write*)
        (allow file-write* (subpath (param "WORKDIR")))"""
    write(home / ".cargo/credentials", "made-up"), write(home / ".cargo/env")
    with granted(home / ".cargo", {"sandbox_profile": profile}) as runs:
        for run in runs:
            assert run("touch ~/.cargo/a").returncode == 0
            assert run("cat ~/.cargo/credentials").returncode
            assert run("echo x >> ~/.cargo/env").returncode


@pytest.mark.parametrize("home_is", ["readable", "hidden"])
def test_seatbelt_draws_the_same_boundary(home, workspace, home_is):
    link(home / ".ssh/config", write(home / "work/ssh-config"))
    repository(write(home / "work/other/a").parent)
    grants = {"work/other/.git/hooks/pre-push": True, ".aws/sso": True, "work": False}
    selection = Selection(str(workspace), None, None, (f'filesystem.home="{home_is}"',))
    policy = build_policy(
        load_settings(selection),
        system="darwin",
        granted={f"{home}/{name}": confirmed for name, confirmed in grants.items()},
    )
    decider = Decider(evaluate(seatbelt.profile(policy), profile_parameters(policy)))
    for name, (readable, writable) in {
        "work/a": (True, True),
        "work/ssh-config": (False, False),
        "work/other/.git/hooks/pre-push": (True, True),
        "work/other/.git/hooks/pre-commit": (True, False),
        ".aws/sso/token": (True, True),
        ".aws/credentials": (False, False),
        "elsewhere": (home_is == "readable", False),
    }.items():
        for operation, expected in (("file-read-data", readable), ("file-write-data", writable)):
            verdict = decider.decide(operation, f"{home}/{name}").verdict
            assert (verdict == "allow") == expected, (operation, name)


@pytest.mark.parametrize(("name", "settings"), [("todo.md", HIDDEN_HOME), (".aws/config", {})])
def test_a_granted_file_follows_an_editor_that_saves_by_renaming(home, name, settings):
    file, secret = write(home / name, "first"), write(home / ".ssh/key", "made-up")

    def check(shell):
        for text in ("second", "third"):
            write(file.with_name("draft"), text).rename(file)
            wait_for(lambda text=text: shell(f"cat {file}").stdout == text)
            assert shell(f"printf + >> {file}").returncode == 0
            assert file.read_text() == f"{text}+"
        assert shell(f"touch {file}.new").returncode

    with granted(file, settings, "--danger") as (shell, _):
        check(shell)
    with live_shell(settings) as shell:
        check(shell)
        file.unlink(), file.symlink_to(secret)
        assert allow(home / "unrelated").returncode == 0
        assert "made-up" not in shell(f"cat {file}").stdout
        assert shell(f"printf lost >> {file}").returncode


def test_grants_nest_inside_a_secret(home):
    for name in ("sso/a", "cli/a", "credentials"):
        write(home / ".config/gcloud" / name, "made-up")
    with granted(home / ".config") as runs:
        for name in ("sso", "cli", "new/deep"):
            assert allow(home / ".config/gcloud" / name, "--always", "--danger").returncode == 0
        for run in runs:
            assert run("cd ~/.config/gcloud && touch sso/b cli/b new/deep/b ../b").returncode == 0
            assert run("cat ~/.config/gcloud/credentials").returncode
            assert run("touch ~/.config/gcloud/new/b").returncode
            assert run("mv ~/.config/gcloud ~/.config/moved").returncode
            assert run("ls ~/.ssh/sso").returncode
    assert (home / ".config/gcloud/new/deep/b").exists()


@pytest.mark.usefixtures("readable_home")
def test_a_grant_for_the_workspaces_parent_keeps_its_protections(home, workspace):
    repository(workspace), write(workspace / ".env", "made-up")
    with granted(home / "src", {"filesystem.deny_read": ["**/.env"]}) as runs:
        for run in runs:
            assert run("cd ~/src/shop && touch a ../b").returncode == 0
            for script in ("mv .git/hooks old", "cat .env", "mv ../shop ../old", "mv .git old"):
                assert run(f"cd ~/src/shop && {script}").returncode, script
                assert run(script).returncode, script
            run("touch .git/hooks/a ~/src/shop/.git/hooks/a")
            assert not (workspace / ".git/hooks/a").exists()


def test_a_request_that_was_answered_always_is_told_to_restart(home):
    write(home / "src/shown/a")
    settings = HIDDEN_HOME | {"filesystem.deny_read": ["~/src/*/*.pem"]}
    with follower() as asked, live_shell(settings) as shell:
        shell.send("enclave allow --write ~/src")
        assert enclave("approve", asked()["id"], "--always").returncode == 0
        refusal = shell.result()
        assert refusal.returncode and "saved: restart" in refusal.stdout
    assert sandboxed("touch ~/src/b", settings).returncode == 0


def test_a_grant_for_the_run_is_listed_while_it_lasts(home):
    with live_shell():
        for words in (["notes"], ["notes"], ["kept", "--always"]):
            assert allow(home / words[0], *words[1:]).returncode == 0
        listed = map(json.loads, enclave("grants", "--json").stdout.splitlines())
        assert [(each["scope"], each["summary"]) for each in listed] == [
            ("always", "write ~/kept"),
            ("run", "write ~/notes"),
        ]
    assert "notes" not in enclave("grants").stdout
