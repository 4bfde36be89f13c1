"""The smallest change to the settings that would have let a run through."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import lineage
from enclave_tui.base.text import command_line, short_path
from enclave_tui.blocked.suggestion_needs import (
    ALLOWED,
    NO_SETTING,
    REMEMBERED,
    TOO_MANY,
    Need,
    needs_of,
)
from enclave_tui.blocked.suggestion_paths import is_open, literal_path, opening, with_values
from enclave_tui.decision.connection import decide_connection
from enclave_tui.decision.grants import Grant, GrantStore
from enclave_tui.decision.kinds import HostCommand
from enclave_tui.decision.port import port_in
from enclave_tui.guard.host_command import decide_command
from enclave_tui.guard.parts import parts_of
from enclave_tui.guard.rules import entry_for
from enclave_tui.guard.ruling import Guard
from enclave_tui.guard.syntax import commands_in
from enclave_tui.policy.policy import Policy
from enclave_tui.protocol.log import Entry
from enclave_tui.protocol.log_reading import Tail, files_of, parse
from enclave_tui.protocol.log_values import LEFT_OUT
from enclave_tui.settings.domains import DEFAULT_PORTS, is_address, parse_entry
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.edit.draft_file import joined
from enclave_tui.settings.globs import escape_regex
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.validate import problem_with

MAX_SUGGESTIONS = 200
_NEVER_APPROVED = "Nobody approved this command."


class Suggestion(NamedTuple):
    # write, read, connect, host or command
    kind: str
    # It may hold text from the sandbox, as may all that follows.
    subject: str
    # Each is a list setting, and the entry to add to it.
    additions: tuple[tuple[str, str | int], ...]
    approved: bool
    # Why it isn't picked to begin with. A danger takes a confirmation as well.
    caution: str = ""
    danger: str = ""

    @property
    def picked(self) -> bool:
        return not (self.caution or self.danger)


class Advice(NamedTuple):
    suggestions: list[Suggestion]
    # How many things were left out, by the reason.
    left_out: Counter[str]


def advice_for_run(settings: Settings, run_id: str) -> Advice:
    """Suggests settings from a run's log. It blocks, and may raise EnclaveError."""
    lines = Tail().new_lines(files_of(settings.workspace, run_id))
    # Most of a long log is what rules and grants settled, which need not be parsed.
    routine = (b'"by": "rule"', b'"by": "grant"')
    telling = (x for x in lines if b'"target": ' in x or not any(each in x for each in routine))
    return advise(settings, list(map(parse, telling)))


def advise(settings: Settings, entries: Sequence[Entry]) -> Advice:
    started = next((entry.summary for entry in entries if entry.event == "started"), "")
    adviser = _Adviser(settings, started.split())
    needs = needs_of(entries, adviser.left_out)
    # What the user approved comes first, and a folder before what lies in it.
    needs.sort(key=lambda need: (not need.approved, need.kind == "read", _depth(need)))
    found: dict[object, Suggestion] = {}
    for need in needs:
        if len(found) >= MAX_SUGGESTIONS:
            adviser.left_out[TOO_MANY] += 1
        else:
            for each in adviser.suggest(need):
                found.setdefault(each.additions, each)
    return Advice(sorted(found.values(), key=lambda each: not each.picked), +adviser.left_out)


def _depth(need: Need) -> int:
    return int(need.subject.count("/")) if need.kind in ("write", "read") else 0


def drafted(draft: Draft, scope: str, suggestions: Iterable[Suggestion]) -> Draft:
    """Returns a copy of the draft with the additions made in one scope, or raises EnclaveError.

    They can't be made once and then moved: a list that replaces weaker ones must start from what
    that very scope inherits.
    """
    draft = draft.copy()
    draft.scope = scope
    entries: dict[str, list[str | int]] = {}
    for key, entry in (addition for each in suggestions for addition in each.additions):
        entries.setdefault(key, []).append(entry)
    for key, pending in entries.items():
        # Entry by entry, the file would be rewritten for each.
        while pending and key not in draft.file.values:
            draft.add(key, pending.pop(0))
        if pending:
            draft.set(key, joined(draft.file.values[key], tuple(dict.fromkeys(pending))))
    return draft


class _LeftOut(Exception):
    """Says why a need gets no suggestion."""


