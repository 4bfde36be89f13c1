"""Gives a shell a prompt that shows it is sandboxed, and keeps its history private.

zsh gets start-up files of ours, which run the user's own first.
Apple's /etc/zshrc and many a ~/.zshrc reset HISTFILE to a file that a sandbox can't write.
"""

import os
from collections.abc import Sequence

from enclave_tui.base import data, locations
from enclave_tui.policy.installation import launcher_folder
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.settings.settings import Settings

# The user's file sees the user's ZDOTDIR, and may move it. zsh must then find our next file.
_RUN_THE_USERS = """\
_enclave_zdotdir=$ZDOTDIR
ZDOTDIR=${_enclave_users_zdotdir:-$HOME}
if [[ -z ${_enclave_hidden-} && -r $ZDOTDIR/@NAME@ ]]; then source "$ZDOTDIR/@NAME@"; fi
_enclave_users_zdotdir=${ZDOTDIR:-$HOME}
export ZDOTDIR=$_enclave_zdotdir
"""
_NOTE_HISTORY = "_enclave_history=${HISTFILE-}\n"
# A user who unsets HISTFILE wants no history.
_RESTORE_HISTORY = "if [[ -n ${HISTFILE-} ]]; then HISTFILE=$_enclave_history; fi\n"
# macOS's /etc/zprofile moves the system's folders ahead of ours, and so its git too.
_NOTE_PATH = "_enclave_path=$PATH\n"
_RESTORE_PATH = '[[ $PATH == "${_enclave_path:-$PATH}" ]] || PATH=$_enclave_path:$PATH\n'
# Themes set the prompt anew before each line, so the mark is added as often.
_ZSH_PROMPT = """\
if [[ -n ${_enclave_hidden-} || ! -r $_enclave_users_zdotdir/.zshrc ]]; then
  PROMPT='%B%F{blue}%~%f%b %(?..%F{red})%#%f '
fi
_enclave_mark() { [[ $PROMPT == *'[sandbox]'* ]] || PROMPT="%F{yellow}[sandbox]%f $PROMPT" }
precmd_functions+=(_enclave_mark)
"""
# The system's prompt is replaced, that of the user's files is marked, and any other is left alone.
_BASH_MARK = r"\[\e[33m\][sandbox]\[\e[0m\] "
_BASH_PROMPT = (
    "if [[ $PS1 == *'[sandbox]'* ]]; then :; "
    f"elif [[ -z ${{_enclave_hidden-}} && -r ~/.bashrc ]]; then PS1='{_BASH_MARK}'$PS1; "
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
# fish has chosen its own folders by now, so the programs that it starts get the usual ones back.
_FISH_FOLDERS = """\
for name in XDG_CONFIG_HOME XDG_DATA_HOME
    set --local usual _enclave_$name
    set --query $usual; or continue
    if test -n "$$usual"; set --global --export $name $$usual; else; set --erase $name; end
    set --erase $usual
end
if set --query _enclave_fish_files
    set --local folder $_enclave_fish_files
    set --erase _enclave_fish_files
    set --prepend fish_function_path $folder/functions
    for file in $folder/conf.d/*.fish $folder/config.fish
        if test -r $file; source $file; end
    end
end
"""
_FISH_FILE = _FISH_PROMPT + _FISH_FOLDERS
_ZSH_FILES = {
    name: text.replace("@NAME@", name)
    for name, text in {
        ".zshenv": _NOTE_HISTORY + _RUN_THE_USERS + _RESTORE_HISTORY + _NOTE_PATH,
        ".zprofile": _RESTORE_PATH + _RUN_THE_USERS,
        ".zshrc": _RUN_THE_USERS + _RESTORE_HISTORY + _ZSH_PROMPT,
        ".zlogin": _RUN_THE_USERS + _RESTORE_HISTORY,
        ".zlogout": _RUN_THE_USERS,
    }.items()
}


def zsh_folder() -> str:
    """Returns a sandbox's ZDOTDIR. Its files are written once, so their text is in its name."""
    return f"{launcher_folder()}/zsh-{locations.digest(''.join(_ZSH_FILES.values()))}"


def shell_needs(settings: Settings, command: Sequence[str]) -> Needs:
    needs, folder = Needs("the shell's start-up files"), zsh_folder()
    needs.variables["ZDOTDIR"] = folder
    if "PS1" not in settings["env.set"]:
        needs.variables |= {"PS1": "[sandbox] $PWD $ ", "PROMPT_COMMAND": _BASH_PROMPT}
    needs.first_files = {f"{folder}/{name}": text for name, text in _ZSH_FILES.items()}
    if any(
        os.path.basename(each) == "fish" for each in (os.environ.get("SHELL", ""), *command[:1])
    ):
        vendor = f"{launcher_folder()}/fish-{locations.digest(_FISH_FILE)}"
        others = os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
        needs.variables["XDG_DATA_DIRS"] = f"{others}:{vendor}"
        needs.first_files[f"{vendor}/fish/vendor_conf.d/enclave.fish"] = _FISH_FILE
        # Without this folder, fish starts to read every manual page.
        needs.writable[f"{_fish_home(settings.workspace)}/fish/generated_completions"] = "folder"
    return needs


def _fish_home(workspace: str) -> str:
    return f"{locations.project_cache(workspace)}/fish-home"


def quiet_start(policy: Policy, command: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Returns a command line and variables with which a shell leaves its closed files alone."""
    shell, is_plain = os.path.basename(command[0]), set(command[1:]) <= {"-i", "-l"}
    entries = data.load("builtin/home")["start_up"].get(shell) if is_plain else None
    if not (entries and policy.sandboxed):
        return list(command), {}
    files = [os.path.realpath(path) for entry in entries for path in expand(entry)]
    are_hidden = all(policy.access(path) is Access.HIDDEN for path in files)
    if shell == "fish":
        return list(command), _fish_variables(policy, loads_files=not are_hidden)
    # On Linux a hidden file looks missing, which every shell passes by in silence.
    if not are_hidden or policy.system != "darwin":
        return list(command), {}
    options = ["--norc"] if shell == "bash" else []
    return [command[0], *options, *command[1:]], {"_enclave_hidden": "1"}


def _fish_variables(policy: Policy, *, loads_files: bool) -> dict[str, str]:
    """Moves the folders that fish can't do without into the project's cache."""
    config, history = (f"{locations.xdg(n)}/fish" for n in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"))
    moved: list[str] = []
    variables: dict[str, str] = {}
    if policy.access(os.path.realpath(history)) is not Access.WRITE:
        moved.append("XDG_DATA_HOME")
    if policy.access(os.path.realpath(config)) is Access.HIDDEN or not os.path.isdir(config):
        moved.append("XDG_CONFIG_HOME")
        variables |= {"_enclave_fish_files": config} if loads_files else {}
    for name in moved:
        variables[name] = _fish_home(policy.workspace)
        variables[f"_enclave_{name}"] = policy.environment.get(name, "")
    return variables
