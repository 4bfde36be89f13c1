"""The system's places that a sandbox may write: temporary space, and the GPU's devices."""

import os

from enclave_tui.base.folder_search import listing
from enclave_tui.base.paths import is_within
from enclave_tui.base.system import SYSTEM
from enclave_tui.policy.needs import Needs
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import OUTSIDE, SYSTEM_READABLE, Rule

TEMPORARY = "temporary space"
_MAC_VAR_TMP = "/private/var/tmp"
MAC_SCRATCH = ("/private/tmp", _MAC_VAR_TMP)
# /dev/dri/card* is left out: it controls the screen, and can read what is on it.
_DEVICES = {"": ("nvidia", "kfd", "dxg"), "/dri": ("renderD",), "/accel": ("accel",)}


def private_scratch(policy: Policy) -> list[Rule]:
    """Returns the read rules that give a Linux sandbox empty folders of its own."""
    private = {os.path.realpath(path) for path in ("/tmp", "/run", "/dev")}
    kept = []
    # A custom profile says for itself what may be written in /var/tmp.
    if os.path.isdir("/var/tmp") and not policy.settings.custom_profile:
        var_tmp = os.path.realpath("/var/tmp")
        kept = [] if var_tmp in private else _lived_in(var_tmp, policy)
        private.add(var_tmp)
    rules = [Rule(False, path, TEMPORARY, private=True) for path in sorted(private)]
    return rules + [Rule(True, path, SYSTEM_READABLE) for path in kept]


def is_writable_scratch(path: str) -> bool:
    """Tells whether a private folder is one that takes files."""
    return path in (os.path.realpath("/tmp"), os.path.realpath("/var/tmp"))


def shared_scratch(policy: Policy) -> list[Rule]:
    """Returns the write rules for a Mac, which can't give a sandbox folders of its own."""
    folders = ["/private/tmp"] if _lived_in(_MAC_VAR_TMP, policy) else list(MAC_SCRATCH)
    if SYSTEM == "darwin":
        # _CS_DARWIN_USER_TEMP_DIR: Apple's tools write there whatever $TMPDIR says.
        folders.append(os.path.realpath(os.confstr(65537) or "/tmp"))
    rules = [Rule(True, path, TEMPORARY) for path in folders]
    return [*rules, Rule(False, policy.home, OUTSIDE)]


def _lived_in(scratch: str, policy: Policy) -> list[str]:
    """Returns the folder's entries that hold the home or the workspace, so aren't temporary."""
    inside = (path for path in (policy.home, policy.workspace) if is_within(path, scratch))
    names = {path[len(scratch) + 1 :].partition("/")[0] for path in inside}
    return [f"{scratch}/{name}" for name in sorted(names) if name]


def gpu_needs(devices: str = "/dev") -> Needs:
    needs = Needs("sandbox.gpu")
    for below, starts in _DEVICES.items():
        names = listing(devices + below)[0] if os.path.isdir(devices + below) else []
        paths = (f"{devices}{below}/{name}" for name in sorted(names) if name.startswith(starts))
        needs.writable |= dict.fromkeys(paths, "")
    return needs
