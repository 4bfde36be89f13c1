"""Renders a Policy as a Seatbelt profile."""

import os
from collections.abc import Iterable
from itertools import groupby

from enclave_tui.base.locations import cache_folder
from enclave_tui.base.paths import is_within, lineage
from enclave_tui.base.text import visible
from enclave_tui.policy.policy import Policy, profile_parameters
from enclave_tui.policy.rules import GRANT, Access, Rule
from enclave_tui.policy.system_places import TEMPORARY
from enclave_tui.settings.globs import escape_regex, glob_regex

_READS = ("data", "metadata", "xattr")
_WRITES = ("create", "data", "unlink", "mode", "owner", "flags", "times", "xattr", "acl", "setugid")
_TERMINALS = '(regex #"^/dev/ttys[0-9]+$")'
_DEVICES = (
    *(f'(literal "/dev/{name}")' for name in ("null", "zero", "tty", "ptmx", "dtracehelper")),
    '(subpath "/dev/fd")',
    _TERMINALS,
)
_KEYCHAIN_SERVICES = ("com.apple.SecurityServer", "com.apple.secd", "com.apple.securityd.xpc")
_REPORTED = ("(deny file-", "(deny network-", "(deny process-exec")
DNS_SOCKET = "/private/var/run/mDNSResponder"
NETWORK_SERVICES = ("com.apple.dnssd.service", "com.apple.nsurlsessiond")
# TIOCSTI by number: its name doesn't compile on macOS 13 and 14.
_TIOCSTI = 2147578994
# F_MAKECOMPRESSED and F_TRANSFEREXTENTS
WRITING_FCNTLS = (80, 110)
CLIPBOARD_SERVICES = (
    "com.apple.pasteboard.1",
    "com.apple.coreservices.uauseractivitypasteboardclient.xpc",
)
# No sandbox can start these, but the kernel's own denial names neither the program nor the run.
SETUID_PROGRAMS = (
    *("/bin/ps", "/usr/bin/top", "/usr/bin/sudo", "/usr/bin/su", "/usr/bin/login"),
    *("/usr/bin/crontab", "/usr/bin/at", "/usr/sbin/traceroute"),
)


def arguments(policy: Policy, closed_ports: Iterable[int] = ()) -> list[str]:
    """Returns the arguments of sandbox-exec, which the command follows."""
    defined = [
        word for pair in profile_parameters(policy).items() for word in ("-D", "=".join(pair))
    ]
    return [
        *defined,
        "-p",
        f"{launched_profile(policy, closed_ports)}\n{other_terminals()}\n",
        "--",
    ]


def other_terminals() -> str:
    """Returns the rule that closes other terminals, where a command could read what is typed."""
    ours = [f"(literal {string(os.ttyname(each))})" for each in range(3) if os.isatty(each)]
    # macOS gives a sandbox this extension for each terminal that it creates.
    others = _except(_TERMINALS, ['(extension "com.apple.sandbox.pty")', *ours])
    return _rule("deny file-read-data file-write-data", [others], "your other terminals")


def log_tag(policy: Policy) -> str:
    """Return what Seatbelt appends to each of this run's denials in the system log."""
    return f"enclave-{os.path.basename(policy.run_folder)}"


def launched_profile(policy: Policy, closed_ports: Iterable[int] = ()) -> str:
    """Returns a launch's profile, with the tag that marks its denials in the system's log."""
    if policy.network == "allowlist" and policy.settings.custom_profile:
        from enclave_tui.policy.custom_profile import OwnNetwork

        if not OwnNetwork(policy).admits_proxy():
            policy = policy._replace(proxy_port=0)
    closed = (f'(remote tcp "*:{port}")' for port in closed_ports)
    setuid, tag = (f"(literal {string(path)})" for path in SETUID_PROGRAMS), log_tag(policy)
    # These stay out of a saved copy, which may be used later, or on Linux.
    last = (
        _filtered("deny process-exec", setuid, "setuid programs"),
        _filtered("deny network-outbound", closed, "the ports that the host listens on"),
    )
    return profile(policy, tag) + "".join(f"\n{_tagged(block, tag)}\n" for block in last if block)


