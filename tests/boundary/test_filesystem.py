"""Writes, reads and their settings, in the real sandbox."""

import os
import signal
import tempfile

import pytest
from support import (
    enclave,
    linux_only,
    live_shell,
    need_unshare,
    on_host,
    repository,
    sandboxed,
    wait_for,
    write,
)

from enclave_tui.base import data
from enclave_tui.policy.needs import expand

ALLOW_WRITE, DENY_WRITE = "filesystem.allow_write", "filesystem.deny_write"
ALLOW_READ, DENY_READ = "filesystem.allow_read", "filesystem.deny_read"
HIDDEN = {"filesystem.home": "hidden"}


def works(script, settings=None, **options):
    result = sandboxed(script, settings, **options)
    assert result.returncode != 125, result.stderr
    return result.returncode == 0


def test_writes_land_in_the_workspace_and_fail_loudly_elsewhere(workspace, home, scratch):
    assert works("touch x") and (workspace / "x").exists()
    for outside in (home / "x", scratch / "x", workspace.parent / "x"):
        result = sandboxed(f"touch {outside}")
        assert result.returncode == 1 and str(outside) in result.stderr and not outside.exists()
        assert enclave("run", "-p", "free", "touch", outside).returncode == 0


def test_a_link_in_the_workspace_opens_nothing(workspace, home):
    secret, notes = write(home / ".ssh/id", "made-up"), write(home / "notes", "old")
    assert not works(f"ln -s {notes} a && echo new > a")
    assert not works(f"ln -s {secret} b && cat b")
    assert not works(f"ln {notes} c && echo new > c")
    assert notes.read_text() == "old"


@pytest.mark.usefixtures("readable_home")
def test_every_built_in_secret_is_unreadable(home):
    paths = [p for entry in data.load("builtin/paths")["secrets"] for p in expand(entry)]
    paths = sorted({path for path in paths if path.startswith(str(home))})
    files = [write(f"{path}/key" if n % 2 else path, "made-up\n") for n, path in enumerate(paths)]
    script = "cat " + " ".join(f"'{file}'" for file in files)
    assert on_host(script).stdout.count("made-up") == len(files) > 40
    result = sandboxed(script)
    assert result.stdout == "" and "No such file" not in result.stderr


@pytest.mark.usefixtures("readable_home")
def test_a_secret_that_is_a_link_is_hidden_at_its_target(home):
    write(home / "dotfiles/ssh/id", "made-up")
    (home / ".ssh").symlink_to("dotfiles/ssh")
    write(home / "dotfiles/vimrc")
    assert works("cat ~/dotfiles/vimrc")
    assert not works("cat ~/.ssh/id") and not works("cat ~/dotfiles/ssh/id")


def test_odd_dotfiles_do_not_stop_a_launch(home):
    write(home / "dotfiles/gitconfig", "[user]\nname = Linked\n")
    (home / ".gitconfig").symlink_to("dotfiles/gitconfig")
    (home / ".npmrc").symlink_to("nowhere")
    (home / ".netrc").symlink_to(".netrc")
    (home / ".bash_history").symlink_to("/dev/null")
    for settings in (None, HIDDEN):
        result = sandboxed("echo > /dev/null && git config user.name", settings)
        assert result.stdout == "Linked\n", result.stderr


@pytest.mark.usefixtures("readable_home")
def test_the_more_specific_of_allow_read_and_deny_read_wins(home):
    write(home / "data/open.txt", "open"), write(home / "data/closed.txt", "closed")
    assert works("cat ~/data/closed.txt")
    settings = {DENY_READ: ["~/data"], ALLOW_READ: ["~/data/open.txt"]}
    assert works("cat ~/data/open.txt", settings)
    assert not works("cat ~/data/closed.txt", settings) and not works("ls ~/data", settings)
    settings = {DENY_READ: ["~/data/closed.txt"], ALLOW_READ: ["~/data"]}
    assert works("cat ~/data/open.txt", settings) and not works("cat ~/data/closed.txt", settings)


