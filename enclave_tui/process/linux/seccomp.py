"""Builds seccomp filters, and refuses the few system calls that get around a sandbox's mounts."""

import errno
import os
import struct

from enclave_tui.process.linux.libc import address_of, call

# An ABI's audit number → ioctl, clone, unshare, request_key and keyctl.
_X86 = {0xC000003E: (16, 56, 272, 249, 250), 0x40000003: (54, 120, 310, 287, 288)}
_ARM = {0xC00000B7: (29, 220, 97, 218, 219), 0x40000028: (54, 120, 337, 310, 311)}
_RISCV = {0xC00000F3: (29, 220, 97, 218, 219)}
_ABIS = {"x86_64": _X86, "i686": _X86, "aarch64": _ARM, "armv7l": _ARM, "riscv64": _RISCV}

_CLONE3, X32_BIT = 435, 0x40000000
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C
_CLONE_NEWNS = 0x20000

_LOAD, IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
# Offsets in seccomp_data. The kernel heeds only the low half of these arguments, and so do we.
NUMBER, ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24

Program = list[tuple[int, int, int, int]]
ALLOW: Program = [(_RETURN, 0, 0, 0x7FFF0000)]
NOTIFY: Program = [(_RETURN, 0, 0, 0x7FC00000)]


def refuse(code: int) -> Program:
    return [(_RETURN, 0, 0, 0x50000 | code)]


def load(offset: int) -> Program:
    return [(_LOAD, 0, 0, offset)]


def when(test: int, value: int, then: Program) -> Program:
    return [(test, 0, len(then), value), *then]


def assembled(program: Program) -> bytes:
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def _for_abi(ioctl: int, clone: int, unshare: int, *keyring: int) -> Program:
    # These two type into the user's terminal.
    typing = load(_SECOND_ARGUMENT)
    for request in (_TIOCSTI, _TIOCLINUX):
        typing += when(IF_EQUAL, request, refuse(errno.EPERM))
    # A private copy of the mounts would miss those that the mount monitor adds later.
    copying = load(_FIRST_ARGUMENT) + when(_IF_ANY_BIT, _CLONE_NEWNS, refuse(errno.EPERM))

    program = load(NUMBER) + when(_IF_ANY_BIT, X32_BIT, refuse(errno.ENOSYS))
    program += when(IF_EQUAL, ioctl, typing + ALLOW)
    for number in (clone, unshare):
        program += when(IF_EQUAL, number, copying + ALLOW)
    # A filter can't read clone3's flags, and C libraries fall back to clone.
    for number in (_CLONE3, *keyring):
        program += when(IF_EQUAL, number, refuse(errno.ENOSYS))
    return program + ALLOW


def restrict() -> None:
    machine = os.uname().machine
    if machine not in _ABIS:
        raise OSError(errno.ENOSYS, f"there is no system call filter for {machine}")
    program = load(ARCHITECTURE)
    for architecture, numbers in _ABIS[machine].items():
        program += when(IF_EQUAL, architecture, _for_abi(*numbers))
    install(program + refuse(errno.ENOSYS))


def install(program: Program) -> None:
    code = assembled(program)
    set_seccomp, filter_mode = 22, 2
    call("prctl", set_seccomp, filter_mode, struct.pack("HP", len(program), address_of(code)), 0, 0)
