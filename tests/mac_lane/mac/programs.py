"""Stand-ins for a Mac's programs. Each takes its arguments, and is installed in /usr/bin."""

import os
import sys
import time

RLIMIT_LOCKS = 10


def denied(operation, target=""):
    """Asks whether this process's sandbox, if it has one, denies a Seatbelt operation."""
    import ctypes

    return bool(ctypes.CDLL(None).lane_denies(operation.encode(), target.encode()))


def fail(status, message):
    print(message, file=sys.stderr)
    sys.exit(status)


def is_sandboxed():
    import resource

    return resource.getrlimit(RLIMIT_LOCKS)[0] != resource.RLIM_INFINITY


def sandbox_exec(words):
    import _signal
    import _socket
    import getopt
    import json
    import resource

    if is_sandboxed():
        fail(71, "sandbox-exec: sandbox_apply: Operation not permitted")
    options, command = getopt.getopt(words, "D:p:")
    parameters = dict(value.split("=", 1) for name, value in options if name == "-D")
    number = time.monotonic_ns()
    with open(f"/.lane/sandbox-{number}", "w") as file:
        json.dump([dict(options)["-p"], parameters], file)
    kernel = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    kernel.connect("/.lane/kernel")
    kernel.send(f"compile\n{number}".encode())
    if (reply := kernel.recv(1 << 14).decode()) != "y":
        fail(65, f"sandbox-exec: {reply}")
    # Python has changed its own signals and variables, and the command must not inherit that.
    for ignored in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored, _signal.SIG_DFL)
    environment = dict(each.split("=", 1) for each in _read("self", "environ").split("\0") if each)
    resource.setrlimit(RLIMIT_LOCKS, (number, number))
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        fail(71, f"sandbox-exec: execvp() of '{command[0]}' failed: {error.strerror}")


def log(words):
    if is_sandboxed():
        fail(64, "log: Cannot run while sandboxed")
    with open("/.lane/log") as file:
        file.seek(0, os.SEEK_END)
        print(f'Filtering the log data using "{words[-1]}"', flush=True)
        while True:
            print(file.read(), end="", flush=True)
            time.sleep(0.02)


def _read(pid, name):
    with open(f"/.lane/proc/{pid}/{name}", errors="surrogateescape", newline="") as file:
        return file.read()


def ps(words):
    import getopt

    if is_sandboxed():
        fail(126, "/bin/ps: Operation not permitted")  # It is setuid.
    options = dict(getopt.getopt(words, "AaxwEo:p:")[0])
    everyone = filter(str.isdigit, os.listdir("/.lane/proc"))
    for pid in options["-p"].split(",") if "-p" in options else everyone:
        try:
            state, parent, group = _read(pid, "stat").rpartition(")")[2].split()[:3]
            command = _read(pid, "cmdline") + (_read(pid, "environ") if "-E" in options else "")
        except OSError:
            continue
        row = {"pid": pid, "ppid": parent, "pgid": group, "stat": state, "state": state}
        row["command"] = row["args"] = command.replace("\0", " ").replace("\n", "\\012").strip()
        print(*(row[name.rstrip("=")] for name in options.get("-o", "pid,command").split(",")))


def open_(words):
    """Starts an application. It opens no links."""
    import plistlib

    if denied("lsopen"):
        fail(1, "LSOpenURLsWithRole() failed with error -54")
    if not words[-1].endswith(".app"):
        fail(1, f"No application knows how to open {words[-1]}.")
    with open(f"{words[-1]}/Contents/Info.plist", "rb") as file:
        program = f"{words[-1]}/Contents/MacOS/{plistlib.load(file)['CFBundleExecutable']}"
    os.execv(program, [program])


def security(words):
    """Its keychains are text files, and it trusts its one root certificate."""
    import getopt

    verb, root = words[0], "-----BEGIN CERTIFICATE-----\n"
    options, keychains = getopt.getopt(words[1:], SECURITY_OPTIONS[verb])
    options = dict(options)
    if verb == "verify-cert":
        with open(options["-c"]) as file:
            sys.exit(file.read() != root or denied("mach-lookup", "com.apple.trustd.agent"))
    lock = f"{os.confstr(65538)}mds/mds.lock"
    if denied("mach-lookup", "com.apple.SecurityServer") or denied("file-write-data", lock):
        fail(50, "security: One or more parameters passed to a function were not valid.")
    if verb == "find-certificate":
        print(root, end="")
    elif verb == "find-generic-password":
        with open(keychains[0]) as file:
            print(dict(map(str.split, file))[options["-s"]])
    else:
        with open(keychains[0], "a") as file:
            file.write(f"{options['-s']} {options['-w']}\n" if "-s" in options else "")


SECURITY_OPTIONS = {
    "create-keychain": "p:",
    "add-generic-password": "Aa:s:w:",
    "find-generic-password": "s:w",
    "find-certificate": "pc:",
    "verify-cert": "Llc:",
}


def _listeners():
    """Maps the inode of each listening TCP socket to its port."""
    rows = [line.split() for table in ("tcp", "tcp6") for line in _read("net", table).splitlines()]
    return {row[9]: int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}


def netstat(words):
    print("Active Internet connections (including servers)")
    print("Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)")
    for port in _listeners().values():
        print(f"tcp4       0      0  127.0.0.1.{port:<12} *.*                    LISTEN")


def lsof(words):
    import glob

    ports = _listeners()
    for link in glob.glob("/.lane/proc/[0-9]*/fd/*"):
        try:
            if port := ports.get(os.readlink(link).removeprefix("socket:[").rstrip("]")):
                pid, _, descriptor = link.split("/")[-3:]
                print(f"p{pid}\nc{_read(pid, 'comm')}f{descriptor}\nn127.0.0.1:{port}")
        except OSError:
            continue


# These are installed in /usr/sbin.
SYSTEM_PROGRAMS = {"netstat": netstat, "lsof": lsof}
PROGRAMS = {"sandbox-exec": sandbox_exec, "log": log, "ps": ps, "open": open_, "security": security}


def main(name):
    (PROGRAMS | SYSTEM_PROGRAMS)[name](sys.argv[1:])
