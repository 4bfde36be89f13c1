"""Process 1 of a bubblewrap sandbox: it finishes the confinement, then is the command's reaper.

From the run:  ("confine", reachable sockets, ports to listen on)
To the run:    ("ready", ports), then a listener for each of those ports
"""

import fcntl
import os
import stat
import sys

from enclave_tui.process.channel import receive, send, send_fd
from enclave_tui.process.linux import seccomp
from enclave_tui.process.linux.libc import call
from enclave_tui.process.loopback import listen_on_localhost
from enclave_tui.process.reaper import run_reaper
from enclave_tui.sandbox.linux import landlock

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
    run_reaper(channel, _confine_inherited_descriptors)


def _listen(port: int) -> list[int]:
    try:
        return listen_on_localhost(port)
    except OSError as error:
        problem = f"can't listen on port {port} for network.host_ports: {error.strerror}"
        raise OSError(error.errno, problem) from None


def _confine_inherited_descriptors() -> None:
    """Replaces those on the host's writable mounts, or `echo > /dev/stdin` could write there."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        try:
            if not os.get_inheritable(descriptor):
                continue
            status = os.fstat(descriptor)
        except OSError:
            continue  # The listing's own descriptor.
        for_reading = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
        if stat.S_ISDIR(status.st_mode):
            _replace(descriptor, os.open(os.devnull, os.O_RDONLY))
        elif stat.S_ISREG(status.st_mode) and status.st_nlink and for_reading:
            _reopen(descriptor, status)


def _reopen(descriptor: int, status: os.stat_result) -> None:
    path = os.readlink(f"/proc/self/fd/{descriptor}")
    if not (os.access(path, os.R_OK) and os.path.samestat(os.stat(path), status)):
        _replace(descriptor, _pipe_from(descriptor))
    elif not os.access(path, os.W_OK):
        ours = os.open(path, os.O_RDONLY)
        os.lseek(ours, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
        _replace(descriptor, ours)


def _pipe_from(descriptor: int) -> int:
    """Returns a pipe that carries the contents of a file which the sandbox can't see."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            os.dup2(descriptor, 0)
            os.dup2(writer, 1)
            os.closerange(2, max(map(int, os.listdir("/proc/self/fd"))) + 1)
            # From a position of its own, so that it uses up nothing of a shell loop's input.
            position = os.lseek(0, 0, os.SEEK_CUR)
            while data := os.pread(0, 1 << 16, position):
                position += os.write(1, data)
        finally:
            os._exit(0)
    os.close(writer)
    return reader


def _replace(descriptor: int, new: int) -> None:
    os.dup2(new, descriptor)
    os.close(new)
