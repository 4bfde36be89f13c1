"""The macOS path, as far as it can be checked anywhere: its text, its verdicts and its launch."""

import json
import socket
import subprocess
import sys

import pytest
from support import flags, linux_only, repository, write

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import Policy, profile_parameters
from enclave_tui.policy.rules import Rule, Rules
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sandbox.macos.seatbelt_proof import prove_boundary
from enclave_tui.sbpl import vocabulary
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.services.ports.launch import host_listeners
from enclave_tui.settings.scopes import Selection, load_settings

EXPECTED = r"""(version 1)
(allow default)

; nothing is writable, but for what follows
(deny file-write*)

; the workspace
(allow file-write*
  (subpath (param "WORKDIR")))

; filesystem.deny_write
(deny file-write*
  (subpath (string-append (param "WORKDIR") "/a \"b\"/c\\d"))
  (regex "^/Users/ann/shop \\(1\\)/([^/]+/)*[^/]*\\.pem(/|$)"))

; devices and terminals
(allow file-write*
  (literal "/dev/null")
  (literal "/dev/zero")
  (literal "/dev/tty")
  (literal "/dev/ptmx")
  (literal "/dev/dtracehelper")
  (subpath "/dev/fd")
  (regex #"^/dev/ttys[0-9]+$"))

; a rename would move these out from under their rules
(deny file-write-unlink
  (literal (param "WORKDIR"))
  (literal (string-append (param "WORKDIR") "/a \"b\"")))

; built-in secrets
(deny file-read* file-write* file-link file-clone
  (require-all (subpath (string-append (param "HOME") "/.ssh"))
    (require-not (subpath (string-append (param "HOME") "/.ssh/id.pub")))))

; the way to what is shown in a hidden folder
(allow file-read-metadata
  (literal (string-append (param "HOME") "/.ssh")))

; host sockets, but for network.unix_sockets
(deny network-outbound
  (require-all (subpath "/")
    (require-not (subpath (param "RUNDIR")))
    (require-not (literal "/private/var/run/mDNSResponder"))))

; these start programs outside the sandbox
(deny lsopen appleevent-send job-creation)

; other programs' preferences
(deny user-preference-write)

; other processes
(deny signal process-info* process-info-pidinfo)

; its own processes
(allow signal process-info* process-info-pidinfo
  (target same-sandbox))

; a second way to other processes' arguments and environment
(deny sysctl-read
  (sysctl-name-regex #"procargs"))

; these change a file through a read-only descriptor
(deny system-fcntl
  (fcntl-command 80 110))

; the clipboard
(deny mach-lookup
  (global-name "com.apple.pasteboard.1")
  (global-name "com.apple.coreservices.uauseractivitypasteboardclient.xpc"))

; typing into your terminal
(deny file-ioctl
  (ioctl-command 2147578994))

; the keychain
(deny mach-lookup
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.secd")
  (global-name "com.apple.securityd.xpc"))
"""
AT_LAUNCH = """
; setuid programs
(deny process-exec
  (literal "/bin/ps")
  (literal "/usr/bin/top")
  (literal "/usr/bin/sudo")
  (literal "/usr/bin/su")
  (literal "/usr/bin/login")
  (literal "/usr/bin/crontab")
  (literal "/usr/bin/at")
  (literal "/usr/sbin/traceroute"))
"""


def mac_policy(workspace, settings=None, command=()):
    assignments = tuple(flag.removeprefix("--set=") for flag in flags(settings))
    merged = load_settings(Selection(str(workspace), assignments=assignments))
    return build_policy(merged, command, system="darwin")


def asker(policy):
    decider = Decider(evaluate(seatbelt.launched_profile(policy), profile_parameters(policy)))
    return lambda operation, target="": decider.decide(operation, str(target)).verdict


def test_the_exact_profile_and_arguments(workspace):
    shop = "/Users/ann/shop (1)"
    reads = [
        Rule(True, "/", ""),
        Rule(False, "/Users/ann/.ssh", "built-in secrets"),
        Rule(True, "/Users/ann/.ssh/id.pub", "filesystem.allow_read"),
    ]
    writes = [
        Rule(False, "/", ""),
        Rule(True, shop, "the workspace"),
        Rule(False, f'{shop}/a "b"/c\\d', "filesystem.deny_write"),
        Rule(False, shop, "filesystem.deny_write", "**/*.pem"),
        Rule(False, "/etc/gitconfig", "out of reach anyway"),
    ]
    settings = load_settings(Selection(str(workspace)))
    policy = Policy(
        settings,
        "darwin",
        shop,
        "/Users/ann",
        "/private/tmp/r",
        True,
        (),
        {},
        Rules(reads),
        Rules(writes),
    )
    assert seatbelt.profile(policy) == EXPECTED
    launched = seatbelt.launched_profile(policy)
    tag = '\n  (with message "enclave-r")'
    assert launched.replace(tag, "") == EXPECTED + AT_LAUNCH
    reported = ("(deny file-", "(deny network-", "(deny process-exec")
    assert launched.count(tag) == sum(map((EXPECTED + AT_LAUNCH).count, reported))
    assert seatbelt.arguments(policy) == [
        *("-D", f"WORKDIR={shop}", "-D", "HOME=/Users/ann", "-D", "RUNDIR=/private/tmp/r"),
        *("-D", "PROXY_PORT=0", "-p", f"{launched}\n{seatbelt.other_terminals()}\n", "--"),
    ]


