"""Entries, spellings and address rules, as pure functions. Nothing here connects or resolves."""

from ipaddress import IPv4Address, ip_address

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclave_tui.base import addresses, data
from enclave_tui.base.errors import SettingsError
from enclave_tui.decision.connection import address_denial, decide_connection, entry_refusal
from enclave_tui.decision.grants import new_grant
from enclave_tui.decision.kinds import subject_from
from enclave_tui.policy.build import build_policy
from enclave_tui.services.network import heads
from enclave_tui.settings.domains import (
    BadHost,
    DomainEntry,
    DomainList,
    normal_host,
    parse_entry,
    wildcard_for,
)
from enclave_tui.settings.settings import Layer, Settings
from enclave_tui.settings.validate import parse_settings


@pytest.fixture
def policy_with(workspace):
    def build(command=(), **network):
        values = {f"network.{key}": value for key, value in network.items()}
        return build_policy(Settings(str(workspace), [Layer("flags", "", values)]), command)

    return build


def verdict(policy, host, port=443, grants=()):
    return decide_connection(policy, grants, host, port).verdict


@pytest.mark.parametrize(
    ("normal", "spellings"),
    [
        ("example.com", ["EXAMPLE.com.", "ｅｘａｍｐｌｅ。com", "exam\xadple.com"]),
        ("xn--bcher-kva.test", ["BÜCHER.test", "bu\u0308cher.test", "XN--BCHER-KVA.test."]),
        ("xn--fa-hia.test", ["faß.test"]),
        ("192.0.2.1", ["3221225985", "0xC0.0.513", "0300.0.02.1", "192.0.2.1.", "１９２.0.2.1"]),
        ("192.0.2.1", ["::ffff:192.0.2.1", "[0:0:0:0:0:FFFF:C000:201]"]),
        ("2001:db8::1", ["[2001:0DB8:0:0::0001]", "2001:db8::1%eth0", "[2001:db8::1%25eth0]"]),
    ],
)
def test_no_spelling_dodges_a_denial(policy_with, normal, spellings):
    for spelling in spellings:
        assert normal_host(spelling) == normal
        for rule, host in ((normal, spelling), (spelling, normal)):
            assert verdict(policy_with(allowed_domains=("*",)), host) == "allow"
            policy = policy_with(allowed_domains=("*",), denied_domains=(rule,))
            assert verdict(policy, host) == "deny"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("https://ann:hunter2@API.example.com:8443/v1?a=b", 'alone: "api.example.com:8443"'),
        ("example.com/path", 'alone: "example.com"'),
        ("git@example.com:ann/shop.git", 'alone: "example.com"'),
        ("10.0.0.0/8", "range"),
        ("example.com:0", "1 to 65535"),
        ("example.com:http", "1 to 65535"),
        ("example.com:", "1 to 65535"),
        (".example.com", "start with \\*\\."),
        ("api-*.example.com", "whole first label"),
        ("*.10.0.0.1", "before an address"),
        ("1.2.3.256", "not an IPv4"),
        ("[::g]:80", "not an IPv6"),
        ("a..b", "not a host"),
        ("a.test, b.test", "not a host"),
        ("a\\u202eb.test", "international"),
    ],
)
def test_a_bad_entry_says_what_to_write(entry, words):
    with pytest.raises(SettingsError, match=words) as error:
        parse_settings(f'network.denied_domains = ["{entry}"]', "enclave.toml")
    assert "hunter2" not in str(error.value) and str(error.value).isprintable()


def test_ports_wildcards_and_precedence(policy_with):
    policy = policy_with(
        allowed_domains=("a.test", "*.b.test", "c.test:8443", "[2001:db8::1]:81"),
        denied_domains=("bad.b.test", "a.test:80", "pypi.org"),
    )
    grants = [new_grant("run", subject_from("network", {"host": "*.b.test", "port": 22}))]
    for expected, targets in {
        "allow": "a.test:443 x.b.test:80 x.y.b.test:443 c.test:8443 x.b.test:22 2001:db8::1:81",
        "ask": "a.test:22 x.a.test:443 b.test:443 xb.test:443 c.test:443 a.test.evil.test:443",
        "deny": "a.test:80 bad.b.test:443 bad.b.test:22 pypi.org:443",
    }.items():
        for host, _, port in (target.rpartition(":") for target in targets.split()):
            assert verdict(policy, host, int(port), grants) == expected, (host, port)
    assert "denied_domains" in entry_refusal(policy, DomainEntry("bad.b.test"))
    assert not entry_refusal(policy, DomainEntry("*.b.test"))


def test_modes_defaults_and_agents(policy_with):
    assert verdict(policy_with(), "static.crates.io") == "allow"
    for redirect in ("test-files.pythonhosted.org", "gist.githubusercontent.com"):
        assert verdict(policy_with(), redirect) == "allow"
    assert verdict(policy_with(default_domains=False), "static.crates.io") == "ask"
    assert verdict(policy_with(), "api.anthropic.com") == "ask"
    assert verdict(policy_with(["claude"], default_domains=False), "api.anthropic.com") == "allow"
    assert verdict(policy_with(mode="open"), "a.test") == "allow"
    assert verdict(policy_with(mode="none"), "pypi.org") == "deny"


