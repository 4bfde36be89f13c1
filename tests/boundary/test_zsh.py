"""zsh runs the user's start-up files, and keeps its history in the project's cache."""

import shutil
from pathlib import Path

import pytest
from support import ENCLAVE, Terminal, flags, sandboxed, write

from enclave_tui.base import locations

pytestmark = pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
# As in Apple's /etc/zshrc.
RESETS_HISTORY = "HISTFILE=${ZDOTDIR:-$HOME}/.zsh_history\nHISTSIZE=2000\nSAVEHIST=1000\n"


def session(line, zsh="zsh -l"):
    chosen = flags({"filesystem.home": "readable"})
    with Terminal(ENCLAVE, "run", *chosen, "--", "sh", "-c", f"{zsh}; echo end-$?") as terminal:
        terminal.type(f"{line}\nexit 0\n")
        return terminal.expect("(?s).*end-0")[0]


def test_history_is_saved_although_a_start_up_file_moves_it(home, workspace):
    write(home / ".zshrc", RESETS_HISTORY)
    assert "locking failed" in session("echo lost", "env -u ZDOTDIR zsh -l")
    assert "locking failed" not in session("echo kept")
    assert "echo kept" in Path(locations.project_cache(str(workspace)), "shell_history").read_text()


def test_the_users_files_run_in_order_from_the_folder_that_they_choose(home):
    write(home / ".zshenv", "ZDOTDIR=~/.config/zsh; order=env\n")
    for name in ("profile", "login"):
        write(home / f".config/zsh/.z{name}", f"order+=,{name}\n")
    write(home / ".config/zsh/.zshrc", "order+=,rc:${ZDOTDIR:t}\n")
    assert "env,profile,rc:zsh,login" in session("echo $order")


def test_the_runs_path_stays_in_front_although_the_systems_profile_reorders_it():
    # This is what path_helper does on macOS, between these two files.
    script = "old=$PATH; PATH=/usr/bin:$PATH; source $ZDOTDIR/.zprofile; [[ $PATH == $old:* ]]"
    assert sandboxed(f"zsh -c '{script}'").returncode == 0
