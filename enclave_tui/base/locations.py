"""Names the folders that hold enclave's settings, state, caches and sockets."""

import os
import stat
from _blake2 import blake2b  # hashlib would load OpenSSL on every launch
from functools import cache

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_store
from enclave_tui.base.paths import real_path

XDG_DEFAULTS = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}
# What the link that stands for a hidden file leads to.
HIDDEN_NAME = "hidden-by-enclave"
# A socket's path holds 104 bytes on macOS, and our names take up to 30 of them.
_MAX_SOCKET_FOLDER = 72


def home() -> str:
    return _real_home(os.environ.get("HOME"))


@cache
def _real_home(_variable: str | None) -> str:
    """Resolves the home folder once, since a launch asks for it hundreds of times."""
    return real_path(os.path.expanduser("~"))


def xdg(variable: str) -> str:
    value = os.environ.get(variable, "")
    if os.path.isabs(value):
        return os.path.normpath(value)
    return f"{home().rstrip('/')}/{XDG_DEFAULTS[variable]}"


def config_folder() -> str:
    return os.path.join(xdg("XDG_CONFIG_HOME"), "enclave")


def user_presets_folder() -> str:
    return os.path.join(config_folder(), "presets")


def user_agents_folder() -> str:
    return os.path.join(config_folder(), "agents")


def state_folder() -> str:
    return os.path.join(xdg("XDG_STATE_HOME"), "enclave")


def cache_folder() -> str:
    return os.path.join(xdg("XDG_CACHE_HOME"), "enclave")


def digest(text: str) -> str:
    return blake2b(os.fsencode(text), digest_size=12).hexdigest()


def project_key(workspace: str) -> str:
    """Returns a unique name for the workspace's real path that people can still recognise."""
    name = "".join(c if c.isascii() and c.isalnum() else "-" for c in os.path.basename(workspace))
    return f"{name[:40]}-{digest(workspace)}"


def project_state(workspace: str) -> str:
    """Returns the folder for the workspace's trust record, grants and logs."""
    return os.path.join(state_folder(), "projects", project_key(workspace))


def worktrees_folder() -> str:
    return os.path.join(xdg("XDG_DATA_HOME"), "enclave", "worktrees")


def worktree_record(workspace: str) -> str:
    return os.path.join(project_state(workspace), "worktree.json")


def project_of(workspace: str) -> str:
    """Returns the folder whose settings, trust, grants and caches a workspace uses.

    That is the workspace itself, unless we made it as a worktree. No sandbox can write the record.
    """
    record = read_store(worktree_record(workspace))
    return (
        str(record.get("project", workspace)) if record and os.path.isdir(workspace) else workspace
    )


def private_settings(workspace: str) -> str:
    return os.path.join(config_folder(), "projects", f"{project_key(project_of(workspace))}.toml")


def note_workspace(workspace: str) -> None:
    """Records whose state this is, so that `enclave prune` can tell when the workspace is gone."""
    try:
        with open(f"{project_state(workspace)}/workspace", "xb") as file:
            file.write(os.fsencode(workspace))
    except OSError:
        pass  # It is there already, or else the state is only kept for longer.


def project_cache(workspace: str) -> str:
    return os.path.join(cache_folder(), project_key(project_of(workspace)))


@cache
def temporary_root() -> str:
    """Returns the parent of the runs' folders. $TMPDIR may be too long to hold a socket."""
    return first_own_name(os.path.join(os.path.realpath("/tmp"), f"enclave-{os.getuid()}"))


def first_own_name(name: str) -> str:
    """Returns the name, or a numbered one if another user has taken it."""
    path, number = name, 0
    while True:
        try:
            if os.lstat(path).st_uid == os.getuid():
                return path
        except OSError:
            return path
        number += 1
        path = f"{name}-{number}"


def run_folder(run_id: str) -> str:
    return os.path.join(temporary_root(), f"run-{run_id}")


def control_folder() -> str:
    """Returns the folder for the sockets through which runs and panels find each other."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    if not (os.path.isabs(runtime) and os.access(runtime, os.W_OK)):
        return os.path.join(temporary_root(), "control")
    folder = os.path.join(os.path.realpath(runtime), "enclave")
    if len(os.fsencode(folder)) > _MAX_SOCKET_FOLDER:
        return os.path.join(temporary_root(), f"control-{digest(folder)}")
    return folder


def make_private(folder: str) -> str:
    """Creates the folder, and refuses one that another user could have prepared."""
    if os.path.dirname(folder) == temporary_root():
        make_private(temporary_root())
    try:
        os.mkdir(folder, 0o700)
    except FileExistsError:
        status = os.lstat(folder)
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
            raise EnclaveError(f"{folder} is not a folder of your own. Remove it.") from None
        if status.st_mode & 0o077:
            os.chmod(folder, 0o700)
    return folder
