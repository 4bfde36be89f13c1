from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.summary import Summary

RULES = """(version 1)(allow default)(deny file-write*)(deny network*)
(allow file-write* (subpath "/w"))
(deny file-read* (subpath "/h/.ssh"))
"""


def summary(more=""):
    return Summary(evaluate(RULES + more))


def difference(before, after):
    return after.changes_from(before)


def test_summary_lists_the_general_case_then_its_exceptions():
    more = r"""(deny file-write* (subpath "/w/hooks") (subpath "/elsewhere"))
        (allow file-read* (literal "/h/.ssh/config"))
        (deny file-read* (regex #"\.pem$"))
        (allow network-outbound (remote tcp "localhost:80") (literal "/run/s"))"""
    assert summary(more).lines() == [
        "not writable: everything",
        "writable: /w",
        "not writable: /w/hooks",
        "readable: everything",
        "hidden: /h/.ssh",
        "readable: /h/.ssh/config (itself)",
        r'hidden: paths matching (regex "\.pem$")',
        "unreachable: any address",
        "reachable by TCP: localhost, port 80",
        "blocked: listening on any address",
        "unreachable: any unix socket",
        "reachable: socket /run/s",
    ]
    assert summary().writable[1].line == 2


def test_a_rule_that_loses_changes_nothing():
    assert difference(summary(), summary('(allow file* (subpath "/h"))')) == []


def test_difference_tells_what_changed():
    after = summary("""(allow file-write* (subpath "/notes"))(allow file-read* (subpath "/h"))
        (allow network-outbound (remote ip "*:443"))""")
    assert difference(summary(), after) == [
        "now writable: /notes",
        "no longer hidden: /h/.ssh",
        "now reachable: any address, port 443",
    ]
    assert difference(after, summary())[:2] == ["no longer writable: /notes", "now hidden: /h/.ssh"]


def test_widening_a_folder_takes_nothing_away():
    before = summary('(allow file-write* (subpath "/a/b"))')
    after = summary('(allow file-write* (subpath "/a"))')
    assert difference(before, after) == ["now writable: /a", "unchanged: /a/b"]


def test_what_only_a_mac_knows_is_a_maybe():
    after = summary('(allow file-write* (extension "e"))')
    assert difference(summary(), after) == ['now maybe writable: what matches (extension "e")']
