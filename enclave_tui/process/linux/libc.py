"""Makes the C library and system calls that Python has no wrapper for."""

import ctypes
import os

_LIBC = ctypes.CDLL(None, use_errno=True)
# Calls added since Linux 5.1 have one number on every architecture.
_NUMBERS = {
    "open_tree": 428,
    "move_mount": 429,
    "pidfd_open": 434,
    "pidfd_getfd": 438,
    "mount_setattr": 442,
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
}


def call(name: str, *arguments: int | str | bytes | None) -> int:
    converted = [
        ctypes.c_long(each)
        if isinstance(each, int)
        else os.fsencode(each)
        if isinstance(each, str)
        else each
        for each in arguments
    ]
    if name in _NUMBERS:
        result: int = _LIBC.syscall(ctypes.c_long(_NUMBERS[name]), *converted)
    else:
        result = getattr(_LIBC, name)(*converted)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def address_of(data: bytes) -> int:
    """Returns the address of the bytes, which is valid for as long as the caller holds them."""
    return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0
