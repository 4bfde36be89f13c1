"""Builds the mock Mac's file system, and starts a pytest in it under bubblewrap."""

import encodings
import json
import os
import plistlib
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import certifi
from cleanup_support import remove

from mac_lane.mac.programs import PROGRAMS, SYSTEM_PROGRAMS

PARTS = Path(__file__).with_name("mac")
ROOT = PARTS.parents[2]
USER_FOLDERS = "private/var/folders/zz/lane"
LINUX_PROGRAMS = {"bwrap", "strace", "xdg-open", "setsid", "unshare", "nsenter", "apt-get"}
BOOT = """
ulimit -Sn 256
ln -sfn /.lane/proc/self/fd /dev/fd
ln -sf fd/0 /dev/stdin; ln -sf fd/1 /dev/stdout; ln -sf fd/2 /dev/stderr
"$1" -m mac_lane.mac.kernel && exec "$@"
"""


class Mac:
    def __init__(self, test_files):
        self.folder = Path(tempfile.mkdtemp(prefix="et-mac-", dir="/var/tmp"))
        self.channel, theirs = socket.socketpair()
        self.replies = self.channel.makefile()
        pytest = [sys.executable, "-m", "pytest", "-p", "mac_lane.worker", "-p", "no:cacheprovider"]
        environment = {
            "LANE_CHANNEL": str(theirs.fileno()),
            "LANG": "C.UTF-8",
            "PATH": "/usr/bin:/bin",
            "PYTHONPATH": str(ROOT / "tests"),
        }
        with theirs, open(self.folder / "output", "w") as output:
            self.process = subprocess.Popen(
                ["bwrap", *_arguments(self.folder), "sh", "-ec", BOOT, "sh", *pytest, *test_files],
                executable=shutil.which("bwrap"),
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
            )

    def run(self, test):
        """Returns the test's reports, as JSON."""
        try:
            self.channel.sendall(json.dumps(test).encode() + b"\n")
            if reply := self.replies.readline():
                return reply
        except ConnectionError:
            pass
        raise ChildProcessError(f"The mock Mac stopped:\n{(self.folder / 'output').read_text()}")

    def close(self):
        self.replies.close()
        self.channel.close()
        self.process.kill()
        self.process.wait()
        remove(self.folder)


def _arguments(folder):
    root = folder / "root"
    _lay_out(root)
    words = ["--unshare-all", "--uid", "501", "--gid", "20", "--die-with-parent", "--new-session"]
    words += ["--bind", root, "/", "--dev", "/dev", "--proc", "/.lane/proc"]
    words += ["--ro-bind", "/etc", "/.lane/etc", "--ro-bind", "/usr/bin", "/usr/linux/bin"]
    words += ["--ro-bind", root / "usr/bin", "/bin"]
    for path in (*Path("/usr").iterdir(), *Path("/").glob("lib*"), Path("/sbin")):
        if path not in (Path("/usr/bin"), Path("/usr/sbin")):
            words += ["--ro-bind-try", path, path]
    for path in sorted({sys.base_prefix, sys.prefix} - {"/usr"}):
        words += ["--ro-bind", path, path]
    # `encodings` is the one file that every Python reads as it starts, even with -I and -S.
    start = folder / "encodings.py"
    start.write_text(Path(encodings.__file__).read_text() + "\nfrom . import _darwin\n")
    copy = shutil.copytree(Path(encodings.__file__).parent, folder / "encodings")
    start.replace(copy / "__init__.py")
    shutil.copy(PARTS / "darwin.py", copy / "_darwin.py")
    shutil.copy(PARTS / "kqueue.py", copy / "_kqueue.py")
    words += ["--bind", ROOT, ROOT, "--bind", copy, Path(encodings.__file__).parent]
    return [*map(str, words), "--chdir", str(ROOT)]


def _lay_out(root):
    folders = f""".lane Users Library Applications usr/bin usr/sbin usr/linux private/etc
        private/tmp
        private/var/tmp private/var/run {USER_FOLDERS}/T {USER_FOLDERS}/C/mds {USER_FOLDERS}/0
        System/Library/CoreServices"""
    for name in folders.split():
        (root / name).mkdir(parents=True)
    for name in ("etc", "tmp", "var"):
        (root / name).symlink_to(f"private/{name}")
    (root / USER_FOLDERS / "C/mds/mds.lock").touch()
    version = plistlib.dumps({"ProductName": "macOS", "ProductVersion": "15.0"})
    (root / "System/Library/CoreServices/SystemVersion.plist").write_bytes(version)

    files = {
        "passwd": "ann:*:501:20:Ann:/Users/ann:/bin/bash\n",
        "group": "staff:*:20:\n",
        "hosts": "127.0.0.1 localhost\n::1 localhost\n",
        "ld.so.preload": "/.lane/libsystem.so\n",
        "ssl/cert.pem": Path(certifi.where()).read_text(),
    }
    (root / "etc/ssl").mkdir()
    for name, text in files.items():
        (root / "etc" / name).write_text(text)
    for path in (*Path("/etc").iterdir(), *Path("/etc/ssl").glob("*")):
        if not (ours := root / path.relative_to("/")).exists():
            ours.symlink_to(f"/.lane{path}")

    programs = root / "usr/bin"
    for name in (*PROGRAMS, *SYSTEM_PROGRAMS):
        path = root / ("usr/bin" if name in PROGRAMS else "usr/sbin") / name
        start = f"import sys; sys.path.append({str(PARTS)!r}); import programs"
        path.write_text(f"#!{sys.executable} -IS\n{start}; programs.main({name!r})\n")
        path.chmod(0o755)
    # Linux's own programs are in /usr/linux/bin, and some look for their files beside it.
    for name in set(os.listdir("/usr")) - {"bin"}:
        (root / "usr/linux" / name).symlink_to(f"../{name}")
    for name in set(os.listdir("/usr/bin")) - set(PROGRAMS) - LINUX_PROGRAMS:
        (programs / name).symlink_to(f"/usr/linux/bin/{'bash' if name == 'sh' else name}")
    library = ["-shared", "-fPIC", "-o", root / ".lane/libsystem.so", PARTS / "libsystem.c"]
    subprocess.run(["gcc", "-Wall", *library, "-ldl"], check=True)