def profile(policy: Policy, tag: str = "") -> str:
    if not policy.sandboxed:
        return "(version 1)\n\n; sandbox.enabled = false: no profile is applied\n(allow default)\n"
    writer = _Writer(policy)
    custom = policy.settings.custom_profile
    if custom:
        start = custom.replace("\r\n", "\n").rstrip("\n")
        first = ";;; Added by enclave: the rest of the boundary."
    else:
        start = "(version 1)\n(allow default)"
        first = _rule("deny file-write*", (), "nothing is writable, but for what follows")
    blocks = [first, *writer.writes(), *writer.reads(), *writer.network(), *writer.escapes()]
    return "\n\n".join([start, *(_tagged(block, tag) for block in blocks if block)]) + "\n"


def _tagged(block: str, tag: str) -> str:
    if tag and block.partition("\n")[2].startswith(_REPORTED):
        return f"{block[:-1]}\n  (with message {string(tag)}))"
    return block


def appended(policy: Policy) -> str:
    """Returns what follows the last line of the policy's custom profile."""
    custom = policy.settings.custom_profile.replace("\r\n", "\n")
    return profile(policy).removeprefix(custom.rstrip("\n"))


def starter(policy: Policy) -> str:
    """Returns the generated rules that a custom profile replaces. All else gets appended."""
    from enclave_tui.policy.custom_profile import KEEP_AGENT_STATE, is_agent_state

    writer, ours = _Writer(policy), (policy.run_folder, os.path.realpath(cache_folder()))
    # A mount can't follow a pattern, so on Linux its matches stand for it.
    rules = [
        rule
        for rule in policy.writes.effective()
        if rule.allow and rule.source not in (GRANT, TEMPORARY) and not is_agent_state(policy, rule)
        if not any(is_within(rule.path, folder) for folder in ours)
        if not rule.matched or policy.system == "linux"
    ]
    temporary = ['(subpath "/private/tmp")', *map(writer.filter, _mac_temporary(policy))]
    blocks = [
        "; Your own write rules. enclave appends the rest of the boundary:\n"
        "; hidden secrets, protected paths, devices, $TMPDIR and the network.\n"
        "(version 1)\n(allow default)",
        _rule("deny file-write*", (), "nothing is writable, but for what follows"),
        _filtered("allow file-write*", temporary, TEMPORARY),
        f"; the state of whichever agent runs: enclave appends its rules\n{KEEP_AGENT_STATE}",
    ]
    for source, group in groupby(rules, lambda rule: rule.source):
        filters = (
            writer.literal(rule.path)
            if rule.if_missing == "file" and not os.path.isdir(rule.path)
            else writer.filter(rule)
            for rule in group
        )
        blocks.append(_filtered("allow file-write*", filters, source))
    return "\n\n".join(blocks) + "\n"


def _mac_temporary(policy: Policy) -> list[Rule]:
    temporary = (rule for rule in policy.writes if rule.source == TEMPORARY)
    return [rule for rule in temporary if not is_within(rule.path, policy.run_folder)]


def string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _rule(head: str, filters: Iterable[str], reason: str) -> str:
    body = "".join(f"\n  {each}" for each in filters)
    return f"; {visible(reason)}\n({head}{body})"


def _filtered(head: str, filters: Iterable[str], reason: str) -> str:
    """Returns a rule, or "" if it has no filter and so would cover everything."""
    distinct = list(dict.fromkeys(filters))
    return _rule(head, distinct, reason) if distinct else ""


def _except(main: str, exceptions: list[str]) -> str:
    rest = "".join(f"\n    (require-not {each})" for each in dict.fromkeys(exceptions))
    return f"(require-all {main}{rest})" if exceptions else main


