"""What a back end would be given, on any system."""

from collections.abc import Sequence

from enclave_tui.policy.build import build_policy
from enclave_tui.sandbox.linux import bubblewrap
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.settings.settings import Settings

ON_HOST = "# sandbox.enabled = false: the command runs on the host\n"


def preview(settings: Settings, command: Sequence[str], backend: str) -> str:
    if backend == "seatbelt":
        return seatbelt.profile(build_policy(settings, command, system="darwin"))
    policy = build_policy(settings, command, system="linux")
    if not policy.sandboxed:
        return ON_HOST
    return bubblewrap.preview(policy)
