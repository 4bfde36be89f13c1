"""The [credentials.NAME] tables, and the commands that tell of them."""

import os

import pytest
from credential_support import HOST, SECRET, table
from support import enclave, sandboxed, write

from enclave_tui.base.errors import SettingsError
from enclave_tui.credentials.registries import netrc_login, registries_of
from enclave_tui.credentials.tokens import tokens_of
from enclave_tui.doctor.credentials import check_credentials
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.credential_tables import as_line, from_line
from enclave_tui.settings.edit.toml_edit import edited
from enclave_tui.settings.settings import Layer, Settings
from enclave_tui.settings.validate import parse_settings


def settings_from(text, scope="user"):
    return Settings(os.getcwd(), [Layer(scope, "", parse_settings(text, "x"))])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (table(hosts=None), "needs hosts"),
        (table(hosts=["*"]), "to anyone"),
        (table(hosts=["https://a.test/"]), "is a URL"),
        (table(variable="PATH"), "sets itself"),
        (table(from_env=SECRET), "must be a variable's name"),
        (table(from_command=["a"]), "not both"),
        (table(from_env=None, from_command="gh auth token"), "a list of its words"),
        (table(write="ask"), "Did you mean writes"),
        ("[credentials]\nhosts = []", "credentials.NAME"),
    ],
)
def test_a_mistake_is_named(text, problem):
    with pytest.raises(SettingsError, match=problem) as error:
        parse_settings(text, "x")
    assert SECRET not in str(error.value)


def test_a_workspace_file_may_not_have_one(workspace):
    write(workspace / "enclave.toml", table())
    assert "may not set credentials" in sandboxed("true").stderr


def test_a_workspace_cant_send_an_agents_key_elsewhere(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", SECRET)
    text = f'env.set.ANTHROPIC_BASE_URL = "https://{HOST}"'
    for scope, expected in (("user", True), ("project", False)):
        [key] = tokens_of(build_policy(settings_from(text, scope), ["claude"]))
        assert (f"{HOST}:443" in key.hosts) == expected


def test_an_edit_writes_tables_and_keeps_comments():
    line = "mail hosts=a.test,*.b.test variable=A from_command='pass show '\"'\"'my mail'\"'\"''"
    name, mail = from_line(line)
    assert mail["from_command"] == ["pass", "show", "my mail"] and as_line(name, mail) == line
    assert edited("", {"credentials": {name: mail}}).startswith("[credentials.mail]\n")
    text = table() + "# Mine.\n"
    shop = parse_settings(text, "x")["credentials"]["shop"] | {"writes": "deny"}
    changed = edited(text, {"credentials": {"shop": shop, name: mail}})
    assert "# Mine." in changed and "[credentials.mail]" in changed


def test_why_tells_the_user_and_not_the_sandbox(home):
    write(home / ".config/enclave/config.toml", table())
    assert "credentials.shop" in (told := enclave("why", "connect", HOST).stdout)
    assert "writes ask you" in told
    inside = sandboxed(f"enclave why connect {HOST}").stdout
    assert "allow" in inside and "shop" not in inside and "REAL" not in inside


def test_the_doctor_checks_each_source(monkeypatch):
    def statuses(**changes):
        return [check.status for check in check_credentials(settings_from(table(**changes)))]

    assert statuses() == ["warn"]
    assert statuses(from_env=None, from_command=["no-such-program"]) == ["fail"]
    monkeypatch.setenv("REAL", SECRET)
    assert statuses() == ["ok"]


def test_the_logins_that_npm_and_pip_would_use_are_found(home):
    npmrc = "//a.test/x/:username=ann\n//a.test/x/:_password=cHc=\n//b.test/:_authToken=${UNSET}"
    write(home / ".npmrc", npmrc)
    write(
        home / ".pip/pip.conf",
        "[global]\nextra-index-url =\n https://c.test/s\n#https://x:y@d.test",
    )
    write(home / ".netrc", "machine c.test login bo password pw\ndefault login no password no")
    found = registries_of(build_policy(settings_from("")))
    assert [(each.host, each.scope, each.secret) for each in found] == [
        ("a.test", "/x/", b"ann:pw"),
        ("c.test", "/", b"bo:pw"),
    ]


@pytest.mark.parametrize("value", ["t0", "t0 # expires in May", '"t0" ; work', "'t0'", "t0;x"])
def test_a_token_is_read_as_npm_reads_it(home, value):
    (home / ".npmrc").write_bytes(f"; José\n//a.test/:_authToken={value}\n".encode("latin-1"))
    assert [each.secret for each in registries_of(build_policy(settings_from("")))] == [b"t0"]


def test_an_index_in_a_variable_has_its_login_too(home, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://ann:pw@a.test/simple")
    monkeypatch.setenv("UV_INDEX", "corp=https://b.test/simple")
    write(home / ".netrc", "machine b.test login bo password pw")
    found = registries_of(build_policy(settings_from("")))
    assert [(e.host, e.secret) for e in found] == [("a.test", b"ann:pw"), ("b.test", b"bo:pw")]


@pytest.mark.parametrize(
    ("text", "user", "login"),
    [
        ("machine a.test login bo password pw # password for work", "", b"bo:pw"),
        (
            "# machine a.test password no\r\nmachine A.Test\r\n login bo\r\n password #1",
            "",
            b"bo:#1",
        ),
        ("machine a.test login bo password 1\nmachine a.test login cy password 2", "", b"bo:1"),
        ("machine a.test login bo password 1\nmachine a.test login cy password 2", "cy", b"cy:2"),
        ("machine a.test login bo password 1", "cy", b""),
        ("machine a.test login bo\ndefault password 1", "", b""),
    ],
)
def test_netrc_is_read_as_git_reads_it(text, user, login):
    assert netrc_login(text, "a.test", user) == login


def test_a_file_that_the_sandbox_could_write_offers_no_login(workspace, monkeypatch):
    planted = write(workspace / "npmrc", "//a.test/:_authToken=${HOME}")
    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(planted))
    assert registries_of(build_policy(settings_from(""))) == []