HOSTILE = """(version 1)(allow default)
(allow {} file-link file-clone (subpath "/"))
(allow network-outbound (subpath "/") (remote tcp "*:*") (remote udp "*:*"))
(allow mach-lookup (global-name "com.apple.secd"))
""".format(" ".join([*vocabulary.members("file-read*"), *vocabulary.members("file-write*")]))


@pytest.mark.parametrize("custom", ["", HOSTILE])
@pytest.mark.usefixtures("readable_home")
def test_the_boundary_by_the_evaluator(workspace, home, scratch, custom):
    repository(workspace)
    policy = mac_policy(workspace, {"sandbox_profile": custom, "network.mode": "none"})
    prove_boundary(policy)
    verdict = asker(policy)
    allowed = [
        ("file-write*", workspace / "a"),
        ("file-write*", workspace / ".git/index"),
        ("file-write*", f"{policy.run_folder}/tmp/a"),
        ("file-write-data", "/dev/null"),
        ("file-read*", home / ".zshrc"),
        ("network-outbound", f"{policy.run_folder}/unboxexec.sock"),
    ]
    denied = [
        *((op, home / ".SSH/id") for op in vocabulary.members("file-read*")),
        *((op, workspace / ".git/hooks/x") for op in vocabulary.members("file-write*")),
        ("file-write-create", workspace / ".mcp.json"),
        ("file-write-unlink", workspace / ".git"),
        ("file-write-create", home / ".config/enclave/config.toml"),
        ("file-link", home / ".ssh/id"),
        ("network-outbound", scratch / "run/enclave/a.1.run"),
        ("network-outbound", "/private/var/run/docker.sock"),
        ("network-outbound", "tcp:example.com:443"),
        ("mach-lookup", "com.apple.secd"),
        ("lsopen", ""),
    ]
    assert [case for case in allowed if verdict(*case) != "allow"] == []
    assert [case for case in denied if verdict(*case) != "deny"] == []
    assert verdict("file-write-create", home / "x") == ("allow" if custom else "deny")


PORTS = {"network.host_ports": [5432], "network.publish_ports": [3000]}


@pytest.mark.parametrize("custom", ["", HOSTILE])
@pytest.mark.parametrize("mode", ["allowlist", "none"])
def test_a_closed_network_admits_only_the_proxy_and_listed_ports(workspace, custom, mode):
    policy = mac_policy(workspace, {"sandbox_profile": custom, "network.mode": mode, **PORTS})
    prove_boundary(policy := policy._replace(proxy_port=50123))
    verdict, online = asker(policy), mode == "allowlist"
    reached = {
        (protocol, host, port)
        for protocol in ("tcp", "udp")
        for host in ("127.0.0.1", "[::1]", "example.com")
        for port in (53, 443, 3000, 5432, 8080, 31128, 50123)
        if verdict("network-outbound", f"{protocol}:{host}:{port}") != "deny"
    }
    ports = (3000, 5432, 50123) if online else (3000, 5432)
    assert reached == {("tcp", host, port) for host in ("127.0.0.1", "[::1]") for port in ports}
    assert verdict("network-outbound", seatbelt.DNS_SOCKET) == "deny"
    assert verdict("mach-lookup", "com.apple.dnssd.service") == "deny"
    for operation in ("network-bind", "network-inbound"):
        assert verdict(operation, "tcp:127.0.0.1:3000") == "allow"
        assert verdict(operation, "tcp:127.0.0.1:1455") == ("allow" if online else "deny")


