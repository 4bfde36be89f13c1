"""Puts refusals into words: for the end of a run, and for an agent that has just met one."""

import os
import re
from collections.abc import Sequence

from enclave_tui.base.paths import is_within
from enclave_tui.base.text import quoted, short_path, visible
from enclave_tui.blocked.confirming import Confirmed
from enclave_tui.blocked.refusal import MORE, Refusal
from enclave_tui.blocked.remedy import Remedy, advice_for
from enclave_tui.decision.port import port_in
from enclave_tui.policy.home.places import HOME
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access

MAX_SUMMARY_ROWS = 6
_CREATES = {"file": "touch", "folder": "mkdir -p"}


def headline(refusal: Refusal) -> str:
    if refusal.operation == MORE:
        return f"{refusal.count:,} more {refusal.target}"
    times = f" ×{refusal.count:,}" if refusal.count > 1 else ""
    server = f" ({visible(refusal.program)})" if refusal.program else ""
    return f"{refusal.operation} {short_path(refusal.target)}{server}{times}"


def summary(rows: Sequence[Refusal], home: str) -> list[str]:
    blocked = [row for row in rows if row.state == "blocked" and not row.noise]
    listed = [row for row in blocked if row.operation != MORE]
    # The latest are the likeliest to have ended the command.
    latest = sorted(listed, key=lambda row: row.time)[-MAX_SUMMARY_ROWS:]
    lines = []
    for row in sorted(latest, key=lambda row: row.id):
        lines.append(f"blocked {headline(row)} ({visible(row.rule)})")
        if row.danger:
            lines.append(f"  DANGER: {visible(row.danger)}")
        if row.proposal or row.advice:
            lines.append(f"  {_command(row, home) if row.proposal else visible(row.advice)}")
    if rest := sum(row.count for row in blocked if row not in latest):
        lines.append(f"and {rest:,} more: see `enclave log`")
    return lines


def _command(row: Refusal, home: str) -> str:
    """Returns the command that allows a row. It has --always, since the run has ended."""
    if row.operation == "connect" and (local := port_in(row.proposal)):
        return f"enclave allow --port {local.port or 'all'} --always"
    if row.operation == "connect":
        return f"enclave allow --domain {quoted(row.proposal)} --always"
    word = _shell_word(row.proposal, home)
    first = f"{_CREATES[row.create]} {word} && " if row.create else ""
    # Without --danger, so that a pasted line still asks.
    return f"{first}enclave allow --{row.operation} {word} --always"


def _shell_word(path: str, home: str) -> str:
    start, rest = ("~/", path[len(home) + 1 :]) if path.startswith(f"{home}/") else ("", path)
    if visible(rest) == rest:
        return start + quoted(rest)
    # Byte by byte, which means the same to every locale, and to macOS's old bash.
    escaped = re.sub(rb"[^\w ./-]", lambda byte: b"\\x%02x" % ord(byte[0]), os.fsencode(rest))
    return f"{start}$'{escaped.decode()}'"


def for_agent(policy: Policy, refused: Confirmed, remedy: Remedy) -> str:
    """Explains a refusal to an agent. A hidden place gets no proposal, which would leak it."""
    if refused.rule.source == HOME:
        return hidden_hint(policy, refused.path, writing=refused.writing)
    if refused.access is not Access.READ or not policy.reads.deciding(remedy.place).allow:
        fix = advice_for(refused)
    elif remedy.proposal:
        word = _shell_word(remedy.proposal, policy.home)
        fix = f"To ask the user, run: enclave allow --write {word}"
    else:
        fix = remedy.advice
    verb = "writing" if refused.writing else "reading"
    rule = visible(refused.rule.source)
    # Quoted, because a tool's output chose these words and the model takes them for ours.
    path = _shell_word(refused.path, policy.home)
    return f"The sandbox blocked {verb} {path} ({rule}). {fix}"


def hidden_hint(policy: Policy, path: str, *, writing: bool) -> str:
    """Tells an agent how to ask for a hidden path, in the same words whether or not it exists."""
    word = _shell_word(path, policy.home)
    start = f"The sandbox hides the place of {word}, so it may exist outside ({HOME})."
    if is_within(policy.home, path):
        return f"{start} To ask the user for a folder in it, run: enclave allow --read PATH"
    return f"{start} To ask the user, run: enclave allow --{'write' if writing else 'read'} {word}"
