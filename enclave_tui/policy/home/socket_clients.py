"""Works out what the client of a listed socket needs: its variable, and its public files."""

import os
from collections.abc import Sequence

from enclave_tui.base.folder_search import listing
from enclave_tui.base.paths import is_within, real_path
from enclave_tui.policy.needs import Needs, expand

# Each holds a socket's path, perhaps after a scheme and before options.
_ADDRESSES = (
    *("SSH_AUTH_SOCK", "DOCKER_HOST", "CONTAINER_HOST", "BUILDKIT_HOST", "PULSE_SERVER", "TMUX"),
    *("DBUS_SESSION_BUS_ADDRESS", "PGHOST", "MYSQL_UNIX_PORT", "NIX_DAEMON_SOCKET_PATH"),
)
# Clients look for these in the host's $XDG_RUNTIME_DIR, which a sandbox doesn't share.
_IN_RUNTIME_FOLDER = {
    "PULSE_SERVER": ("unix:", "pulse/native"),
    "PIPEWIRE_REMOTE": ("", "pipewire-0"),
    "DBUS_SESSION_BUS_ADDRESS": ("unix:path=", "bus"),
    "CONTAINER_HOST": ("unix://", "podman/podman.sock"),
}
_GPG_FILES = ("pubring.kbx", "pubring.gpg", "trustdb.gpg")


def client_needs(sockets: Sequence[str]) -> Needs:
    """Returns what the clients of these sockets need.

    Their paths are real. What is `shown` may lie among secrets, and is never a link.
    """
    needs = Needs("network.unix_sockets")
    if not sockets:
        return needs

    def is_listed(path: str) -> bool:
        return os.path.isabs(path) and any(is_within(real_path(path), each) for each in sockets)

    runtime, host = os.environ.get("XDG_RUNTIME_DIR", ""), os.environ.get
    usual = {**_IN_RUNTIME_FOLDER, "WAYLAND_DISPLAY": ("", host("WAYLAND_DISPLAY", "wayland-0"))}
    for name, (scheme, place) in usual.items():
        if is_listed(path := os.path.join(runtime, place)) and os.path.exists(path):
            needs.variables[name] = scheme + real_path(path)
    for name in _ADDRESSES:
        path = "/" + host(name, "").partition("/")[2].lstrip("/").partition(",")[0]
        if name in os.environ and is_listed(path):
            # A link on the way may be out of sight.
            needs.variables[name] = os.environ[name].replace(path, real_path(path), 1)
    files = []
    if "SSH_AUTH_SOCK" in needs.variables:
        ssh = expand("~/.ssh")[0]
        public = [name for name in listing(ssh)[0] if name.endswith(".pub")]
        files += [f"{ssh}/{name}" for name in (*public, "known_hosts", "allowed_signers")]
    gnupg = [*expand("$GNUPGHOME"), *expand("~/.gnupg")][0]
    if any(is_listed(f"{each}/S.gpg-agent") for each in (gnupg, f"{runtime}/gnupg")):
        needs.passed.append("GNUPGHOME")
        files += [f"{gnupg}/{name}" for name in _GPG_FILES]
    display = host("DISPLAY", "")
    if display.startswith(":") and is_listed(f"/tmp/.X11-unix/X{display[1:].partition('.')[0]}"):
        needs.passed += ["DISPLAY", "XAUTHORITY"]
        files += [*expand("$XAUTHORITY"), *expand("~/.Xauthority")][:1]
    needs.shown = [path for path in files if os.path.isfile(path) and not os.path.islink(path)]
    return needs
