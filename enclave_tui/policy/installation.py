"""Locates our own code and stores, which a sandbox must be able to use but never change."""

import os
import sys

import enclave_tui
from enclave_tui.base import data, locations
from enclave_tui.base.paths import is_within
from enclave_tui.policy.needs import Needs
from enclave_tui.settings.judge_policy import user_policy_path
from enclave_tui.settings.scopes import WORKSPACE_FILES
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.trust import JUDGE_PROMPT

PACKAGE_FOLDER = os.path.dirname(enclave_tui.__file__)


def launcher_folder() -> str:
    """Returns this installation's folder for the `enclave` that a run finds on its PATH."""
    installation = locations.digest(f"{sys.executable}:{PACKAGE_FOLDER}:{enclave_tui.__version__}")
    return os.path.join(locations.state_folder(), "bin", installation)


def browser_folder() -> str:
    """Returns the folder of our `xdg-open`. It is separate, so a host run keeps the real one."""
    return f"{launcher_folder()}/browser"


def pnpm_folder() -> str:
    """Returns the folder of our `pnpm`. It isn't among the launchers, which review lets pass."""
    return f"{launcher_folder()}-pnpm"


def libraries() -> list[str]:
    """Returns the folders of installed packages."""
    return [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]


def code(workspace: str) -> Needs:
    needs = Needs("enclave's own code")
    widgets = os.path.join(PACKAGE_FOLDER, "widgets")
    needs.shown += [PACKAGE_FOLDER, data.FOLDER, widgets, sys.executable, *libraries()]
    for prefix in dict.fromkeys((sys.prefix, sys.base_prefix)):
        shared = (workspace, f"{locations.home()}/.local", "/usr/local")
        if any(is_within(folder, os.path.realpath(prefix)) for folder in shared):
            needs.shown += [f"{prefix}/{part}" for part in ("bin", "lib", "pyvenv.cfg")]
        else:
            needs.shown.append(prefix)
    needs.protected = dict.fromkeys(needs.shown, "")
    needs.shown.append(launcher_folder())
    return needs


def stores(settings: Settings) -> Needs:
    needs = Needs("enclave's settings and stores")
    config, state = locations.config_folder(), locations.state_folder()
    needs.secret += [f"{config}/projects", f"{state}/projects"]
    needs.protected = {config: "folder", state: "folder"}
    # Each may be a link into a folder of dotfiles, which may be the workspace.
    presets = locations.user_presets_folder()
    files = [f"{presets}/{name}.toml" for name in data.names_in(presets)]
    files += [f"{config}/config.toml", presets, *(layer.path for layer in settings.layers)]
    files += [f"{settings.workspace}/{name}" for name in (*WORKSPACE_FILES.values(), JUDGE_PROMPT)]
    files += [settings["sandbox_profile_file"], user_policy_path()]
    needs.protected |= dict.fromkeys(filter(None, files), "report")
    return needs
