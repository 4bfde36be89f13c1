"""The quarantine goes on searching wherever a change would raise no event."""

import os
import subprocess
import time

import pytest
from base.test_spellings import drive  # noqa: F401
from idle_support import fall_asleep, resting, wake_ups
from pane_support import children_of
from support import enclave, linux_only, live_shell, repository, wait_for, write

pytestmark = linux_only
# The checkpoints' watches would wake it too.
ALONE = {"checkpoints.enabled": False}
# By then it would have gone to sleep.
QUIET_SECONDS = 2.5


@pytest.mark.skipif(os.geteuid() == 0, reason="root can list any folder")
def test_a_hook_is_found_below_a_folder_that_can_be_entered_but_not_listed(workspace):
    repository(workspace)
    with live_shell(ALONE) as shell:
        shell("mkdir -m 300 .git/objects/x; mkdir a; echo 'gitdir: ../.git/objects/x/y' > a/.git")
        time.sleep(QUIET_SECONDS)
        hook = ".git/objects/x/y/hooks/pre-commit"
        assert shell(f"mkdir -p $(dirname {hook}) && echo planted > {hook}").returncode == 0
        wait_for(lambda: not os.path.exists(hook), "the hook to be set aside")


def test_it_never_sleeps_on_a_file_system_that_others_can_change(drive):  # noqa: F811
    write(drive / "shop/lib/file")
    with live_shell(ALONE, cwd=drive / "shop") as shell:
        time.sleep(QUIET_SECONDS)
        before = wake_ups(helpers := resting(children_of(shell.process.pid)))
        wait_for(lambda: wake_ups(helpers) != before, "another search")


def test_a_file_is_found_on_a_drive_that_was_mounted_meanwhile(workspace):
    (place := workspace / "data").mkdir()
    with live_shell(ALONE) as shell:
        fall_asleep(children_of(shell.process.pid), 0.7)
        if subprocess.run(["mount", "-t", "tmpfs", "drive", place]).returncode:
            pytest.skip("can't mount")
        try:
            planted = write(place / ".crushrc", "planted")
            wait_for(lambda: not planted.exists(), "it to be set aside")
        finally:
            subprocess.run(["umount", "-l", place], check=True)


def test_a_setting_can_be_put_back_while_it_sleeps(workspace):
    config = repository(workspace) / ".git/config"
    with live_shell() as shell:
        assert shell("git config alias.hello '!echo hello'").returncode == 0
        wait_for(lambda: enclave("quarantine").stdout)
        fall_asleep(children_of(shell.process.pid), 0.7)
        assert "hello" not in config.read_text()
        restored = enclave("quarantine", "--restore", ".git/config", "--yes")
        assert restored.returncode == 0, restored.stderr
        assert "hello" in config.read_text()