@pytest.mark.parametrize(
    ("rules", "reached"),
    [
        ("", [5432, 50123]),
        ("(deny network*)", []),
        ('(deny network*)(allow network* (remote ip "localhost:*"))', [5432]),
        ('(deny network-outbound (remote tcp "*:5432"))', [50123]),
        pytest.param(None, [5432, 50123], id="a saved copy of the generated profile"),
    ],
)
def test_a_custom_profile_only_narrows_the_allow_list(workspace, rules, reached):
    custom = f"(version 1)(allow default){rules}"
    if rules is None:
        custom = seatbelt.profile(mac_policy(workspace, PORTS))
    policy = mac_policy(workspace, {"sandbox_profile": custom, **PORTS})._replace(proxy_port=50123)
    prove_boundary(policy)
    verdict = asker(policy)
    ports = (5432, 8080, 50123)
    assert [
        p for p in ports if verdict("network-outbound", f"tcp:localhost:{p}") != "deny"
    ] == reached


def test_on_a_mac_a_published_port_must_be_free_and_is_left_to_its_server(workspace):
    with socket.create_server(("127.0.0.1", 0)) as server:
        policy = mac_policy(workspace, {"network.publish_ports": [server.getsockname()[1]]})
        with pytest.raises(EnclaveError, match="in use"):
            host_listeners(policy)
    assert host_listeners(policy) == []


def test_our_additions_never_undo_a_custom_denial(workspace, home):
    custom = "(version 1)(allow default)"
    custom += '(deny file-read* (subpath (string-append (param "HOME") "/.ssh")))'
    settings = {"sandbox_profile": custom, "filesystem.allow_read": ["~/.ssh/id.pub"]}
    assert asker(mac_policy(workspace, settings))("file-read-data", home / ".ssh/id.pub") == "deny"


@pytest.mark.parametrize(
    "trick",
    [
        "(define deny allow)",
        '(define (subpath path) (literal "/nowhere"))',
        '(define (remote protocol address) (literal "/nowhere"))',
        '(define (require-not filter) (literal "/nowhere"))',
        '(allow lsopen (require-not (literal "/nowhere")))',
        '(allow appleevent-send (appleevent-destination "com.apple.Terminal"))',
    ],
)
def test_a_custom_profile_that_would_beat_our_additions_is_refused(workspace, trick):
    with pytest.raises(SettingsError):
        prove_boundary(
            mac_policy(workspace, {"sandbox_profile": f"(version 1)(allow default){trick}"})
        )


STAND_IN = """#!/bin/sh
"exec" "{python}" "$0" "$@"
import json, os, sys
words = sys.argv[1:]
if {complaint!r}:
    sys.exit({complaint!r})
json.dump(words, open("{record}", "w"))
command = words[words.index("--") + 1 :]
os.execvp(command[0], command)
"""
AS_ON_A_MAC = """
import functools, sys
from enclave_tui.policy import build
build.build_policy = functools.partial(build.build_policy, system="darwin")
from enclave_tui import cli
from enclave_tui.sandbox.macos import backend
backend.SANDBOX_EXEC = sys.argv.pop(1)
sys.exit(cli.main())
"""


@pytest.fixture
def run_with_stand_in(scratch):
    def run(*command, complaint=""):
        text = STAND_IN.format(python=sys.executable, complaint=complaint, record=scratch / "argv")
        program = write(scratch / "sandbox-exec", text, 0o755)
        argv = [sys.executable, "-c", AS_ON_A_MAC, program, "run", "--", *command]
        return subprocess.run(argv, capture_output=True, text=True, start_new_session=True)

    return run


@linux_only
def test_the_launch_goes_through_sandbox_exec(run_with_stand_in, scratch, workspace):
    result = run_with_stand_in(
        "sh", "-c", "echo $ENCLAVE_SANDBOX; echo x > .mcp.json; exit 3", "a b"
    )
    assert (result.returncode, result.stdout) == (3, "1\n") and "set aside" in result.stderr
    words = json.loads((scratch / "argv").read_text())
    assert words[:2] == ["-D", f"WORKDIR={workspace}"] and words[8] == "-p"
    assert words[9].startswith("(version 1)") and words[10:12] == ["--", "sh"]
    assert words[-1] == "a b" and int(words[7].removeprefix("PROXY_PORT=")) > 0
    assert run_with_stand_in("no-such-program").returncode == 127
    assert run_with_stand_in(str(write(workspace / "plain"))).returncode == 126


@linux_only
@pytest.mark.parametrize(
    ("complaint", "explanation"),
    [
        ("sandbox-exec: sandbox_apply: Operation not permitted", "nested"),
        ("sandbox-exec: unbound variable: x", "refused the profile"),
    ],
)
def test_a_failure_of_sandbox_exec_is_ours(run_with_stand_in, workspace, complaint, explanation):
    result = run_with_stand_in("touch", "marker", complaint=complaint)
    assert result.returncode == 125 and explanation in result.stderr
    assert not (workspace / "marker").exists()
