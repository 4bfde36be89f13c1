import itertools
import random

import pytest

from enclave_tui.sbpl import imports
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.model import ProfileError
from enclave_tui.sbpl.translate import translate

START = "(version 1)(allow default)(deny file-write*)\n"


@pytest.fixture(autouse=True)
def no_mac(monkeypatch, scratch):
    monkeypatch.setattr(imports, "APPLE_FOLDERS", (str(scratch / "apple"),))


def translated(rules):
    return translate(evaluate(START + rules, {"HOME": "/home/a.b", "WORKDIR": "/w"}))


def test_a_program_that_may_not_run_is_hidden():
    result = translated("""(deny process-exec (subpath "/opt"))
        (allow process-exec (literal "/opt/kept"))""")
    for access in (result.read, result.run):
        assert not access.allows("/opt/tool") and access.allows("/opt/kept")
        assert access.allows("/usr/bin/curl")


def test_a_place_named_in_tmp_keeps_its_own_rule():
    rules = translated(
        '(allow file-write* (subpath "/tmp/w") (subpath "/private/tmp"))'
    ).write.rules
    assert [(rule.allow, rule.path) for rule in rules] == [(True, "/tmp"), (True, "/tmp/w")]


def test_a_typical_custom_profile():
    result = translated(r"""(allow file-write* (subpath (param "WORKDIR"))
        (regex (string-append "^" (param "HOME") "/\\.agent"))
        (subpath "/private/tmp"))""")
    assert result.write == (
        False,
        (
            (True, "prefix", "/home/a.b/.agent", 3),
            (True, "subpath", "/tmp", 4),
            (True, "subpath", "/w", 2),
        ),
    )
    assert (result.read, result.network, result.dropped) == ((True, ()), "open", ())


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (r'(regex #"^/a\.b$")', [(False, "literal", "/a.b")]),
        ('(regex "^/a[.]b(/|$)")', [(False, "subpath", "/a.b")]),
        ('(regex "^/a/.*")', [(False, "prefix", "/a/")]),
        ('(literal "/private/etc/x")', [(False, "literal", "/etc/x")]),
        ('(prefix "/private/v")', [(False, "prefix", "/private/v"), (False, "subpath", "/var")]),
        ('(subpath "/a/../b")', []),
        (
            '(require-all (subpath "/a") (require-not (require-any (path "/a/b") (path "/c"))))',
            [(False, "subpath", "/a"), (True, "literal", "/a/b")],
        ),
    ],
)
def test_denies_that_translate(condition, expected):
    rules = translated(f"(deny file-read* {condition})").read.rules
    assert [rule[:3] for rule in rules] == expected


@pytest.mark.parametrize(
    "rule",
    [
        r'(deny file-read* (regex #"\.env$"))',
        '(deny file-read* (regex (string-append "^" (param "HOME") "/key$")))',
        "(deny file-read-metadata (vnode-type SYMLINK))",
        '(deny network-outbound (regex "docker"))',
        '(deny process-exec (regex "/curl$"))',
        '(deny process-exec)(allow process-exec (subpath "/usr"))',
        "(deny process-fork)",
        '(import "missing.sb")',
        '(allow file-write* (moon-phase "full"))',
    ],
)
def test_what_cannot_be_enforced_stops_with_its_line(rule):
    with pytest.raises(ProfileError) as caught:
        translated(rule)
    assert caught.value.line == 2


@pytest.mark.parametrize(
    "rules",
    [
        r'(deny file-write* (regex #"\.env$"))',
        '(deny file-read* process-exec (subpath "/opt"))',
        "(deny mach-lookup sysctl-write lsopen)(deny file-ioctl (ioctl-command 2147578994))",
    ],
)
def test_moot_and_mac_only_denies_pass(rules):
    assert translated(rules).dropped == ()


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ('(allow file-write* (regex "^/a/[0-9]+$"))', "regex"),
        ('(allow file-write* (extension "e"))', "extension"),
        ('(allow file-write-data (subpath "/a"))', "stays denied"),
        ('(import "system.sb")', "system.sb"),
    ],
)
def test_an_allow_that_cannot_be_expressed_is_dropped_and_reported(rule, said):
    result = translated(rule)
    assert result.write == (False, ())
    ((line, reason),) = result.dropped
    assert line == 2 and said in reason