class _Writer:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.custom = bool(policy.settings.custom_profile)
        self.parameters = sorted(profile_parameters(policy).items(), key=lambda pair: -len(pair[1]))
        self.read, self.write = "file-read*", "file-write*"
        if self.custom:
            # A specific operation beats a wildcard in either order, so ours must be specific too.
            self.read += "".join(f" file-read-{name}" for name in _READS)
            self.write += "".join(f" file-write-{name}" for name in _WRITES)
            # Not every macOS knows this one, so it is named only where the profile names it.
            if "file-write-finderinfo" in policy.settings.custom_profile:
                self.write += " file-write-finderinfo"
        self.write_rules = _without_matches(policy.writes.effective()[1:])
        if not self.custom:
            self.write_rules = _without_idle_denials(self.write_rules)
        self.read_rules = _without_matches(policy.reads.effective())

    def path(self, path: str) -> str:
        for name, value in self.parameters:
            if path == value:
                return f'(param "{name}")'
            if is_within(path, value):
                return f'(string-append (param "{name}") {string(path[len(value) :])})'
        return string(path)

    def literal(self, path: str) -> str:
        return f"(literal {self.path(path)})"

    def filter(self, rule: Rule) -> str:
        if not rule.pattern:
            return f"(subpath {self.path(rule.path)})"
        # A parameter can't be escaped inside a regex, so the folder is spelled out.
        regex = f"^{escape_regex(rule.path.rstrip('/'))}/{glob_regex(rule.pattern)}(/|$)"
        return f"(regex {string(regex)})"

    def writes(self) -> list[str]:
        blocks = []
        for (allow, source), rules in groupby(self.write_rules, lambda r: (r.allow, r.source)):
            head = f"{'allow' if allow else 'deny'} {self.write}"
            blocks.append(_filtered(head, map(self.filter, rules), source))
        blocks.append(_filtered(f"allow {self.write}", _DEVICES, "devices and terminals"))
        links = (self.literal(link) for link in self.policy.pinned if self._may_write(link))
        blocks.append(_filtered(f"deny {self.write}", links, "links to what is protected"))
        return [
            *blocks,
            _filtered(
                "deny file-write-unlink",
                self._pins(),
                "a rename would move these out from under their rules",
            ),
        ]

    def _may_write(self, path: str) -> bool:
        return self.custom or self.policy.access(path) is Access.WRITE

    def _pins(self) -> list[str]:
        matches = (rule for rule in (*self.policy.writes, *self.policy.reads) if rule.matched)
        rules = (*self.write_rules, *self.read_rules, *matches)
        # A writable root counts too: swapped for a link, it would widen the next run.
        roots = {rule.path for rule in self.write_rules if rule.allow and rule.if_missing != "file"}
        starts = {*(rule.path for rule in rules if not rule.allow), *self.policy.pinned}
        folders = {folder for start in starts for folder in lineage(start)} | roots
        folders -= {rule.path for rule in rules if not rule.allow and not rule.pattern}
        return [self.literal(folder) for folder in sorted(folders) if self._may_write(folder)]

    def reads(self) -> list[str]:
        """Returns denials with exceptions, since an allow could undo a custom profile's denial."""
        hiding = [
            (rule.source, _except(self.filter(rule), self._shown_after(index)))
            for index, rule in enumerate(self.read_rules)
            if not rule.allow
        ]
        head = f"deny {self.read} {self.write} file-link file-clone"
        blocks = [
            _filtered(head, (each for _, each in group), source)
            for source, group in groupby(hiding, lambda pair: pair[0])
        ]
        shown = [rule.path for rule in self.read_rules if rule.allow]
        steps = {step for path in (*shown, *self.policy.shown_links) for step in lineage(path)}
        closed = sorted(step for step in steps if self.policy.access(step) is Access.HIDDEN)
        reason = "the way to what is shown in a hidden folder"
        blocks.append(_filtered("allow file-read-metadata", map(self.literal, closed), reason))
        if self.custom:
            own = [f"(subpath {self.path(self.policy.run_folder)})"]
            blocks.append(_filtered(f"allow {self.read}", own, "this run's own folder"))
        return blocks

    def _shown_after(self, index: int) -> list[str]:
        hidden = self.read_rules[index]
        return [
            self.filter(rule)
            for rule in self.read_rules[index + 1 :]
            if rule.allow
            and (is_within(rule.path, hidden.path) or is_within(hidden.path, rule.path))
        ]

    def network(self) -> list[str]:
        policy = self.policy
        reachable = [
            f"(subpath {self.path(path)})" for path in (policy.run_folder, *policy.sockets)
        ]
        if policy.network == "open":
            reachable.append(self.literal(DNS_SOCKET))
        sockets = [_except('(subpath "/")', reachable)]
        blocks = [
            _filtered(
                "deny network-outbound", sockets, "host sockets, but for network.unix_sockets"
            )
        ]
        if policy.network != "open":
            blocks += _closed_network(policy)
        if self.custom:
            own = [self.literal(f"{policy.run_folder}/unboxexec.sock")]
            blocks.append(_rule("allow network-outbound", own, "unboxexec"))
            blocks.append(_rule("allow system-socket", ["(socket-domain AF_UNIX)"], "unboxexec"))
        return blocks

    def escapes(self) -> list[str]:
        services = () if self.policy.keychain else _KEYCHAIN_SERVICES
        # pidinfo gives a process's environment. Named, it beats any rule for the wildcard.
        processes = "signal process-info* process-info-pidinfo"
        return [
            _rule(
                "deny lsopen appleevent-send job-creation",
                (),
                "these start programs outside the sandbox",
            ),
            _rule("deny user-preference-write", (), "other programs' preferences"),
            _rule(f"deny {processes}", (), "other processes"),
            _rule(f"allow {processes}", ["(target same-sandbox)"], "its own processes"),
            _rule(
                "deny sysctl-read",
                ['(sysctl-name-regex #"procargs")'],
                "a second way to other processes' arguments and environment",
            ),
            _rule(
                "deny system-fcntl",
                [f"(fcntl-command {' '.join(map(str, WRITING_FCNTLS))})"],
                "these change a file through a read-only descriptor",
            ),
            _rule("deny mach-lookup", _global_names(CLIPBOARD_SERVICES), "the clipboard"),
            _rule("deny file-ioctl", [f"(ioctl-command {_TIOCSTI})"], "typing into your terminal"),
            _filtered("deny mach-lookup", _global_names(services), "the keychain"),
        ]