class _Adviser:
    def __init__(self, settings: Settings, command: Sequence[str]) -> None:
        store = GrantStore(settings.workspace)
        self._command, self._grants = command, store.all()
        self._policy = store.policy(settings, command)
        # What the suggestions picked so far would open.
        self._opened: dict[str, set[str]] = {"write": set(), "read": set()}
        self.left_out: Counter[str] = Counter()

    def suggest(self, need: Need) -> Iterator[Suggestion]:
        methods = {"network": self._domain, "unboxexec": self._host, "command": self._reviewed}
        methods["port"] = self._port
        try:
            # Its grant either covers it or has been revoked.
            if need.details.get("choice") == "always":
                raise _LeftOut(REMEMBERED)
            for each in methods.get(need.kind, self._path)(need):
                if any(problem_with(key, [entry]) for key, entry in each.additions):
                    raise _LeftOut(NO_SETTING)
                yield each
        except _LeftOut as reason:
            self.left_out[str(reason)] += 1
        except EnclaveError:
            self.left_out[NO_SETTING] += 1

    def _path(self, need: Need) -> Iterator[Suggestion]:
        operation, path = need.kind, need.subject
        if is_open(self._policy, operation, path):
            raise _LeftOut(ALLOWED)
        keys, danger = opening(self._policy, self._command, operation, path)
        danger = danger or need.details.get("danger", "")
        if not danger:
            if self._opened[operation].intersection(lineage(path)):
                return
            for each in {"read", operation}:
                self._opened[each].add(path)
        additions = tuple((key, literal_path(path)) for key in keys)
        yield Suggestion(operation, short_path(path), additions, need.approved, danger=danger)

    def _domain(self, need: Need) -> Iterator[Suggestion]:
        host, port = parse_entry(need.subject)
        # Any name below a wildcard stands for it.
        asked = host.replace("*", "any-name"), port or DEFAULT_PORTS[-1]
        _require_question(decide_connection(self._policy, self._grants, *asked).verdict)
        caution = ""
        if host == "*":
            caution = "It would allow every host."
        elif not need.approved and (is_address(host) or "." not in host):
            caution = "It may be a machine of your own network."
        additions = (("network.allowed_domains", need.subject),)
        yield Suggestion("connect", need.subject, additions, need.approved, caution)

    def _port(self, need: Need) -> Iterator[Suggestion]:
        wanted, settings = port_in(need.subject), self._policy.settings
        # A suggestion only adds to lists, and network.loopback is none.
        if not (wanted and wanted.port):
            raise _LeftOut(NO_SETTING)
        is_granted = any(each.subject.identity() == wanted.identity() for each in self._grants)
        if is_granted or wanted.port in settings["network.host_ports"]:
            raise _LeftOut(ALLOWED)
        additions = (("network.host_ports", wanted.port),)
        caution = "The sandbox would get all that this server offers."
        yield Suggestion("connect", need.subject, additions, need.approved, caution, wanted.danger)

    def _host(self, need: Need) -> Iterator[Suggestion]:
        argv, details = list(need.subject), need.details
        names = list(details.get("env", ()))
        command = HostCommand(
            argv,
            details.get("program", ""),
            details.get("dir", ""),
            dict.fromkeys(names, ""),
            digest=details.get("digest", ""),
        )
        _require_question(decide_command(self._policy, self._grants, command).verdict)
        line = " ".join(argv)
        # A program that the sandbox can change is asked about whatever the patterns say.
        if command.digest or not _is_whole(line):
            raise _LeftOut(NO_SETTING)
        additions = []
        if decide_command(self._policy, (), replace(command, env={})).verdict != "allow":
            additions.append(("unboxexec_allowed_commands", f"^{escape_regex(line)}$"))
        names = [x for x in names if x not in self._policy.settings["unboxexec_allowed_env"]]
        additions += [("unboxexec_allowed_env", name) for name in names]
        caution = ""
        if not need.approved:
            caution = _NEVER_APPROVED
        elif names:
            caution = f"Every allowed host command could then set {', '.join(names)} to anything."
        elif any(" " in word for word in argv):
            caution = "A pattern can't tell a space in a word from one between words."
        yield Suggestion("host", command_line(argv), tuple(additions), need.approved, caution)

    def _reviewed(self, need: Need) -> Iterator[Suggestion]:

        line, folder = need.details.get("line", ""), need.details.get("dir", "/")
        _require_question(verdict_on(self._policy, line, folder, self._grants))
        entries = entries_for(self._policy, line, folder, self._grants)
        if not entries or not all(map(_is_whole, entries)):
            raise _LeftOut(NO_SETTING)
        for entry in entries:
            caution = "" if " " in entry else "It would allow this program with any arguments."
            caution = caution if need.approved else _NEVER_APPROVED
            yield Suggestion("command", entry, ((ALLOWED_COMMANDS, entry),), need.approved, caution)


ALLOWED_COMMANDS = "guard.allowed_commands"
# Each entry is tried, and a line with more is no routine to allow for good.
_MAX_ENTRIES = 20


def verdict_on(
    policy: Policy, line: str, folder: str, grants: Sequence[Grant], entries: Sequence[str] = ()
) -> str:
    """Rules on a line as if review were on and these entries were allowed."""
    values: dict[str, object] = {"guard.mode": "on", ALLOWED_COMMANDS: tuple(entries)}
    guard = Guard(policy._replace(settings=with_values(policy.settings, values)))
    return guard.rule_line(line, folder, grants).decision.verdict


def entries_for(policy: Policy, line: str, folder: str, grants: Sequence[Grant]) -> list[str]:
    """Returns the fewest entries that allow the line, or none if entries can't allow it."""
    commands = (part.command for part in parts_of(commands_in(line)) if not part.command.guessed)
    entries = list(dict.fromkeys(filter(None, (entry_for(each.argv) for each in commands))))
    if len(entries) > _MAX_ENTRIES or verdict_on(policy, line, folder, grants, entries) != "allow":
        return []
    for entry in entries[::-1]:
        others = [each for each in entries if each != entry]
        if verdict_on(policy, line, folder, grants, others) == "allow":
            entries = others
    return entries


def _require_question(verdict: str) -> None:
    if verdict != "ask":
        raise _LeftOut(ALLOWED if verdict == "allow" else NO_SETTING)


def _is_whole(line: str) -> bool:
    """Tells whether the log has all of a line. It leaves out the values of variables."""
    return f"={LEFT_OUT}" not in line and line.isprintable()