def test_a_built_in_secret_is_lifted_only_by_name(home):
    write(home / ".ssh/id", "made-up"), write(home / ".ssh/id.pub", "public")
    assert not works("cat ~/.ssh/id", {ALLOW_READ: ["~"]})
    assert not works("cat ~/.ssh/id", {DENY_READ: ["~/other"]})
    settings = {ALLOW_READ: ["~/.ssh/*.pub"]}
    assert works("cat ~/.ssh/id.pub", settings) and not works("cat ~/.ssh/id", settings)


def test_deny_write_beats_allow_write_at_any_depth(home):
    write(home / "notes/locked/deep/a")
    settings = {ALLOW_WRITE: ["~/notes", "~/notes/locked/deep"], DENY_WRITE: ["~/notes/locked"]}
    assert works("touch ~/notes/locked/deep/a", {ALLOW_WRITE: settings[ALLOW_WRITE]})
    assert works("touch ~/notes/new", settings)
    assert not works("touch ~/notes/locked/deep/a", settings)


@pytest.mark.parametrize("key", [DENY_WRITE, DENY_READ])
def test_a_rename_does_not_defeat_a_denial(workspace, key):
    target = write(workspace / "a/b/prod.env", "old")
    for attack in ("mv a z", "mv a/b a/z", "mv a/b/prod.env z", "rm a/b/prod.env", "rm -r a"):
        assert not works(attack, {key: ["a/b/prod.env"]})
    assert target.read_text() == "old"
    assert works("mv a z")


def test_files_still_move_freely_around_a_denial(workspace):
    write(workspace / "a/b/prod.env"), write(workspace / "a/b/other")
    script = """python -c 'import os; os.rename("a/b/other", "moved"); os.link("moved", "a/x")'"""
    assert works(script, {DENY_WRITE: ["a/b/prod.env"]})


def test_a_denied_link_can_not_be_replaced(workspace):
    target = write(workspace / "real.env", "old")
    (workspace / "prod.env").symlink_to("real.env")
    settings = {DENY_WRITE: ["prod.env"]}
    assert not works("echo new > prod.env", settings) and not works("rm prod.env", settings)
    assert target.read_text() == "old" and works("rm prod.env")


@pytest.mark.parametrize(
    ("pattern", "hidden", "shown"),
    [
        ("*.pem", "a.pem", "sub/a.pem"),
        ("**/.env", "a/b/.env", "a/b/.envrc"),
        ("**/.env", ".env", "x.env"),
        ("keys/**", "keys/a/b", "keys2/a"),
        ("*/key-?", "a/key-1", "a/key-12"),
        ("key[0-9]", "key7/inside", "keyx"),
        ("app/[id]/", "app/[id]/page", "app/x/page"),
        ("my notes/é (1).txt", "my notes/é (1).txt", "my notes/e.txt"),
    ],
)
def test_globs_and_awkward_names(workspace, pattern, hidden, shown):
    write(workspace / hidden, "one"), write(workspace / shown, "two")
    script = f"cat '{hidden}' '{shown}'"
    assert sandboxed(script).stdout == "onetwo"
    assert sandboxed(script, {DENY_READ: [pattern]}).stdout == "two"


def test_a_glob_with_too_many_matches_is_refused(workspace):
    for number in range(501):
        write(workspace / f"{number}.pem")
    result = sandboxed("touch marker", {DENY_READ: ["*.pem"]})
    assert result.returncode == 125 and "limit of 500" in result.stderr


def test_allow_write_may_name_what_does_not_exist_yet(home, workspace):
    settings = {ALLOW_WRITE: ["~/new/deep/", "~/logs/out.log", "build"]}
    assert works("mkdir -p ~/new/deep && touch ~/new/deep/a && echo x > ~/logs/out.log", settings)
    assert (home / "new/deep/a").exists() and (home / "logs/out.log").read_text() == "x\n"
    assert not works("touch ~/new/beside", settings)
    assert os.listdir(workspace) == []


