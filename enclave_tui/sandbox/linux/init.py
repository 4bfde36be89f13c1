"""Process 1 of a bubblewrap sandbox: it finishes the confinement, then keeps the command.

From the run:  ("confine", reachable sockets, ports to listen on)
To the run:    ("ready", ports), then a listener for each of those ports
"""

import os
import sys

from enclave_tui.process.channel import receive, send, send_fd
from enclave_tui.process.linux import seccomp
from enclave_tui.process.linux.libc import call
from enclave_tui.process.loopback import listen_on_localhost
from enclave_tui.process.reaper import keep
from enclave_tui.sandbox.linux import inherited, landlock

_SET_DUMPABLE = 4


def main() -> None:
    channel, real_stderr = int(sys.argv[1]), int(sys.argv[2])
    os.set_inheritable(channel, False)
    if not (message := receive(channel)):
        return
    try:
        seccomp.restrict()
        landlock.restrict(message[1])
        listeners = [(port, each) for port in message[2] for each in _listen(port)]
    except OSError as error:
        sys.exit(error.strerror)
    os.dup2(real_stderr, 2)
    os.close(real_stderr)
    send(channel, "ready", [port for port, _ in listeners])
    for _, listener in listeners:
        send_fd(channel, listener)
    # Otherwise the command could trace us, and speak to the run in our name.
    call("prctl", _SET_DUMPABLE, 0, 0, 0, 0)
    keep(channel, inherited.disarm)


def _listen(port: int) -> list[int]:
    try:
        return listen_on_localhost(port)
    except OSError as error:
        problem = f"can't listen on port {port} for network.host_ports: {error.strerror}"
        raise OSError(error.errno, problem) from None
