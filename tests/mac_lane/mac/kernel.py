"""Stands in for Seatbelt: answers libsystem.c's questions with our evaluator, and logs denials."""

import json
import os
import re
import socket
import traceback
from functools import lru_cache
from pathlib import Path

from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.matching import parse_target

# These act on a link itself, and not on what it leads to.
ON_THE_ENTRY = ("file-write-create", "file-write-unlink")


@lru_cache(maxsize=64)
def compiled(source):
    text, parameters = json.loads(source)
    return Decider(evaluate(text, parameters)), text


@lru_cache(maxsize=64)
def sandbox(number):
    return compiled(Path(f"/.lane/sandbox-{number}").read_text())


def resolved(operation, path):
    if path.startswith(("/dev/fd/", "/dev/std")):
        return "/dev/fd/0"
    folder, name = os.path.split(path.rstrip("/"))
    if operation in ON_THE_ENTRY and name not in ("", ".", ".."):
        path = os.path.join(os.path.realpath(folder), name)
    else:
        path = os.path.realpath(path)
    return re.sub("^/dev/pts/(?=[0-9])", "/dev/ttys", path).replace("/dev/pts/ptmx", "/dev/ptmx")


def allows(number, pid, program, operation, target):
    decider, text = sandbox(number)
    if target.startswith("/"):
        target = resolved(operation, target)
        is_file = operation.startswith("file-") and not target.startswith("/dev/")
        if is_file and os.path.lexists(target) == (operation == "file-write-create"):
            return True  # The call will fail, or create nothing, before Seatbelt is asked.
    rule = decider.outcome(parse_target(operation, target)).winner.rule
    if not rule.allow:
        shown = re.sub("^(tcp|udp):.*:", "remote:*:", target)
        # A rule runs from its line to the next one that starts a rule.
        source = "\n".join(text.split("\n")[rule.line - 1 :]).partition("\n(")[0]
        tags = re.findall(r'\(with message "(.*)"\)', source)
        message = "\n".join([f"Sandbox: {program}({pid}) deny(1) {operation} {shown}", *tags])
        with open("/.lane/log", "a") as log:
            print(json.dumps({"eventMessage": message}), file=log)
    return rule.allow


def answer(question):
    if question.startswith("compile\n"):
        try:
            sandbox(question.partition("\n")[2])
        except Exception as error:
            return str(error)
        return "y"
    return "y" if allows(*question.split("\n", 4)) else "n"


def serve(listener):
    while True:
        with listener.accept()[0] as caller:
            try:
                if question := caller.recv(1 << 14):
                    caller.send(answer(os.fsdecode(question)).encode())
            except ConnectionError:
                pass  # The caller was killed.
            except Exception:
                traceback.print_exc()


if __name__ == "__main__":
    Path("/.lane/log").touch()
    os.close(int(os.environ["LANE_CHANNEL"]))
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind("/.lane/kernel")
        listener.listen(1024)
        if os.fork() == 0:
            serve(listener)