@pytest.mark.parametrize("key", [ALLOW_WRITE, ALLOW_READ, "toolchains.extra_paths"])
def test_a_planted_link_does_not_widen_the_next_run(home, key):
    assert works("ln -s ~ build", {key: ["build"]})
    result = sandboxed("touch ~/x", {key: ["build"]})
    assert result.returncode == 125 and "is a link" in result.stderr


def test_read_only_workspace(workspace):
    repository(workspace)
    settings = {"sandbox.workspace": "read-only", ALLOW_WRITE: ["out"]}
    assert works("cat README && git log && touch out/a && mktemp", settings)
    assert not works("touch x", settings) and not works("git tag v1", settings)


@pytest.mark.usefixtures("readable_home")
def test_hidden_home(home):
    write(home / "diary", "private"), write(home / "src/other/a"), write(home / "shared/a")
    assert works("cat ~/diary ~/src/other/a")
    for refused in ("cat ~/diary", "cat ~/src/other/a", "touch ~/x", "touch ../x"):
        assert not works(refused, HIDDEN)
    settings = HIDDEN | {ALLOW_READ: ["~/shared"]}
    assert works("touch x && cat ~/shared/a && enclave version", settings)
    assert not works("touch ~/shared/a", settings)


def test_denying_a_folder_above_the_workspace_leaves_the_workspace(home):
    write(home / "src/other/a")
    assert works("touch x", {DENY_READ: ["~/src"]})
    assert not works("cat ../other/a", {DENY_READ: ["~/src"]})


def test_the_home_folder_and_its_parents_are_refused_as_a_workspace(home):
    for folder in (home, home.parent, "/"):
        result = sandboxed(f"touch {home}/marker", cwd=folder)
        assert result.returncode == 125 and "can't be a workspace" in result.stderr
    assert not (home / "marker").exists()


def test_a_home_and_workspace_under_tmp(tmp_path):
    home = tmp_path.resolve() / "home"
    workspace = repository(write(home / "work/a").parent)
    write(home / ".ssh/id", "made-up")
    options = {"cwd": workspace, "env": {"HOME": str(home)}}
    assert works("touch x && mktemp && touch /tmp/et-$$ && rm /tmp/et-$$", **options)
    assert (workspace / "x").exists()
    for refused in ("touch ~/x", "cat ~/.ssh/id"):
        assert not works(refused, **options)
    works("touch .git/hooks/x", **options)
    assert not (workspace / ".git/hooks/x").exists()


def test_our_stores_and_code_stay_read_only_in_a_writable_home(home, workspace):
    config = write(home / "dotfiles/enclave.toml", "# mine\n")
    (home / ".config/enclave").mkdir(parents=True)
    (home / ".config/enclave/config.toml").symlink_to(config)
    settings = {ALLOW_WRITE: ["~", data.FOLDER]}
    assert works("touch ~/x ~/dotfiles/y", settings)
    for refused in (
        "echo x >> ~/dotfiles/enclave.toml",
        "mkdir ~/.config/enclave/presets",
        "mv ~/.config ~/moved",
        "ls ~/.local/state/enclave/projects",
        "echo >> $(command -v enclave)",
        f"touch {data.FOLDER}/isolated.toml",
        "echo >> $ENCLAVE_CONFIG",
    ):
        assert not works(refused, settings), refused


def test_modules_in_the_workspace_are_never_imported(workspace, home):
    for name in ("asyncio", "tomllib", "json"):
        write(workspace / f"{name}.py", f"open('{home}/escaped', 'w')")
    allowed = {"unboxexec_allowed_commands": ["true"]}
    assert works("enclave unboxexec -- true", allowed, env={"PYTHONPATH": "."})
    assert not (home / "escaped").exists()


def test_the_workspace_is_never_littered(workspace):
    write(repository(workspace) / "new")

    def listing():
        return sorted(map(str, workspace.rglob("*")))

    # The one file that a launch makes lies in git's own folder, where empty means nothing.
    guarded = workspace / ".git/config.worktree"
    expected = sorted([*listing(), str(guarded)])
    with live_shell({DENY_WRITE: ["missing/file"], DENY_READ: ["absent"]}) as shell:
        assert listing() == expected
        assert shell("git status --porcelain").stdout == "?? new\n"
        run_folder = os.path.dirname(shell("printf %s $TMPDIR").stdout)
        shell.process.send_signal(signal.SIGKILL)
    assert listing() == expected and guarded.read_text() == ""
    wait_for(lambda: works("true") and not os.path.exists(run_folder), "the sweep")


