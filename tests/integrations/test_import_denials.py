"""What a peer's file denies stays denied, and its credentials carry over."""

import json

import pytest
from command_line import enclave

from enclave_tui.integrations.importers import import_file
from enclave_tui.settings.validate import parse_settings

CLAUDE = {
    "model": "opus",
    "permissions": {
        "allow": ["WebFetch(domain:docs.example.com)", "Bash(ls:*)"],
        "deny": ["Read(.env)", "Read(//opt/k)", "Edit(/ci/**)", "WebFetch(domain:bad.example.com)"],
    },
    "sandbox": {
        "enabled": True,
        "excludedCommands": ["docker"],
        "filesystem": {"allowWrite": ["//tmp/build"], "denyRead": ["./notes"]},
        "network": {"allowedDomains": ["pypi.org"]},
    },
}


def converted(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    conversion = import_file(str(path))
    return parse_settings(conversion.toml(), "out"), "\n".join(conversion.notes())


def files(**lists):
    return {"filesystem": lists}


@pytest.mark.parametrize(
    ("source", "secret"),
    [
        (files(denyRead=["~", "**/.env"], allowRead=["."]), ".env"),
        (files(denyRead=["~", "**/.env"], allowRead=["."]), "app/.env"),
        (files(denyRead=["**.pem"]), "a/b/c.pem"),
        (files(denyRead=[{"path": "[id]/a*", "literal": True}]), "[id]/a*"),
        (files(allowRead=["k"]) | {"credentials": {"files": [{"path": "./k"}]}}, "k"),
        (CLAUDE, "app/.env"),
    ],
)
def test_a_denied_file_is_unreadable_in_a_real_run(workspace, source, secret):
    (workspace / secret).parent.mkdir(parents=True, exist_ok=True)
    (workspace / secret).write_text("made-up-secret")
    (workspace / "plain").write_text("plain text")
    (workspace / "source").write_text(json.dumps(source))
    (workspace / "ours.toml").write_text(import_file("source").toml())
    script = 'cat plain "$0"; true'
    output = enclave("run", "-c", "ours.toml", "--", "sh", "-c", script, secret).stdout
    assert output == "plain text"


def test_comments_and_trailing_commas(workspace):
    text = '/* a\nb */ {"filesystem": { // c\n"denyRead": ["a//b", "/*/x,]",], /* d */},} // e'
    values, _ = converted(workspace / "s", text)
    assert values["filesystem.deny_read"] == ("a//b", "/*/x,]")


def test_claude_codes_settings(workspace):
    values, notes = converted(workspace / ".claude/settings.json", CLAUDE)
    assert values == {
        "filesystem.allow_write": ("/tmp/build",),
        "filesystem.deny_read": ("./notes", "**/.env", "/opt/k"),
        "filesystem.deny_write": ("./ci/**",),
        "network.mode": "allowlist",
        "network.default_domains": False,
        "network.allowed_domains": ("pypi.org", "docs.example.com"),
        "network.denied_domains": ("bad.example.com",),
    }
    assert "excludedCommands" in notes and "Clarvis" not in notes and "model" not in notes


def test_relative_paths_in_claudes_user_settings(home):
    block = files(denyRead=["./notes"], allowWrite=["."])
    values, notes = converted(home / ".claude/settings.json", {"sandbox": block})
    assert values == {"filesystem.deny_read": ("~/.claude/notes", "./notes")}
    assert 'relative path "."' in notes


def test_turning_claudes_sandbox_off_leaves_ours_on(workspace):
    assert converted(workspace / "s", {"sandbox": {"enabled": False}})[0] == {}


def test_the_newer_keys_of_clarvis(workspace):
    isolation = {"workspace": "read-only", "network": "enabled", "additional_write_roots": ["/a"]}
    values, notes = converted(workspace / "s", {"isolation": isolation, "approval_mode": "auto"})
    assert values == {
        "sandbox.enabled": True,
        "sandbox.workspace": "read-only",
        "filesystem.allow_write": ("/a",),
        "network.mode": "open",
        "guard.mode": "auto",
    }
    assert "LOOSER" not in notes
    values, _ = converted(workspace / "s", {"approval_mode": "manual"})
    assert values == {"sandbox.enabled": True, "network.mode": "none", "guard.mode": "on"}


@pytest.mark.parametrize(
    "source",
    [
        {"isolation": {"mode": "host", "network": "disabled"}},
        {"sandbox": {"enabled": False}},
        {"sandbox": {"availability": "optional"}},
        {"disabled": True},
        {"mode": "permissive"},
    ],
)
def test_running_on_the_host_is_always_looser(workspace, source):
    _, notes = converted(workspace / ".clarvis/settings.json", source)
    assert any(n.startswith("LOOSER") and "on the host" in n for n in notes.splitlines())


def test_rules_on_requests_deny_their_hosts(workspace):
    rules = {"denyWrite": ["a.example/admin", {"path": "b.example/x"}], "denyLater": ["c"]}
    values, notes = converted(workspace / "s", {"network": {"allowedDomains": ["*"]} | rules})
    assert values["network.denied_domains"] == ("a.example", "b.example")
    assert "LOOSER: network.denyLater" in notes


@pytest.mark.parametrize("wrap", [dict, lambda block: {"sandbox": block}])
def test_masked_variables_become_credentials(workspace, wrap):
    variables = [
        {"name": "GH_TOKEN", "mode": "mask", "injectHosts": ["a.example"]},
        {"name": "BOTH", "mode": "mask"},
        {"name": "ANYONE", "mode": "mask", "injectHosts": ["*"]},
        {"name": "DB_URL", "mode": "mask", "extract": ":(.*)@"},
        {"name": "DENIED", "mode": "deny"},
    ]
    hosts = ["a.example", "b.example"]
    source = {"network": {"allowedDomains": hosts}, "credentials": {"envVars": variables}}
    values, notes = converted(workspace / "s", wrap(source))
    assert values["credentials"] == {
        "GH_TOKEN": {"hosts": ["a.example"], "variable": "GH_TOKEN", "from_env": "GH_TOKEN"},
        "BOTH": {"hosts": hosts, "variable": "BOTH", "from_env": "BOTH"},
    }
    assert all(word in notes for word in ("ANYONE", "DB_URL", "DENIED", "user config"))


@pytest.mark.parametrize(
    "source",
    [
        {"permissions": {"deny": ["Read(~/**)"], "additionalDirectories": ["~/docs", "."]}},
        files(denyRead=["~"], allowWrite=["~/docs", "."]),
    ],
)
def test_a_writable_folder_does_not_lift_a_denial(workspace, source):
    values, notes = converted(workspace / "s", source)
    assert values["filesystem.allow_write"] == (".",) and "writing to ~/docs" in notes


def test_only_claudes_own_list_of_domains_turns_the_default_ones_off(workspace):
    empty, _ = converted(workspace / "s", {"sandbox": {"network": {"allowedDomains": []}}})
    assert empty == {"network.mode": "allowlist", "network.default_domains": False}
    rules = {"allow": ["WebFetch(domain:docs.rs)"], "deny": ["Read(!.env.example)"]}
    values, notes = converted(workspace / "s", {"permissions": rules})
    assert values == {"network.allowed_domains": ("docs.rs",)} and "Read(!.env.example)" in notes
