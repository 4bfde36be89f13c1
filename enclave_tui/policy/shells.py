"""Gives a shell a prompt that shows it is sandboxed, and keeps its history private.

zsh gets start-up files of ours, which run the user's own first.
Apple's /etc/zshrc and many a ~/.zshrc reset HISTFILE to a file that a sandbox can't write.
"""

import os

from enclave_tui.base import locations
from enclave_tui.policy.installation import launcher_folder
from enclave_tui.policy.needs import Needs
from enclave_tui.settings.settings import Settings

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
# Themes set the prompt anew before each line, so the mark is added as often.
_ZSH_PROMPT = """\
if [[ ! -r $_enclave_users_zdotdir/.zshrc ]]; then PROMPT='%B%F{blue}%~%f%b %(?..%F{red})%#%f '; fi
_enclave_mark() { [[ $PROMPT == *'[sandbox]'* ]] || PROMPT="%F{yellow}[sandbox]%f $PROMPT" }
precmd_functions+=(_enclave_mark)
"""
# The system's prompt is replaced, that of the user's files is marked, and any other is left alone.
_BASH_MARK = r"\[\e[33m\][sandbox]\[\e[0m\] "
_BASH_PROMPT = (
    "if [[ $PS1 == *'[sandbox]'* ]]; then :; "
    f"elif [[ -r ~/.bashrc ]]; then PS1='{_BASH_MARK}'$PS1; "
    rf"elif [[ $PS1 == *\\[hsu]* ]]; then PS1='{_BASH_MARK}\[\e[1;34m\]\w\[\e[0m\] \$ '; fi"
)
# fish reads this before the user's files, so it waits for their prompt.
_FISH_PROMPT = """\
function _enclave_mark --on-event fish_prompt
    functions --erase _enclave_mark
    functions --copy fish_prompt _enclave_prompt
    function fish_prompt
        set --local lines (_enclave_prompt)
        printf '%s[sandbox]%s ' (set_color yellow) (set_color normal)
        string join \\n -- $lines
    end
end
"""
_ZSH_FILES = {
    name: text.replace("@NAME@", name)
    for name, text in {
        ".zshenv": _NOTE_HISTORY + _RUN_THE_USERS + _RESTORE_HISTORY,
        ".zprofile": _RUN_THE_USERS,
        ".zshrc": _RUN_THE_USERS + _RESTORE_HISTORY + _ZSH_PROMPT,
        ".zlogin": _RUN_THE_USERS + _RESTORE_HISTORY,
        ".zlogout": _RUN_THE_USERS,
    }.items()
}


def zsh_folder() -> str:
    """Returns a sandbox's ZDOTDIR. Its files are written once, so their text is in its name."""
    return f"{launcher_folder()}/zsh-{locations.digest(''.join(_ZSH_FILES.values()))}"


def shell_needs(settings: Settings) -> Needs:
    needs, folder = Needs("the shell's start-up files"), zsh_folder()
    needs.variables["ZDOTDIR"] = folder
    if "PS1" not in settings["env.set"]:
        needs.variables |= {"PS1": "[sandbox] $PWD $ ", "PROMPT_COMMAND": _BASH_PROMPT}
    needs.first_files = {f"{folder}/{name}": text for name, text in _ZSH_FILES.items()}
    if os.environ.get("SHELL", "").endswith("/fish"):
        data = f"{launcher_folder()}/fish-{locations.digest(_FISH_PROMPT)}"
        others = os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
        needs.variables["XDG_DATA_DIRS"] = f"{others}:{data}"
        needs.first_files[f"{data}/fish/vendor_conf.d/enclave.fish"] = _FISH_PROMPT
    return needs