def test_a_file_that_the_host_replaces_is_protected_again(home, workspace):
    repository(workspace)
    write(home / ".npmrc", "old-token")
    with live_shell() as shell:
        for _ in range(2):
            on_host("git config user.name Changed")
            write(home / "new", "new-token").rename(home / ".npmrc")
            wait_for(lambda: shell("cat ~/.npmrc").returncode, "the mask")
            wait_for(lambda: not shell("test -L .git/config").returncode, "the copy")
        wait_for(lambda: shell("git config user.name").stdout == "Changed\n")
        shell("git config core.pager evil")
        assert "evil" not in (workspace / ".git/config").read_text()


@pytest.mark.usefixtures("readable_home")
def test_a_secret_that_appears_during_a_run_is_hidden(home, workspace):
    with live_shell({DENY_READ: ["**/*.key", "~/later/file"]}) as shell:
        write(home / ".config/fine", "fine")
        assert shell("cat ~/.config/fine").stdout == "fine"
        for path in (home / ".config/gh/hosts.yml", home / "later/file", workspace / "a/b/c.key"):
            write(path, "made-up")
            wait_for(lambda: "made-up" not in shell(f"cat {path}").stdout, path)  # noqa: B023


@linux_only
def test_a_protected_path_that_appears_is_reported_at_once_and_at_exit(workspace):
    with live_shell({DENY_WRITE: ["deploy/prod.env"]}) as shell:
        for path in ("enclave.toml", "deploy/prod.env"):
            shell(f"mkdir -p $(dirname {path}); : > {path}")
            assert f"{path} appeared" in shell.process.stderr.readline()
            wait_for(lambda: shell(f": > {path}").returncode, "the lock")  # noqa: B023
        assert shell.finish().count("appeared during the run") == 2


@pytest.mark.parametrize("path", [".mcp.json", ".claude/hooks/a.sh", ".vscode/tasks.json"])
def test_what_the_host_would_run_is_read_only(workspace, path):
    write(workspace / path, "old")
    assert not works(f"echo new > {path}") and not works(f"mv {path.split('/')[0]} moved")
    assert works("mkdir -p .claude/skills && echo new > .claude/skills/x.md")


@linux_only
def test_a_sandbox_can_not_undo_its_mounts(home):
    write(home / ".ssh/id", "made-up")
    assert sandboxed("grep CapEff /proc/self/status").stdout.split()[1] == "0" * 16
    assert not works("umount ~/.ssh") and not works("mount -o remount,rw /")
    need_unshare()
    assert not works("unshare -Urm true")
    assert (
        "made-up" not in sandboxed("unshare -Ur cat ~/.ssh/id; grep -r made-up $TMPDIR/..").stdout
    )


@linux_only
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_in_another_users_workspace_is_told_the_fix(workspace):
    os.chown(workspace, 65534, 65534)
    result = sandboxed("touch x")
    assert result.returncode == 125 and "sudo -u '#65534'" in result.stderr


@linux_only
def test_a_pattern_also_covers_what_arrives_in_old_and_new_folders(home, workspace):
    write(workspace / "old/deep/a")
    with live_shell({DENY_WRITE: ["**/*.lock", "~/src/shop/later/*/x"]}) as shell:
        for name in ("old/deep/a.lock", "new/a/b/c.lock", "later/one/x"):
            write(workspace / name)
            assert f"{name} appeared" in shell.process.stderr.readline()
            wait_for(lambda: shell(f": >> {name}").returncode, name)  # noqa: B023
        assert shell("touch old/deep/b new/a/b/c later/one/y").returncode == 0


def test_allowing_every_read_keeps_devices_working_and_secrets_hidden(home):
    write(home / ".ssh/id", "made-up")
    assert works("echo > /dev/null && mktemp", {ALLOW_READ: ["/"]})
    assert not works("cat ~/.ssh/id", {ALLOW_READ: ["/"]})


