"""Makes every execve wait for the run's answer. It imports little, as it runs in the sandbox."""

import errno
import os
import struct

from enclave_tui.process.linux.libc import address_of, call
from enclave_tui.process.linux.seccomp import (
    ALLOW,
    ARCHITECTURE,
    IF_EQUAL,
    NOTIFY,
    NUMBER,
    X32_BIT,
    assembled,
    load,
    refuse,
    when,
)

# An ABI's audit number → its execve and execveat, in pairs. x86-64 and x32 share a number.
_X86 = {0xC000003E: (59, 322, X32_BIT | 520, X32_BIT | 545), 0x40000003: (11, 358)}
_ARM = {0xC00000B7: (221, 281), 0x40000028: (11, 387)}
_RISCV = {0xC00000F3: (221, 281), 0x400000F3: (221, 281)}
EXEC_CALLS = _X86 | _ARM | _RISCV
_SECCOMP = {"x86_64": 317, "i686": 354, "aarch64": 277, "armv7l": 383, "riscv64": 277}

_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
_NEW_LISTENER, _WAIT_KILLABLE = 1 << 3, 1 << 5


def _program() -> bytes:
    program = load(ARCHITECTURE)
    for architecture, numbers in EXEC_CALLS.items():
        block = load(NUMBER)
        for number in numbers:
            block += when(IF_EQUAL, number, NOTIFY)
        program += when(IF_EQUAL, architecture, block + ALLOW)
    return assembled(program + refuse(errno.ENOSYS))


def install() -> int:
    """Installs the filter and returns its listener. An OSError has a message for the user."""
    system = os.uname()
    if system.machine not in _SECCOMP:
        raise OSError(errno.ENOSYS, f"there is no system call filter for {system.machine}")
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    code = _program()
    header = struct.pack("HP", len(code) // 8, address_of(code))
    # Without the second flag, any signal would fail a held call.
    flags = _NEW_LISTENER | _WAIT_KILLABLE
    try:
        return call("syscall", _SECCOMP[system.machine], _SET_FILTER, flags, header)
    except OSError as error:
        problem = {
            errno.EBUSY: "another program, such as an outer run, already holds these commands",
            errno.EINVAL: f"holding commands needs Linux 5.19, and this is {system.release}",
        }.get(error.errno or 0, f"the kernel can't hold commands: {error.strerror}")
        raise OSError(error.errno, problem) from None