def test_a_folder_that_only_cannot_move_is_pinned():
    result = translated("""(allow file-write* (subpath "/w"))
        (deny file-write* (literal "/w/config"))(deny file-write-unlink (literal "/w"))""")
    assert [result.write.allows(path) for path in ("/w", "/w/config", "/w/a")] == [
        False,
        False,
        True,
    ]
    assert (result.pinned, result.dropped) == (("/w",), ())


def test_network_is_open_only_when_all_of_it_is():
    closed = translated("(deny network*)")
    assert (closed.network, closed.dropped) == ("none", ())
    for rules in ('(deny network-outbound (remote udp "*:53"))', "(deny network-bind)"):
        partial = translated(rules)
        assert partial.network == "none" and "only in part" in partial.dropped[0].reason
    sockets = translated('(deny network* (remote unix-socket (literal "/private/var/run/d.sock")))')
    denied = [rule.path for rule in sockets.sockets.rules if not rule.allow]
    assert (sockets.network, denied) == ("open", ["/var/run/d.sock"])


NAMES = ("a", "ab", "a.b", "axb", "a b")
PATHS = ["/" + "/".join(parts) for n in (1, 2) for parts in itertools.product(NAMES, repeat=n)]
PROBES = ["/", "/z", *PATHS, *(path + "/z" for path in PATHS), *(path + "z" for path in PATHS)]


def random_filter(rng, exact, depth=2):
    path = rng.choice(PATHS[:15])
    if depth and rng.random() < 0.3:
        kind = rng.choice(["all", "any", "not"])
        parts = (random_filter(rng, exact, depth - 1) for _ in range(1 if kind == "not" else 2))
        return f"(require-{kind} {' '.join(parts)})"
    if rng.random() < 0.7:
        return f'({rng.choice(["subpath", "subpath", "literal", "prefix"])} "{path}")'
    if exact:
        ending = rng.choice(["", "$", "(/|$)", "/"])
        return f'(regex (string-append "^" (regex-quote "{path}") "{ending}"))'
    return rng.choice(
        [f'(regex "^{path}{rng.choice(["", "$", "?", "/[^/]*$", "|z"])}")', '(extension "e")']
    )


@pytest.mark.parametrize("exact", [True, False], ids=["plain paths", "anything"])
def test_translation_never_allows_what_the_evaluator_denies(exact):
    rng = random.Random(5)
    operations = (
        "file* file-read* file-read-data file-write* file-write* file-write-unlink network*"
    )
    checked = 0
    for _ in range(60):
        text = f"(version 1)({rng.choice(['allow', 'deny'])} default)(allow process*)"
        for _ in range(rng.randint(1, 7)):
            condition = random_filter(rng, exact) if rng.random() < 0.85 else ""
            text += (
                f"({rng.choice(['allow', 'deny'])} {rng.choice(operations.split())} {condition})"
            )
        profile = evaluate(text)
        try:
            result = translate(profile)
        except ProfileError:
            assert not exact, text
            continue
        checked += 1
        decider = Decider(profile, exact_case=True)
        for access, operation in (
            (result.read, "file-read-data"),
            (result.write, "file-write*"),
            (result.sockets, "network-outbound"),
        ):
            for path in PROBES:
                allowed = decider.decide(operation, path).verdict == "allow"
                assert access.allows(path) == allowed or (allowed and not exact), (text, path)
        if result.network == "open":
            assert decider.decide("network*", "tcp:example.com:443").verdict == "allow", text
    assert checked > 30