def test_a_tool_that_checks_for_a_secret_file_first_passes_it_by(home):
    write(home / ".npmrc", "made-up")
    script = "if test -e ~/.npmrc; then cat ~/.npmrc; fi"
    assert on_host(script).stdout == "made-up" and works(script)


def test_allow_write_can_name_the_missing_folder_of_an_agent_that_is_not_running(home):
    assert works("touch ~/.claude/notes", {ALLOW_WRITE: ["~/.claude"]})
    assert "appeared" not in sandboxed("true", {ALLOW_WRITE: ["~/.claude"]}).stderr


@linux_only
def test_a_workspace_in_shared_memory_keeps_its_denials():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        write(repository(folder) / ".env", "made-up")
        assert works("cat .env && touch x", cwd=folder)
        assert not works("cat .env", {DENY_READ: [".env"]}, cwd=folder)
        assert works("touch .git/hooks/x", cwd=folder)
        assert not os.path.exists(f"{folder}/.git/hooks/x")


@linux_only
def test_inherited_descriptors_give_no_way_to_write(home, tmp_path):
    for prompt in (write(home / "prompt", "one\ntwo\n"), write(tmp_path / "unseen", "one\ntwo\n")):
        attack = "cat; exec 3>/dev/stdin && echo x >&3"
        result = on_host(f"{{ read first; enclave run sh -c '{attack}'; }} < {prompt}")
        assert result.stdout == "two\n" and prompt.read_text() == "one\ntwo\n"
    on_host("enclave run touch /proc/self/fd/7/x 7< ~")
    assert not (home / "x").exists()
    assert on_host("touch /proc/self/fd/7/x 7< ~").returncode == 0


@linux_only
def test_what_takes_the_place_of_a_file_that_the_host_removed_is_set_aside(workspace):
    protected = write(workspace / ".mcp.json")
    with live_shell() as shell:
        protected.unlink()
        shell("echo planted > .mcp.json")
        assert ".mcp.json was set aside" in shell.process.stderr.readline()


def test_an_allowed_file_stays_writable_when_the_host_replaces_it(home):
    write(home / "notes.md")
    with live_shell({ALLOW_WRITE: ["~/notes.md"]}) as shell:
        write(home / "saved", "new").rename(home / "notes.md")
        wait_for(lambda: shell("echo more >> ~/notes.md").returncode == 0)
        assert shell("touch ~/other").returncode == 1


@pytest.mark.parametrize("is_granted", [False, True])
def test_a_readable_file_stays_current_and_read_only_when_the_host_replaces_it(home, is_granted):
    spec, secret = write(home / "spec.md", "0"), write(home / ".ssh/id", "made-up")
    with live_shell({} if is_granted else {"filesystem.allow_read": ["~/spec.md"]}) as shell:
        assert not is_granted or enclave("allow", "--read", spec).returncode == 0
        for version in "12":
            write(home / "saved", version).rename(spec)
            wait_for(lambda: shell("cat ~/spec.md").stdout.strip() == spec.read_text())
            assert shell("echo more >> ~/spec.md").returncode
        spec.unlink()
        spec.symlink_to(secret)
        wait_for(lambda: not shell("cat ~/spec.md 2>/dev/null").stdout.strip())


@pytest.mark.usefixtures("readable_home")
def test_what_a_secret_folder_links_to_is_hidden_too(home):
    (home / ".aws").mkdir()
    for name, mode in (("credentials", 0o644), ("helper", 0o755)):
        (home / ".aws" / name).symlink_to(write(home / "dotfiles" / name, "made-up", mode))
    script = "cat ~/dotfiles/credentials"
    assert sandboxed(script).returncode and sandboxed("cat ~/dotfiles/helper").returncode == 0
    for named in ("~/.aws", "~/.aws/credentials", "~/dotfiles/credentials"):
        assert sandboxed(script, {"filesystem.allow_read": [named]}).stdout == "made-up"
