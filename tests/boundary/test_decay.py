"""The boundary holds for as long as a run lasts, or the run ends and says why."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import (
    flags,
    linux_only,
    live_shell,
    on_host,
    processes_with,
    repository,
    sandboxed,
    wait_for,
    write,
)

DENY_READ, ALLOW_WRITE = "filesystem.deny_read", "filesystem.allow_write"
AS_OURSELVES = f"unshare --map-user={os.getuid()} --map-group={os.getgid()}"


def last_words(shell):
    assert shell.process.wait(timeout=20) == 125
    return shell.process.stderr.read()


def fake_repository(tree):
    write(tree / ".git/HEAD", "ref: refs/heads/main\n")
    return write(tree / ".git/config")


def in_own_namespace(script):
    """Runs a script where it can lower limits and mount drives without touching the machine."""
    argv = ["unshare", "-Urm", "sh", "-c", script]
    return subprocess.run(argv, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("home_is", ["readable", "hidden"])
@pytest.mark.parametrize("levels", [0, 1])
def test_moving_the_workspace_or_a_folder_above_it_ends_the_run(workspace, home_is, levels):
    moved = [workspace, workspace.parent][levels]
    with live_shell({"filesystem.home": home_is}) as shell:
        write(workspace.parent / "other/a").parent.rename(workspace.parent / "another")
        assert shell("touch x").returncode == 0
        moved.rename(moved.with_name("moved"))
        assert "The workspace ~/src/shop was moved or removed" in last_words(shell)


def test_moving_a_writable_folder_ends_the_run_only_if_it_holds_something_guarded(home):
    fake_repository(home / "library"), write(home / "out/a")
    with live_shell({ALLOW_WRITE: ["~/library", "~/out"]}) as shell:
        shutil.rmtree(home / "out")
        assert shell("sleep 0.2; touch ~/library/x").returncode == 0
        (home / "library").rename(home / "moved")
        assert "The writable folder ~/library was moved" in last_words(shell)


@linux_only
def test_a_suspended_run_does_not_keep_its_command_going(workspace):
    with live_shell() as shell:
        shell.process.send_signal(signal.SIGSTOP)
        shell.send(f"sh -c 'sleep 60; : {(marker := os.urandom(8).hex())}'")
        wait_for(lambda: processes_with(marker), "the command")
        workspace.rename(workspace.with_name("moved"))
        wait_for(lambda: not processes_with(marker), "the command's end")
        shell.process.send_signal(signal.SIGCONT)
        assert "was moved or removed" in last_words(shell)


@linux_only
def test_cleaning_the_runs_folder_ends_the_run():
    with live_shell() as shell:
        folder = Path(shell("printf %s $TMPDIR").stdout).parent
        (folder / "profile").unlink(missing_ok=True)
        assert shell("sleep 0.1").returncode == 0
        (folder / "mask").unlink()
        assert "was emptied or removed" in last_words(shell)


@linux_only
def test_guards_follow_a_folder_that_the_host_renames(workspace):
    write(workspace / "old/.env", "made-up")
    with live_shell({DENY_READ: ["old/.env"]}) as shell:
        (workspace / "old").rename(workspace / "new")
        write(workspace / "new/open", "open")
        write(workspace / "saved", "made-up").rename(workspace / "new/.env")
        wait_for(lambda: shell("cat new/.env").returncode, "the mask")
        assert shell("cat new/open").stdout == "open"


@linux_only
@pytest.mark.parametrize(("limit", "few"), [("watches", 150), ("instances", 0)])
def test_a_run_ends_when_inotify_runs_out(workspace, limit, few):
    for number in range(300):
        (workspace / str(number)).mkdir()
    run = f"{AS_OURSELVES} enclave run '{flags({DENY_READ: ['**/.env']})[0]}' -- sleep"
    lower = f"echo {{}} > /proc/sys/user/max_inotify_{limit} && "
    assert in_own_namespace(f"{lower.format(1000)} {run} 0.3").returncode == 0
    result = in_own_namespace(f"{lower.format(few)} {run} 20")
    assert result.returncode == 125 and f"fs.inotify.max_user_{limit}" in result.stderr


@linux_only
def test_a_drive_that_the_host_mounts_during_a_run_is_read_only(scratch):
    (drive := scratch / "drive").mkdir()
    inside = f"touch up; until [ -e {drive}/there ]; do sleep 0.02; done; "
    inside += f"while touch {drive}/x; do sleep 0.02; done; echo refused"
    result = in_own_namespace(
        f"mount --make-rshared /; timeout 20 {AS_OURSELVES} enclave run -- sh -c '{inside}' & "
        "timeout 20 sh -c 'until [ -e up ]; do sleep 0.02; done'; "
        f"mount -t tmpfs none {drive} && touch {drive}/there; wait; touch {drive}/y && echo host"
    )
    assert result.stdout == "refused\nhost\n", result.stderr


def test_every_nested_repository_is_guarded(workspace):
    trees = [workspace / f"group{n % 7}/a/.b/c/d/repo{n}" for n in range(300)]
    for tree in trees:
        fake_repository(tree)
    script = "for f in */a/.b/c/d/*/.git/config; do echo x >> $f; done"
    count = "cat */a/.b/c/d/*/.git/config | wc -l"
    assert sandboxed(script).returncode != 125 and int(on_host(count).stdout) == 0
    assert int(on_host(f"{script}; {count}").stdout) == 300


def test_every_linked_secret_is_hidden(home):
    (folder := home / ".ssh/a/b/c/d").mkdir(parents=True)
    for number in range(400):
        (folder / str(number)).symlink_to(write(home / f"dotfiles/{number}", "made-up\n"))
    write(home / "dotfiles/vimrc", "open\n")
    script = "cat ~/dotfiles/*"
    assert on_host(script).stdout.count("made-up") == 400
    assert sandboxed(script, {"filesystem.allow_read": ["~/dotfiles"]}).stdout == "open\n"


@pytest.mark.parametrize("settings", [{}, {DENY_READ: ["**/.env"]}, {DENY_READ: ["*/*/.env"]}])
def test_closing_a_folder_does_not_hide_it_from_the_next_launch(workspace, settings):
    config = fake_repository(workspace / "a/b")
    write(workspace / "a/b/.env", "made-up")
    (workspace / "a").chmod(0)
    result = sandboxed("chmod 755 a; cat a/b/.env; echo x >> a/b/.git/config", settings)
    (workspace / "a").chmod(0o755)
    assert result.returncode != 125 and config.read_text() == ""
    assert not settings or "made-up" not in result.stdout


@pytest.mark.parametrize("home_is", ["readable", "hidden"])
def test_hundreds_of_folders_keep_their_access(home, workspace, home_is):
    repository(workspace)
    for number in range(250):
        write(home / f"open/{number}/a"), write(home / f"shown/{number}/a", "made-up")
    fake_repository(home / "open/7")
    settings = {
        "filesystem.home": home_is,
        "filesystem.allow_read": ["~/shown"],
        ALLOW_WRITE: [*(f"~/open/{number}" for number in range(250)), "~/open/notes.md"],
        DENY_READ: [f"~/shown/{number}" for number in range(1, 250)],
    }
    script = "touch ~/open/*/a ~/open/notes.md 2>&1 | wc -l; cat ~/shown/*/a; "
    script += "touch ~/open/x && echo x; echo '#x' | tee -a ~/open/7/.git/config .git/config >&2"
    assert sandboxed(script, settings).stdout.split() == ["0", "made-up"]
    assert on_host("grep '#x' ~/open/7/.git/config .git/config").returncode == 1


def test_a_hard_link_in_the_workspace_has_the_denials_of_its_file(home, workspace):
    repository(workspace)
    write(home / ".ssh/id", "made-up"), write(home / "notes", "open")
    write(workspace / ".git/hooks/pre-commit", "old")
    links = "mkdir a; ln ~/.ssh/id a/key; ln ~/notes a/notes; ln .git/hooks/pre-commit a/hook"
    assert on_host(f"{links}; cat a/key a/notes; true >> a/hook").stdout == "made-upopen"
    assert sandboxed("cat a/key a/notes; echo new > a/hook; cat a/hook").stdout == "openold"
