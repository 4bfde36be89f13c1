import pytest

from enclave_tui.sbpl import imports
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate

READ, OUT = "file-read-data", "network-outbound"
A = '(subpath "/a")'
BASE = '(deny default)(import "system.sb")'
PROXY = '(allow network-outbound (remote tcp "localhost:80"))'
EXCEPT = f'(allow file-read* (require-all {A} (require-not (literal "/a/key"))))'


@pytest.fixture(autouse=True)
def no_mac(monkeypatch, scratch):
    monkeypatch.setattr(imports, "APPLE_FOLDERS", (str(scratch / "apple"),))


@pytest.mark.parametrize(
    ("rules", "operation", "target", "expected"),
    [
        ("", READ, "/a", "deny"),
        # Precedence.
        (f'(allow file-read* (subpath "/a/b"))(deny file-read* {A})', READ, "/a/b/c", "deny"),
        (f"(allow file-read* {A})(deny file-read*)", READ, "/a/b", "allow"),
        ("(allow file-read*)(deny file-read*)", READ, "/a", "deny"),
        (f"(deny file-read-data)(allow file-read* {A})", READ, "/a", "deny"),
        (f"(deny file-read-data)(allow file-read* {A})", "file-read-xattr", "/a", "allow"),
        (f"(deny file-read* {A})(allow file* {A})", READ, "/a", "deny"),
        ("(allow file*)", "file-ioctl", "/a", "allow"),
        ("(allow process-exec)", "process-exec-interpreter", "/a", "allow"),
        ("(allow ipc-posix-shm)", "ipc-posix-shm-write-data", "/name", "allow"),
        # Wildcards as the question.
        (f"(allow file-write* {A})", "file-write*", "/a", "allow"),
        (f"(allow file-write* {A})(deny file-write-unlink)", "file-write*", "/a", "deny"),
        # Paths.
        (f"(allow file-read* {A})", READ, "/ab", "deny"),
        (f"(allow file-read* {A})", READ, "/A/b", "allow"),
        (f"(allow file-read* {A})", READ, "/a/../b", "deny"),
        ('(allow file-read* (subpath "/caf\u00e9"))', READ, "/CAFE\u0301/x", "allow"),
        ('(allow file-read* (prefix "/a"))', READ, "/ab", "allow"),
        ('(allow file-read* (subpath "/"))', READ, "/a", "allow"),
        ('(allow file-read* (literal "/x" "/a"))', READ, "/a", "allow"),
        ('(allow file-read* (path-ancestors "/a/b/c"))', READ, "/a/b", "allow"),
        ('(allow file-read* (path-ancestors "/a/b/c"))', READ, "/a/b/c", "deny"),
        (r'(allow file-read* (regex #"\.env$"))', READ, "/a/.ENV", "allow"),
        ('(allow file-read* (regex "^/x|/b"))', READ, "/a/b", "allow"),
        ('(allow file-read* (regex "^/ab?c"))', READ, "/ac", "allow"),
        ('(allow file-read* (regex "^(/a*)*$"))', READ, "/" + "a" * 900 + "b", "deny"),
        (EXCEPT, READ, "/a/key", "deny"),
        (EXCEPT, READ, "/a/b", "allow"),
        (f"(with-filter {A} (allow file-read*))", READ, "/b", "deny"),
        (f"(with-filter {A} (allow file-read*))", READ, "/a", "allow"),
        # The network.
        (PROXY, OUT, "tcp:[::1]:80", "allow"),
        (PROXY, OUT, "udp:127.0.0.1:80", "deny"),
        (PROXY, OUT, "tcp:example.com:80", "deny"),
        (PROXY, OUT, "tcp:localhost:81", "deny"),
        ("(allow network* (remote ip))", OUT, "/run/s", "deny"),
        ("(allow network* (remote unix-socket))", OUT, "/run/s", "allow"),
        ("(allow network* (remote unix-socket))", OUT, "tcp:example.com:80", "deny"),
        ('(allow network* (remote unix-socket (path-literal "/s")))', OUT, "/t", "deny"),
        ('(allow network* (local ip "localhost:*"))', "network-bind", "tcp:127.0.0.1:1", "allow"),
        ('(allow network* (local ip "localhost:*"))', OUT, "tcp:example.com:80", "unknown"),
        ("(allow network* (socket-domain AF_INET))", OUT, "tcp:[::1]:80", "deny"),
        # Names.
        ('(allow mach-lookup (global-name-prefix "com.a."))', "mach-lookup", "com.a.b", "allow"),
        ('(allow mach-lookup (global-name "com.a"))', "mach-lookup", "COM.A", "deny"),
        ('(allow default (sysctl-name "hw.x"))', "mach-lookup", "hw.x", "deny"),
        ("(allow signal (target same-sandbox))", "signal", "self", "allow"),
        ("(deny default)", "process-info-pidinfo", "", "allow"),
        ("(deny default)(deny process-info*)", "process-info-pidinfo", "", "deny"),
        ("(deny default)", "file-map-executable", "/a", "unknown"),
        # Unknown only where it could change the answer.
        (BASE, READ, "/a", "unknown"),
        (f"{BASE}(system-network)(allow file-read* {A})", READ, "/a", "allow"),
        (f"{BASE}(deny file-read-data {A})", READ, "/a", "deny"),
        (f"{BASE}(deny file-read* {A})", READ, "/a", "unknown"),
        ('(allow default)(import "other.sb")', READ, "/a", "unknown"),
        ('(allow file-read* (extension "e"))', READ, "/a", "unknown"),
        (f'(allow file-read* {A} (extension "e"))', READ, "/a", "allow"),
        (f'(allow file-read* (require-all {A} (extension "e")))', READ, "/b", "deny"),
        (f'(allow file-read* (extension "e"))(deny file-read* {A})', READ, "/a", "deny"),
        ('(allow default)(deny file-read* (moon-phase "full"))', READ, "/a", "unknown"),
    ],
    ids=lambda value: value[:60],
)
def test_verdict(rules, operation, target, expected):
    assert Decider(evaluate(f"(version 1){rules}")).decide(operation, target).verdict == expected


def test_exact_case_is_for_linux():
    profile = evaluate(f'(version 1)(allow file-read* {A} (regex "^/b"))')
    verdicts = [
        Decider(profile, exact_case=True).decide(READ, path).verdict for path in ("/a", "/A", "/B")
    ]
    assert verdicts == ["allow", "deny", "deny"]


def test_the_verdict_names_the_deciding_rule():
    profile = evaluate(f'(version 1)\n(allow default)\n(deny file-read*\n (literal "/z") {A})')
    assert Decider(profile).decide(READ, "/a/b") == (
        "deny",
        f"denied by (deny file-read* {A}) on line 3",
        3,
    )
    assert Decider(evaluate("(version 1)")).decide(READ, "/a").line is None


@pytest.mark.parametrize(
    ("operation", "target", "said"),
    [("file-reed-data", "/a", READ), (READ, "a", "full path"), (OUT, "a.com", "tcp:HOST:PORT")],
)
def test_a_bad_question_is_refused(operation, target, said):
    with pytest.raises(ValueError, match=said):
        Decider(evaluate("(version 1)")).decide(operation, target)
