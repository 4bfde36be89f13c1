"""Puts a `pnpm` of ours on a sandbox's PATH, so that one node_modules serves it and the host."""

import os

from enclave_tui.base import locations
from enclave_tui.base.errors import SettingsError
from enclave_tui.base.files import read_bytes
from enclave_tui.base.paths import is_within, programs_named, real_path
from enclave_tui.policy.installation import pnpm_folder
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.settings.settings import Settings


def pnpm_needs(settings: Settings, system: str) -> Needs:
    needs = Needs("pnpm's store")
    search_path = settings["env.set"].get("PATH") or os.environ.get("PATH", "")
    found = (each for each in programs_named("pnpm", search_path) if pnpm_folder() not in each)
    program = next(found, "")
    # Review must still see a pnpm from the workspace for what it is.
    if program and not any(is_within(p, settings.workspace) for p in (program, real_path(program))):
        needs.shown.append(pnpm_folder())
        needs.variables = {"ENCLAVE_PNPM": program, "ENCLAVE_PNPM_HOST_STORE": _host_store(system)}
    return needs


def _host_store(system: str) -> str:
    """Returns the store that pnpm uses on the host, without the version that it adds."""
    is_usual_mac = system == "darwin" and not os.environ.get("XDG_DATA_HOME")
    usual = "~/Library/pnpm/store" if is_usual_mac else "$XDG_DATA_HOME/pnpm/store"
    chosen = [*expand("$pnpm_config_store_dir"), *expand("$npm_config_store_dir")]
    for file in ("~/.npmrc", "$XDG_CONFIG_HOME/pnpm/rc", "~/Library/Preferences/pnpm/rc"):
        try:
            text = (read_bytes(expand(file)[0]) or b"").decode("utf-8-sig", "replace")
        except SettingsError:
            continue
        pairs = (line.partition("=") for line in text.splitlines())
        chosen += [
            value.strip().strip('"') for key, _, value in pairs if key.strip() == "store-dir"
        ]
    store = [*chosen, *expand("$PNPM_HOME/store"), *expand(usual)][0]
    return locations.home() + store[1:] if store.startswith("~/") else store