def test_no_built_in_wildcard_covers_hosts_for_rent():
    entries = list(data.load("builtin/domains")["allowed"])
    entries += (entry for agent in data.agents().values() for entry in agent.get("domains", ()))
    for entry in entries:
        assert str(parse_entry(entry)) == entry
        assert not entry.startswith("*") or wildcard_for(entry.replace("*", "a")), entry


def test_the_wildcard_on_offer():
    assert wildcard_for("a.b.example.com") == "*.example.com"
    assert wildcard_for("www.example.co.uk") == "*.example.co.uk"
    for host in (
        *("example.com", "example.co.uk", "intranet", "192.0.2.1", "2001:db8::1"),
        *("ann.github.io", "sts.amazonaws.com", "a.s3.amazonaws.com", "storage.googleapis.com"),
        *("a.blob.core.windows.net", "a.workers.dev", "a.atlassian.net", "a.xn--55qx5d.cn"),
    ):
        assert wildcard_for(host) == "", host


SPECIAL = """127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 169.254.169.254 fe80::1%eth0 224.0.0.1
    ff02::1 255.255.255.255 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a9fe:a9fe 2002:7f00:1::
    2001:0:c000:201::80ff:fffe fd00:ec2::254 100.100.100.200 192.0.2.7 64:ff9b::c000:207"""


def test_where_a_name_may_lead(policy_with):
    policy, own = policy_with(denied_domains=("192.0.2.9",)), {ip_address("192.0.2.7")}
    for address in (*SPECIAL.split(), "192.0.2.9", "64:ff9b::c000:209"):
        assert address in address_denial(policy, DomainEntry("a.test", 443), address, own).reason
    for address in ("192.0.2.8", "10.0.0.1", "2001:db8::1", "64:ff9b::c000:208"):
        assert address_denial(policy, DomainEntry("a.test", 443), address, own) is None


def test_only_its_own_entry_opens_a_special_address(policy_with, monkeypatch):
    assert ip_address("127.0.0.1") in addresses.own_addresses()
    monkeypatch.setattr(addresses, "own_addresses", lambda: {ip_address("192.0.2.7")})
    unlisted, starred = policy_with(), policy_with(allowed_domains=("*",))
    listed = policy_with(allowed_domains=tuple(SPECIAL.split()))
    for address in SPECIAL.split():
        assert [verdict(each, address) for each in (unlisted, starred)] == ["deny", "deny"]
        assert (verdict(listed, address), verdict(listed, address, 22)) == ("allow", "deny")


PIECES = st.lists(
    st.sampled_from([*"aB.:[]*%/@0179 \0\n-_ß。\u200d\ud800", "0x", "::", "xn--", "ffff", ":80"]),
    max_size=9,
).map("".join)


@given(st.lists(PIECES, min_size=30, max_size=30))
def test_any_text_is_refused_or_has_one_plain_spelling(texts):
    for text in texts:
        try:
            entry = parse_entry(text)
        except BadHost as error:
            assert str(error).isprintable()
        else:
            assert parse_entry(str(entry)) == entry
            assert set(entry.host) <= set("abcdefghijklmnopqrstuvwxyz0123456789.:*-_")


@given(st.lists(PIECES, min_size=30, max_size=30), st.sampled_from(["CONNECT", "GET"]))
def test_any_target_is_refused_or_goes_on_as_it_was_checked(texts, method):
    for text in texts:
        target = f"{text}:1" if method == "CONNECT" else f"http://{text}"
        try:
            request = h11.Request(method=method, target=target, headers=[("Host", "x")])
            to, path = heads.destination_of(request)
        except (h11.ProtocolError, UnicodeError):
            continue
        except heads.Failure as failure:
            assert failure.response().count(b"\r\n") == 5
            continue
        onward = f"http://{to.authority}{path}"
        again = h11.Request(method="GET", target=onward, headers=[("Host", "x")])
        assert heads.destination_of(again)[0].entry == to.entry


@given(st.integers(0, 2**32 - 1))
def test_every_number_is_the_address_that_a_resolver_would_make_of_it(number):
    a, rest = divmod(number, 1 << 24)
    for spelling in (f"{number}", f"{number:#x}", f"0{number:o}", f"{a}.{rest:#X}"):
        assert normal_host(spelling) == str(IPv4Address(number))


NAMES = st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=3).map(".".join)
ENTRIES = st.builds(DomainEntry, NAMES | NAMES.map("*.{}".format), st.sampled_from([None, 22, 443]))


@given(st.lists(ENTRIES, max_size=30), NAMES, st.sampled_from([22, 80, 443]))
def test_a_list_agrees_with_reading_it_entry_by_entry(entries, host, port):
    expected = any(
        (host == name or (name[0] == "*" and host.endswith(name[1:])))
        and (port == listed or (listed is None and port != 22))
        for name, listed in entries
    )
    assert bool(DomainList(entries).match(host, port)) == expected
