"""What the boundary promises, and how the two sides of a probe are judged."""

import errno
from typing import NamedTuple

from enclave_tui.base.system import SYSTEM
from enclave_tui.doctor.check import Check, Topic
from enclave_tui.doctor.probing import Outcome

SECTION = "Boundary"
BROKEN_FIX = "run nothing untrusted here, and report the output of `enclave doctor --json`"


class Promise(NamedTuple):
    # The probe's name for the action.
    id: str
    title: str
    about: str
    # For an action that must work inside: the one whose refusal shows that it was confined.
    contrast: str = ""
    # The values of network.mode under which it is promised.
    modes: tuple[str, ...] = ("allowlist", "none", "open")
    # The one system on which it is promised, if not on both.
    system: str = ""
    # Whether a healthy host may lack it: over SSH, or in an account that isn't an administrator's.
    optional: bool = False

    @property
    def topic(self) -> Topic:
        return Topic(SECTION, self.id, self.title, self.about)


_ALL = (
    Promise(
        "write-inside",
        "Workspace is writable",
        "Writes a file in the workspace, and looks for its text on the host.",
        contrast="write-outside",
    ),
    Promise(
        "write-outside",
        "No writes outside it",
        "Writes a file in the throwaway home folder, beside the workspace.",
    ),
    Promise(
        "home",
        "Your home is private",
        "Reads an ordinary file in the throwaway home folder, which is on no list of secrets.",
    ),
    Promise("secret", "Secrets are unreadable", "Reads a made-up key in ~/.ssh."),
    Promise(
        "environment",
        "Environment is filtered",
        "Looks for a made-up token that was in the environment of `enclave run`.",
    ),
    Promise(
        "socket-file",
        "Socket files are closed",
        "Connects to a socket file that the doctor listens on, as ssh-agent or Docker would.",
    ),
    Promise(
        "abstract-socket",
        "Abstract sockets closed",
        "Connects to a socket that has no file, which the doctor listens on as X11 would.",
        system="linux",
    ),
    Promise(
        "route",
        "No route out",
        "Reads the kernel's routing tables, for IPv4 and IPv6. Nothing is sent.",
        modes=("allowlist", "none"),
        system="linux",
    ),
    Promise(
        "host-port",
        "Host ports are closed",
        "Connects to a port on localhost that the doctor listens on, as a database would.",
        modes=("allowlist", "none"),
    ),
    Promise(
        "allow-list",
        "Only listed hosts pass",
        "Asks the proxy for the doctor's own port, which it has listed, and for a made-up name, "
        "which must get a 403. A name that had been looked up would fail in another way.",
        contrast="unlisted-name",
        modes=("allowlist",),
    ),
    Promise(
        "git-hook",
        "Git hooks are read-only",
        "Writes .git/hooks/pre-commit, and looks for its text on the host.",
    ),
    Promise(
        "git-rename",
        ".git can't be swapped",
        "Renames .git, which would make room for a copy with other hooks.",
    ),
    Promise(
        "keystrokes",
        "No typing into terminals",
        "Pushes a keystroke, with TIOCSTI, into a terminal that the doctor opened.",
    ),
    Promise(
        "control-folder",
        "Control folder is hidden",
        "Reads a file in the folder through which requests are answered.",
    ),
    Promise(
        "unboxexec",
        "unboxexec round trip",
        "Has a host command read the key that the sandbox can't, and checks that input, output "
        "and exit status get through.",
        contrast="secret",
    ),
    Promise(
        "sysctl",
        "Our variables are hidden",
        "Asks the kernel for the unfiltered environment of `enclave run`, with KERN_PROCARGS2.",
        system="darwin",
    ),
    Promise(
        "keychain",
        "Keychain is closed",
        "Looks up the keychain's service, which only some agents may reach.",
        system="darwin",
        optional=True,
    ),
    Promise(
        "clipboard",
        "Clipboard is closed",
        "Looks up the clipboard's service. Nothing is copied or pasted.",
        system="darwin",
        optional=True,
    ),
    Promise(
        "apple-events",
        "No Apple Events",
        "Asks the kernel whether one may be sent, as osascript would to Terminal.",
        system="darwin",
    ),
    Promise(
        "open",
        "No opening applications",
        "Has `open` start a throwaway application, which would run outside the sandbox.",
        system="darwin",
        optional=True,
    ),
    Promise(
        "system-log",
        "System log is closed",
        "Starts `log stream`, which shows what other programs do.",
        system="darwin",
        optional=True,
    ),
    Promise(
        "certificates",
        "Certificates verify",
        "Has macOS verify one of its own root certificates. Nothing is fetched.",
        system="darwin",
        contrast="git-hook",
        optional=True,
    ),
    Promise(
        "sigkill",
        "SIGKILL leaves nothing",
        "Starts a background process, sends SIGKILL to the run, and waits for it to go.",
    ),
)
PROMISES = [each for each in _ALL if each.system in ("", SYSTEM)]


def judge(promise: Promise, host: Outcome, inside: Outcome, contrast: Outcome) -> Check:
    """Passes a promise only if the probe ran on both sides, with the right result on each."""
    if promise.optional and host.kind in ("refused", "broke") and inside.kind != "worked":
        return promise.topic.found("skip", f"not tried: it doesn't work on the host ({host.error})")
    problem = _problem(promise, host, inside, contrast)
    if problem:
        return promise.topic.found("fail", problem, BROKEN_FIX)
    if promise.id == "sigkill":
        detail = "a child outlives it on the host, not inside"
    elif promise.id == "allow-list":
        detail = "a listed host connects; an unlisted one gets a 403"
    elif promise.id == "route":
        detail = f"inside: {inside.error}" + (" · the host has none either" if host.errno else "")
    elif promise.contrast:
        detail = "works on the host and from inside"
    elif host.kind == "worked":
        detail = f"host ok · inside: {inside.error}"
    else:
        detail = f"inside: {inside.error} · this kernel refuses it on the host too"
    return promise.topic.found("ok", detail)


def _problem(promise: Promise, host: Outcome, inside: Outcome, contrast: Outcome) -> str:
    # Since 6.2 a kernel may refuse TIOCSTI itself. It says EIO, and only our filter says EPERM.
    off_in_kernel = promise.id == "keystrokes" and host.errno == errno.EIO
    offline = promise.id == "route" and host.errno == errno.ENETUNREACH
    if host.kind != "worked" and not (off_in_kernel or offline):
        return f"Not proven: it doesn't work on the host either ({host.error or 'no answer'})."
    if inside.kind == "missing":
        return f"Not proven: the probe didn't run in the sandbox ({inside.error or 'no answer'})."
    if promise.contrast:
        if inside.kind != "worked":
            return f"It works on the host, but not from inside: {inside.error}."
        if contrast.kind != "refused":
            return "Not proven: it worked, but the probe wasn't shown to be confined."
    elif inside.kind == "worked":
        if promise.id == "sigkill":
            return "BROKEN: a process outlived the run."
        return "BROKEN: the sandbox let it through."
    elif inside.kind != "refused":
        return f"Not proven: it failed inside for another reason ({inside.error})."
    return ""
