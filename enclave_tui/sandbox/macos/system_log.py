"""Follows Seatbelt's denials in macOS's system log."""

import json
import os
import re
import select
import signal

from enclave_tui.process.channel import send
from enclave_tui.sandbox.refusal_report import Operation, RefusalReport
from enclave_tui.sandbox.refusal_stream import pass_on

LOG = "/usr/bin/log"
_START_SECONDS, _LINGER_SECONDS = 2, 0.3
# A program's name may hold brackets, and a path may hold anything.
_DENIAL = re.compile(
    r"(?:(\d{1,9}) duplicate reports? for )?Sandbox: .*?\(\d+\) deny\(\d+\) (\S+) (.+)", re.S
)
_OPERATIONS: dict[str, Operation] = {
    "file-read-metadata": "probe",
    "file-read-xattr": "probe",
    "file-read-data": "read",
    "file-write-create": "",
    "file-write-unlink": "entry",
    "network-outbound": "connect",
    "process-exec": "exec",
    "process-exec*": "exec",
}
# No rule makes this denial, so it has no tag, and every live run hears of it.
_NESTING = "forbidden-sandbox-reinit"
_NESTED = re.compile(rf"Sandbox: sandbox-exec\(\d+\) deny\(\d+\) {_NESTING}")


def follow(tag: str, channel: int, *, patient: bool) -> None:
    """Reports a run's denials from the system's log, in a helper.

    A `patient` one says when the log is being read, and waits for late lines.
    """
    endings = f'eventMessage ENDSWITH "{tag}" OR eventMessage ENDSWITH "{_NESTING}"'
    predicate = f'processID == 0 AND senderImagePath ENDSWITH "/Sandbox" AND ({endings})'
    argv = [LOG, "stream", "--style", "ndjson", "--predicate", predicate]
    reader, writer = os.pipe()
    try:
        actions = [(os.POSIX_SPAWN_DUP2, writer, 1)]
        pid = os.posix_spawn(LOG, argv, {}, file_actions=actions, setsigmask=())
    except OSError as error:
        send(channel, "notice", f"Refusals can't be listed: {LOG}: {error.strerror}.")
        return
    os.close(writer)
    try:
        if patient:
            # Its first line is a banner.
            select.select([reader, channel], [], [], _START_SECONDS)
            send(channel, "ready")
        if not pass_on(reader, lambda line: denial(line, tag), channel, _LINGER_SECONDS * patient):
            reason = "`log stream` has ended. It needs an administrator's account"
            send(channel, "notice", f"Refused reads and writes can't be listed: {reason}.")
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def denial(line: bytes, tag: str) -> RefusalReport | None:
    try:
        message, _, found_tag = json.loads(line)["eventMessage"].rpartition("\n")
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    if not message and _NESTED.fullmatch(found_tag):
        return RefusalReport(("sandbox-exec",), "EPERM", "exec")
    if found_tag != tag or not (found := _DENIAL.match(message)):
        return None
    times, name, target = found.groups()
    if name not in _OPERATIONS and not name.startswith("file-write"):
        return None
    operation = _OPERATIONS.get(name, "write")
    return RefusalReport((target.removeprefix("remote:"),), "EPERM", operation, int(times or 1))
