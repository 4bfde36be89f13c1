"""Why a path can or can't be read or written, and what would change that."""

import os
import re

from enclave_tui.base.paths import is_within, lineage, resolve
from enclave_tui.base.text import quoted, short_path, visible
from enclave_tui.decision.allowing import decide_read, decide_write
from enclave_tui.decision.decision import Decision
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import GIT, GIT_CONFIG
from enclave_tui.policy.rules import GRANT, OUTSIDE, SECRETS, Access, Rule
from enclave_tui.policy.system_places import is_writable_scratch
from enclave_tui.policy.widening import lifted_by_grant, real_path_inside
from enclave_tui.quarantine.stand_ins import has_stand_in
from enclave_tui.sbpl.decide import Verdict

_EVERYWHERE = "null|zero|tty|ptmx|stdin|stdout|stderr|fd(/[0-9]+)?"
_DEVICES = {
    "linux": rf"/dev/({_EVERYWHERE}|full|u?random|pts(/.*)?|shm(/.*)?)",
    "darwin": rf"/dev/({_EVERYWHERE}|dtracehelper|ttys[0-9]+)",
}
_CUSTOM = "the custom profile"
_READ_FIXES = {
    SECRETS: "name it in filesystem.allow_read",
    "filesystem.home": "add it to filesystem.allow_read",
    "filesystem.deny_read": "take it out of that list, or add it to filesystem.allow_read",
}
_WRITE_FIXES = {
    "filesystem.deny_write": "take it out of filesystem.deny_write",
    'sandbox.workspace = "read-only"': (
        'set sandbox.workspace = "read-write", or add it to filesystem.allow_write'
    ),
}


def explain_path(policy: Policy, path: str, *, writing: bool, inside: bool) -> Verdict:
    real = real_path_inside(path) if inside else resolve(path)[0]
    if any(re.fullmatch(_DEVICES[policy.system], each) for each in (os.path.normpath(path), real)):
        return Verdict("allow", "the usual devices are open in every sandbox", None)
    access, rule = policy.explain(real)
    name = short_path(real)
    if real != os.path.normpath(path):
        name = f"{short_path(os.path.normpath(path))} leads to {name}, which"
    if policy.has_mounts and is_within(real, "/proc") and access is Access.READ:
        reason = "the sandbox has a /proc of its own, which shows only its own processes"
        return Verdict("unknown" if writing or real[6:7].isdigit() else "allow", reason, None)
    if access is Access.PRIVATE:
        return _in_private_folder(policy, real, rule.path, writing=writing, inside=inside)
    if access is not Access.HIDDEN and not writing:
        return _verdict("allow", f"{name} is readable", policy.reads.deciding(real))
    decision = decide_write(policy, real)
    if decision.verdict == "allow":
        return _verdict("allow", f"{name} is writable", rule)
    if writing and policy.has_mounts and has_stand_in(policy, real):
        state = f"{name} is the run's own copy, and only harmless settings leave it unasked"
        return _verdict("allow", state, rule)
    if writing and policy.has_mounts and _can_appear(policy, real, rule):
        state = f"{name} doesn't exist yet, and Linux can't stop its creation. "
        if rule.if_missing == "remove":
            return _verdict("deny", state + "It is moved aside at once", rule)
        told = ", and you are told" if rule.if_missing == "report" else ""
        return _verdict("allow", f"{state}From then on it is {access.value}{told}", rule)
    if inside and writing and (fix := _from_inside(policy, real, rule, decision)):
        return _verdict("deny", f"{name} is {access.value}", rule, fix)
    if access is Access.HIDDEN:
        fix = _READ_FIXES.get(rule.source, "")
        if not writing and decide_read(policy, real).verdict == "ask":
            fix = _read_grant(policy, real, fix, inside=inside)
        if writing and rule.source == "filesystem.home":
            fix = f"add it to filesystem.allow_write{_or_grant(policy, real)}"
        return _verdict("deny", f"{name} is hidden", rule, fix)
    return _read_only(policy, real, name, rule)


