"""Makes a Python look like a Mac's. It is imported before all else, so it imports nothing."""

import _frozen_importlib as importing
import posix
import sys

MISSING = {
    "posix": """O_PATH O_TMPFILE O_DIRECT O_NOATIME P_PIDFD copy_file_range eventfd fdatasync
        getrandom getresgid getresuid getxattr listxattr memfd_create pidfd_open pipe2
        posix_fadvise posix_fallocate removexattr sched_getaffinity sched_setaffinity setns
        setresgid setresuid setxattr splice unshare""",
    "_socket": """AF_NETLINK AF_PACKET MSG_CMSG_CLOEXEC MSG_MORE SCM_CREDENTIALS SOCK_CLOEXEC
        SOCK_NONBLOCK SO_DOMAIN SO_PASSCRED SO_PEERCRED SO_PROTOCOL TCP_CORK TCP_KEEPIDLE
        TCP_QUICKACK TCP_USER_TIMEOUT""",
    "select": "epoll POLLRDHUP",
    "fcntl": "F_ADD_SEALS F_GETPIPE_SZ F_NOTIFY F_SETLEASE F_SETPIPE_SZ",
    "_signal": "SIGPWR SIGRTMAX SIGRTMIN pidfd_send_signal sigtimedwait sigwaitinfo",
    "resource": "prlimit",
    "time": "CLOCK_BOOTTIME",
}
if sys.version_info < (3, 13):
    MISSING["posix"] += " waitid"


def dress(module):
    name = module.__name__
    for attribute in MISSING.get(name, "").split():
        vars(module).pop(attribute, None)
    if name == "fcntl":
        module.F_GETPATH, module.F_FULLFSYNC = 50, 51
    elif name == "select":
        from . import _kqueue

        vars(module).update(_kqueue.CONSTANTS, kqueue=_kqueue.kqueue, kevent=_kqueue.kevent)
    elif name == "sysconfig":
        data = module._get_sysconfigdata_name().replace("darwin", "linux")
        module._get_sysconfigdata_name = lambda: data


def load(spec, load_unlocked=importing._load_unlocked):
    module = load_unlocked(spec)
    if spec.name in MISSING or spec.name == "sysconfig":
        dress(module)
    return module


sys.platform = "darwin"
posix.O_EVTONLY = posix.O_RDONLY
importing._load_unlocked = load
for loaded in (posix, *(sys.modules[name] for name in MISSING if name in sys.modules)):
    dress(loaded)
# urllib asks this module for the proxies in System Settings.
proxies = sys.modules["_scproxy"] = type(sys)("_scproxy")
proxies._get_proxies = dict
proxies._get_proxy_settings = lambda: {"exclude_simple": False, "exceptions": []}
