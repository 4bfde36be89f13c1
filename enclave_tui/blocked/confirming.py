"""Confirms a reported refusal, if the Policy would refuse that path with that error."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from enclave_tui.base.paths import MAX_LINKS, is_within, lineage
from enclave_tui.policy.home.places import HOME
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access, Rule
from enclave_tui.sandbox.refusal_report import Operation, RefusalReport

_WRITES = ("write", "folder", "entry")
BYTECODE = re.compile(r"/__pycache__(/|$)")
_HARMLESS = re.compile(
    r"/(\.DS_Store|\.CFUserTextEncoding|\.lesshs[tQ]|\.viminf[\w.]+|\.wget-hsts|\.zcompdump[^/]*"
    r"|(\.\w+_|\.z|fish_)history[^/]*)$"
)


class Confirmed(NamedTuple):
    path: str
    writing: bool
    # What was tried, as the report has it.
    operation: Operation
    access: Access
    rule: Rule
    noise: bool


def confirm(policy: Policy, report: RefusalReport, folders: Iterable[str]) -> Confirmed | None:
    """Returns the refusal if it is real. A relative path is tried in `folders`, in order."""
    for spelled in reversed(report.paths):
        for path in _meanings(policy, spelled, folders):
            if confirmed := _check(policy, as_seen(policy, path), report):
                return confirmed
    return None


def in_hidden_place(policy: Policy, report: RefusalReport, folder: str) -> tuple[str, bool] | None:
    """Finds a missing path in a hidden place, and whether it was written, by the rules alone."""
    for spelled in reversed(report.paths if report.error == "ENOENT" else ()):
        path = as_seen(policy, next(_meanings(policy, spelled, [folder])))
        rule = policy.reads.deciding(path)
        if not rule.allow and rule.source == HOME and not _is_noise(path, report.operation):
            return path, report.operation in _WRITES
    return None


def _is_noise(path: str, operation: Operation) -> bool:
    return operation == "probe" or bool(BYTECODE.search(path) or _HARMLESS.search(path))


def _meanings(policy: Policy, path: str, folders: Iterable[str]) -> Iterator[str]:
    if path.startswith("/"):
        yield path
    elif path.startswith("~/"):
        yield policy.home + path[1:]
    else:
        for folder in folders:
            yield f"{_work_tree(policy, folder) if path.startswith('.git/') else folder}/{path}"


def _work_tree(policy: Policy, folder: str) -> str:
    """Finds the top of the work tree, since git names its own files from there."""
    trees = (each for each in lineage(as_seen(policy, folder)) if policy.reads.deciding(each).allow)
    return next((tree for tree in trees if os.path.lexists(f"{tree}/.git")), folder)


def as_seen(policy: Policy, path: str) -> str:
    """Resolves a path as the sandbox would, which can't follow a link that is hidden from it."""
    real, remaining, links_left = "/", path.split("/")[::-1], MAX_LINKS
    while remaining:
        step = os.path.normpath(os.path.join(real, remaining.pop()))
        try:
            target = os.readlink(step) if links_left and not step.startswith("/proc/") else ""
        except OSError:
            target = ""
        if target and (step in policy.shown_links or policy.reads.deciding(step).allow):
            remaining += target.split("/")[::-1]
            real, links_left = "/" if target.startswith("/") else real, links_left - 1
        else:
            real = step
    return real


def _check(policy: Policy, path: str, report: RefusalReport) -> Confirmed | None:
    access, rule = policy.explain(path)
    if access is Access.WRITE or is_within(path, "/proc") or is_within(path, "/sys"):
        return None
    operation = report.operation
    writing = operation in _WRITES
    match report.error:
        case "EROFS":
            writing, refused = True, True
        case "EBUSY":
            # A mount in a writable folder can't be replaced or removed.
            writing, refused = True, policy.could_create(path)
        case "EACCES":
            refused = access is Access.HIDDEN
        case "EPERM":
            writing = operation not in ("read", "probe")
            refused = writing or access is Access.HIDDEN
        case "ENOENT" if access is Access.READ:
            # Node's recursive mkdir reports a read-only folder this way.
            refused = operation == "folder" and not os.path.lexists(os.path.dirname(path))
        case "ENOENT":
            # A shell names no verb, but only a write could have been refused a missing file.
            writing = writing or (operation == "open" and not os.path.lexists(path))
            # A rename's last path need not exist.
            is_new = len(report.paths) > 1 and path.endswith(os.path.basename(report.paths[-1]))
            needed = os.path.dirname(path) if writing and (operation != "entry" or is_new) else path
            refused = needed != rule.path and os.path.lexists(needed)
    if not refused:
        return None
    return Confirmed(path, writing, operation, access, rule, _is_noise(path, operation))