def _from_inside(policy: Policy, real: str, rule: Rule, decision: Decision) -> str:
    """Say what the command itself can do about it. Our settings are out of its reach."""
    if rule.source in (GIT, GIT_CONFIG):
        return "run the git command on the host, which asks the user: enclave unboxexec -- git …"
    if decision.verdict == "deny":
        return ""
    # This goes by the rules alone: a look into the secret folders would be a blocked read.
    warned = "warns and " if lifted_by_grant(policy, real) else ""
    return f"run this, which {warned}asks the user: enclave allow --write {quoted(real)}"


def _read_grant(policy: Policy, real: str, setting: str, *, inside: bool) -> str:
    command = f"enclave allow --read {quoted(real)}"
    if inside:
        warned = "warns and " if lifted_by_grant(policy, real, writing=False) else ""
        return f"run this, which {warned}asks the user: {command}"
    return f"{setting}, or run: {command}" if setting else f"run: {command}"


def _or_grant(policy: Policy, real: str) -> str:
    return "" if is_within(policy.home, real) else f", or run: enclave allow --write {quoted(real)}"


def _read_only(policy: Policy, real: str, name: str, rule: Rule) -> Verdict:
    if rule.source != OUTSIDE:
        return _verdict("deny", f"{name} is read-only", rule, _WRITE_FIXES.get(rule.source, ""))
    if policy.settings.custom_profile:
        cause, fix = f"{_CUSTOM} doesn't allow writing there", "add a rule to the profile"
    else:
        cause, fix = f"it is {OUTSIDE}", "add it to filesystem.allow_write"
    fix += _or_grant(policy, real)
    return Verdict("deny", f"{name} is read-only: {cause}. To allow it, {fix}", None)


def _verdict(verdict: str, state: str, rule: Rule, fix: str = "") -> Verdict:
    source = "a grant; see `enclave grants`" if rule.source == GRANT else visible(rule.source)
    reason = f"{state} ({source})"
    line = re.fullmatch(rf"{_CUSTOM}, line (\d+)", rule.source)
    if verdict == "deny":
        fix = "change the profile" if rule.source.startswith(_CUSTOM) else fix
        reason += f". To allow it, {fix}" if fix else ". Do that outside the sandbox"
    return Verdict(verdict, reason, int(line[1]) if line else None)


def _can_appear(policy: Policy, real: str, rule: Rule) -> bool:
    """Tells whether the sandbox can create a protected path that is missing.

    A mount needs something to stand on, and the launch makes only some of what is missing.
    """
    if rule.if_missing in ("folder", "file"):
        return False
    top = [step for step in lineage(real) if rule.covers(step)][-1]
    existing = next(step for step in lineage(top) if os.path.lexists(step))
    return existing != top and policy.access(existing) is Access.WRITE


def _in_private_folder(
    policy: Policy, real: str, folder: str, *, writing: bool, inside: bool
) -> Verdict:
    own = f"the sandbox has a {short_path(folder)} of its own"
    is_tmp = is_writable_scratch(folder)
    is_scratch = is_tmp or policy.could_create(folder)
    if writing and is_scratch:
        if is_tmp and not policy.tmp_writable:
            reason = f"{_CUSTOM} doesn't allow writing in /private/tmp. Use $TMPDIR, or add a rule"
            return Verdict("deny", reason, None)
        reason = f"{own}: the host doesn't see what is written there, and it ends with the run"
        return Verdict("allow", reason, None)
    if not writing and (real == folder or (is_scratch and (inside or not os.path.lexists(real)))):
        return Verdict("allow", f"{own}, which holds none of the host's files", None)
    setting = "filesystem.allow_write" if writing else "filesystem.allow_read"
    reason = f"{own}, without the host's {short_path(real)}. To allow it, add it to {setting}"
    return Verdict("deny", reason, None)
