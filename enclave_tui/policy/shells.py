"""Gives zsh start-up files of ours, which run the user's own and then keep its history private.

Apple's /etc/zshrc and many a ~/.zshrc reset HISTFILE to a file that a sandbox can't write.
"""

from enclave_tui.base import locations
from enclave_tui.policy.installation import launcher_folder
from enclave_tui.policy.needs import Needs

# The user's file sees the user's ZDOTDIR, and may move it. zsh must then find our next file.
_RUN_THE_USERS = """\
_enclave_zdotdir=$ZDOTDIR
ZDOTDIR=${_enclave_users_zdotdir:-$HOME}
if [[ -r $ZDOTDIR/@NAME@ ]]; then source "$ZDOTDIR/@NAME@"; fi
_enclave_users_zdotdir=${ZDOTDIR:-$HOME}
export ZDOTDIR=$_enclave_zdotdir
"""
_NOTE_HISTORY = "_enclave_history=${HISTFILE-}\n"
# A user who unsets HISTFILE wants no history.
_RESTORE_HISTORY = "if [[ -n ${HISTFILE-} ]]; then HISTFILE=$_enclave_history; fi\n"
_ZSH_FILES = {
    name: text.replace("@NAME@", name)
    for name, text in {
        ".zshenv": _NOTE_HISTORY + _RUN_THE_USERS + _RESTORE_HISTORY,
        ".zprofile": _RUN_THE_USERS,
        ".zshrc": _RUN_THE_USERS + _RESTORE_HISTORY,
        ".zlogin": _RUN_THE_USERS + _RESTORE_HISTORY,
        ".zlogout": _RUN_THE_USERS,
    }.items()
}


def zsh_folder() -> str:
    """Returns a sandbox's ZDOTDIR. Its files are written once, so their text is in its name."""
    return f"{launcher_folder()}/zsh-{locations.digest(''.join(_ZSH_FILES.values()))}"


def shell_needs() -> Needs:
    needs, folder = Needs("the shell's start-up files"), zsh_folder()
    needs.variables["ZDOTDIR"] = folder
    needs.first_files = {f"{folder}/{name}": text for name, text in _ZSH_FILES.items()}
    return needs