def _global_names(services: Iterable[str]) -> list[str]:
    return [f"(global-name {string(name)})" for name in services]


def listed_ports(policy: Policy) -> list[int]:
    """Returns the only local ports that Seatbelt admits, since it can't tell whose a server is."""
    return [*policy.settings["network.host_ports"], *policy.settings["network.publish_ports"]]


def _closed_network(policy: Policy) -> list[str]:
    mode = f'network.mode = "{policy.network}"'
    reachable = [f'(remote tcp "localhost:{port}")' for port in listed_ports(policy)]
    if policy.network == "allowlist" and policy.proxy_port:
        # By its parameter, so that a saved copy of this profile serves other runs too.
        reachable.insert(0, '(remote tcp (string-append "localhost:" (param "PROXY_PORT")))')
    ways = "the proxy and listed ports" if policy.network == "allowlist" else "listed ports"
    if policy.shares_loopback:
        reachable.append('(remote tcp "localhost:*")')
        ways = "localhost. A launch also denies the ports that the host listens on"
    blocks = _only(policy, "network-outbound", "remote", reachable, f"{mode}: only {ways}")
    # Under the allow-list any port may listen, because a login returns to a random one.
    if policy.network == "none":
        ports = ["*"] if policy.shares_loopback else policy.settings["network.publish_ports"]
        inbound = [f'(local tcp "localhost:{port}")' for port in ports]
        blocks += _only(policy, "network-inbound network-bind", "local", inbound, mode)
    services = _global_names(NETWORK_SERVICES)
    return [
        *blocks,
        _rule("deny mach-lookup", services, "they resolve names, or fetch, for others"),
    ]


def _only(policy: Policy, operations: str, end: str, ports: list[str], reason: str) -> list[str]:
    """Returns the rules that deny every address at the local or remote end, but these ports."""
    everywhere = f'({end} ip "*:*")'
    if policy.settings.custom_profile:
        # An allow could undo the profile's own denial.
        return [_rule(f"deny {operations}", [_except(everywhere, ports)], reason)]
    # Seatbelt has been seen to ignore a port under require-not, but never a single port's allow.
    return [
        _rule(f"deny {operations}", [everywhere], reason),
        _filtered(f"allow {operations}", ports, "the ports that stay open"),
    ]


def _without_matches(rules: list[Rule]) -> list[Rule]:
    """Drops the matches of patterns, since Seatbelt matches patterns itself."""
    return [rule for rule in rules if not rule.matched]


def _without_idle_denials(rules: list[Rule]) -> list[Rule]:
    """Leaves out a denial that no earlier allow reaches into."""
    kept: list[Rule] = []
    allowed: list[str] = []
    for rule in rules:
        if rule.allow:
            allowed.append(rule.path)
        if any(is_within(rule.path, path) or is_within(path, rule.path) for path in allowed):
            kept.append(rule)
    return kept
