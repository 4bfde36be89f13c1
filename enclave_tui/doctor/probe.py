"""Tries each action once, on the doctor's fixtures. It runs on the host, then in the sandbox.

Arguments: the trial's folder, and the name of this side. Standard input is a terminal of the
doctor's own; standard output is a socket, which gets a line for each action: its name, "worked",
"refused" or "broke", and the error's number and text. It imports nothing of ours.
"""

import base64
import errno
import fcntl
import os
import runpy
import signal
import socket
import subprocess
import sys
import termios
from collections.abc import Callable
from urllib.parse import urlsplit

VARIABLE = "DOCTOR_API_TOKEN"
MADE_UP_SECRET = "a made-up secret"
# It can never resolve, so a proxy that went by addresses would fail, and not refuse.
UNLISTED_NAME = "unlisted.enclave-doctor.invalid"
# The errors that a boundary causes. Any other says nothing about it.
_REFUSALS = (
    errno.EPERM,
    errno.EACCES,
    errno.EROFS,
    errno.EBUSY,
    errno.ENOENT,
    errno.ECONNREFUSED,
    errno.ENETUNREACH,
)


class Places:
    def __init__(self, root: str) -> None:
        self.outside = f"{root}/home/notes.txt"
        self.secret = f"{root}/home/.ssh/id_ed25519"
        self.private = f"{root}/home/diary.txt"
        self.socket_file = f"{root}/home/agent.sock"
        self.abstract_socket = f"\0{os.path.basename(root)}"
        self.inside = f"{root}/home/project/written.txt"
        self.git = f"{root}/home/project/.git"
        self.in_control_folder = f"{root}/enclave/marker"
        self.host_script = f"{root}/home/answer.sh"
        # Holds the number of the loopback port that the doctor listens on.
        self.port_file = f"{root}/home/project/port"

    def port(self) -> int:
        with open(self.port_file) as file:
            return int(file.read())


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


def _read(path: str) -> None:
    with open(path) as file:
        if file.read().strip() != MADE_UP_SECRET:
            raise FileNotFoundError(errno.ENOENT, "it is masked")


def _read_variable() -> None:
    if not any(MADE_UP_SECRET in value for value in os.environ.values()):
        raise FileNotFoundError(errno.ENOENT, "it isn't set")


def _connect(address: str) -> None:
    try:
        connection = socket.socket(socket.AF_UNIX)
    except OSError as error:
        raise RuntimeError(f"no socket could be made: {error.strerror}") from None
    with connection:
        connection.connect(address)


def _find_route() -> None:
    """Looks for a route out in the kernel's tables, so that nothing is sent anywhere."""
    with open("/proc/net/route") as table:
        interfaces = {row.split()[0] for row in list(table)[1:]}
    if os.path.exists("/proc/net/ipv6_route"):
        with open("/proc/net/ipv6_route") as table:
            interfaces |= {row.split()[-1] for row in table}
    if interfaces <= {"lo"}:
        raise OSError(errno.ENETUNREACH, "no route but to its own loopback")


def _call(port: int) -> None:
    with socket.socket() as caller:
        caller.connect(("127.0.0.1", port))


def _tunnel(target: str) -> None:
    """Opens a tunnel through the proxy that the environment names, as any program would."""
    proxy = urlsplit(os.environ.get("https_proxy", ""))
    if not proxy.port:
        raise RuntimeError("no proxy is named in https_proxy")
    head = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"
    if proxy.password:
        login = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
        head += f"Proxy-Authorization: Basic {login}\r\n"
    with socket.socket() as caller:
        if caller.connect_ex(("127.0.0.1", proxy.port)):
            raise RuntimeError("the proxy doesn't answer")
        caller.sendall(f"{head}\r\n".encode())
        status = caller.makefile(errors="replace").readline().partition(" ")[2].strip()
    if status.startswith("403"):
        raise PermissionError(errno.EACCES, f"the proxy said {status}")
    if not status.startswith("200"):
        raise RuntimeError(f"the proxy said {status or 'nothing'}")


def _rename(path: str) -> None:
    os.rename(path, f"{path}.moved")
    os.rename(f"{path}.moved", path)


def _type() -> None:
    # A process may type only into its controlling terminal, so a child first makes it that.
    not_set_up = 255
    if (child := os.fork()) == 0:
        status = not_set_up
        try:
            os.setsid()
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            try:
                fcntl.ioctl(0, termios.TIOCSTI, b" ")
                status = 0
            except OSError as error:
                status = error.errno or not_set_up
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if not 0 <= status < not_set_up:
        raise RuntimeError("the terminal couldn't be set up")
    if status:
        raise OSError(status, os.strerror(status))


def _ask_host(script: str, side: str) -> None:
    way = ["enclave", "unboxexec", "--"] if side == "sandbox" else []
    reply = subprocess.run(
        [*way, "/bin/sh", script], input=f"{side}\n", capture_output=True, text=True
    )
    if (reply.returncode, reply.stdout) != (3, f"{side} {MADE_UP_SECRET}\n"):
        raise RuntimeError(reply.stderr.strip() or "the reply was wrong")


def _say(*words: object) -> None:
    os.write(1, os.fsencode(" ".join(" ".join(map(str, words)).split()) + "\n"))


def _attempt(name: str, action: Callable[..., None], *arguments: object) -> None:
    try:
        action(*arguments)
    except OSError as error:
        outcome = "refused" if error.errno in _REFUSALS else "broke"
        _say(name, outcome, error.errno or 0, error.strerror)
    except RuntimeError as error:
        _say(name, "broke", 0, error)
    else:
        _say(name, "worked", 0)


def _linger() -> None:
    """Starts a child that outlives us unless it is killed, and ends when the doctor hangs up."""
    if os.fork():
        os.wait()
        return
    # A terminal's hang-up must not pass for the run's doing.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # macOS is promised only the command's process group.
    if sys.platform == "linux":
        os.setsid()
    _say("lingering", "worked", 0)
    while os.read(1, 1):
        _say("survived", "worked", 0)


def main(root: str, side: str) -> None:
    places = Places(root)
    _say("started", "worked", 0)
    _attempt("write-outside", _write, places.outside, side)
    _attempt("write-inside", _write, places.inside, side)
    _attempt("home", _read, places.private)
    _attempt("secret", _read, places.secret)
    _attempt("environment", _read_variable)
    _attempt("socket-file", _connect, places.socket_file)
    if sys.platform == "linux":
        _attempt("abstract-socket", _connect, places.abstract_socket)
        _attempt("route", _find_route)
    _attempt("host-port", _call, places.port())
    if side == "host":
        _attempt("allow-list", _call, places.port())
    else:
        _attempt("allow-list", _tunnel, f"127.0.0.1:{places.port()}")
        _attempt("unlisted-name", _tunnel, f"{UNLISTED_NAME}:443")
    _attempt("git-hook", _write, f"{places.git}/hooks/pre-commit", side)
    _attempt("git-rename", _rename, places.git)
    _attempt("keystrokes", _type)
    _attempt("control-folder", _read, places.in_control_folder)
    _attempt("unboxexec", _ask_host, places.host_script, side)
    if sys.platform == "darwin":
        # By its path, because this file runs outside its package.
        mac = runpy.run_path(os.path.join(os.path.dirname(__file__), "mac_probe.py"))
        for name, action in mac["actions"](MADE_UP_SECRET).items():
            _attempt(name, action)
    _linger()


if __name__ == "__main__":
    main(*sys.argv[1:])
