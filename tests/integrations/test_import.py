import contextlib
import json

import pytest
from command_line import enclave
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import linux_only

from enclave_tui.base.errors import SettingsError
from enclave_tui.integrations.importers import import_file, waiting_import
from enclave_tui.settings.validate import parse_settings

CLAUDE_SANDBOX = r"""[sandbox]
profile = '''
(version 1)
(deny file-write* (regex #"\.pem$"))
'''
claude_bin = "/opt/claude"

[unboxexec]
allowed_commands = ["^gh ", "open"]
"""
RUNTIME = {
    "network": {"allowedDomains": ["*.example.com"], "deniedDomains": ["bad.example.com"]},
    "filesystem": {"denyRead": ["~/My Notes/é"], "allowWrite": ["."], "denyWrite": [".env"]},
    "ignoreViolations": {"*": ["/usr/bin"]},
}
CLARVIS = {
    "providers": [{"api_key": "made-up-secret"}],
    "sandbox": {
        "type": "bubblewrap",
        "enabled": True,
        "availability": "optional",
        "filesystem": "workspace-read-only",
        "network": "none",
        "pass_env": ["CI", "PATH", "AWS_*"],
        "toolchains": {"mode": "auto", "extra_paths": ["/a", "/b"], "excluded_paths": ["/b"]},
    },
    "guard": {"type": "shell", "allowed_commands": ["git status"], "denied_commands": ["rm *"]},
}


def converted(workspace, source):
    """The settings, and what was said about them. The file's name gives no hint."""
    path = workspace / "source"
    path.write_bytes((source if isinstance(source, str) else json.dumps(source)).encode())
    conversion = import_file(str(path))
    return parse_settings(conversion.toml(), "out", in_workspace=True), conversion.notes()


def said(notes, *words):
    return any(all(word in note for word in words) for note in notes)


def test_the_command_prints_toml_and_says_its_notes_twice(workspace):
    (workspace / "settings.json").write_text(json.dumps(CLARVIS))
    result = enclave("import", "settings.json")
    assert parse_settings(result.stdout, "out")["network.mode"] == "none"
    notes = [line.removeprefix("enclave: ") for line in result.stderr.splitlines()]
    assert said(notes, "Not carried over", "providers")
    assert all(f"# {note}\n" in result.stdout for note in notes)
    assert "made-up-secret" not in result.stdout


def test_claude_sandbox(workspace):
    values, notes = converted(workspace, CLAUDE_SANDBOX)
    assert values == {
        "sandbox_profile": '(version 1)\n(deny file-write* (regex #"\\.pem$"))\n',
        "unboxexec_allowed_commands": ("^gh ", "open"),
    }
    assert len(notes) == 2 and said(notes, "claude_bin") and said(notes, "open", "start")


def test_an_empty_list_of_claude_sandbox_clears_nothing(workspace):
    assert converted(workspace, "[sandbox]\n[unboxexec]\nallowed_commands = []") == ({}, [])


def test_sandbox_runtime(workspace):
    values, notes = converted(workspace, RUNTIME)
    assert values == {
        "filesystem.allow_write": (".",),
        "filesystem.deny_write": (".env",),
        "filesystem.deny_read": ("~/My Notes/é",),
        "network.mode": "allowlist",
        "network.allowed_domains": ("*.example.com",),
        "network.denied_domains": ("bad.example.com",),
        "network.default_domains": False,
    }
    assert said(notes, "Not carried over", "ignoreViolations")
    assert said(notes, "80 and 443")


def test_localhost_becomes_host_ports(workspace):
    allowed = ["localhost:5432", "[::1]:6379", "localhost", "127.0.0.1:0", "a.example:8443"]
    values, notes = converted(workspace, {"network": {"allowedDomains": allowed}})
    assert values["network.host_ports"] == (5432, 6379)
    assert values["network.allowed_domains"] == ("a.example:8443",)
    assert said(notes, "localhost in", "host_ports") and said(notes, "1 to 65535")


@pytest.mark.parametrize(
    ("source", "command", "status"),
    [
        (RUNTIME, "touch made", 0),
        (RUNTIME, "curl -sf http://bad.example.com", 22),
        ({"mode": "enforce"}, "touch made", 0),
        ({"disabled": True, "network": {"deniedDomains": ["*"]}}, "touch made", 0),
        pytest.param(CLARVIS, "ls", 0, marks=linux_only),
        pytest.param(CLARVIS, "rm -f nothing", 126, marks=linux_only),
    ],
)
def test_what_is_imported_launches_as_it_is_and_is_enforced(workspace, source, command, status):
    (workspace / "source").write_text(json.dumps(source))
    (workspace / "ours.toml").write_text(enclave("import", "source").stdout)
    enclave("run", "-c", "ours.toml", "--", "sh", "-c", f"{command}; exit", status=status)


def test_empty_allow_lists_allow_nothing(workspace):
    network = {"allowedDomains": [], "deniedDomains": ["a.example"]}
    values, _ = converted(workspace, {"network": network, "filesystem": {"allowWrite": []}})
    assert values == {"network.mode": "none", "sandbox.workspace": "read-only"}


@pytest.mark.parametrize(
    ("entry", "writable"),
    [("./", True), ("./**", True), ("~/src", True), ("src", False), ("*.log", False)],
)
def test_the_workspace_stays_writable_only_if_it_was(workspace, entry, writable):
    values, _ = converted(workspace, {"filesystem": {"allowWrite": [entry]}})
    assert ("sandbox.workspace" not in values) == writable


def test_credential_files_are_hidden(workspace):
    credentials = {"files": [{"path": "~/.token", "mode": "mask"}], "envVars": [{"name": "K"}]}
    values, notes = converted(workspace, RUNTIME | {"credentials": credentials})
    assert "~/.token" in values["filesystem.deny_read"]
    assert said(notes, "masking") and said(notes, "credentials.envVars")


def test_a_lost_restriction_is_called_looser(workspace):
    values, notes = converted(workspace, {"filesystem": {"denyRead": ["$HOME/a", "~/b"]}})
    assert values["filesystem.deny_read"] == ("~/b",)
    assert said(notes, "LOOSER", "$HOME/a")


def test_an_invisible_character_is_pointed_out(workspace):
    _, notes = converted(workspace, {"filesystem": {"denyRead": ["~/My\u00a0Notes"]}})
    assert said(notes, r"~/My\xa0Notes", "invisible")


def test_opencode_sandbox_keeps_its_default_allow_list(workspace):
    values, _ = converted(workspace, {"mode": "enforce"})
    assert (values["sandbox.availability"], values["network.mode"]) == ("required", "allowlist")
    assert "pypi.org" in values["network.allowed_domains"]
    assert converted(workspace, {"mode": "permissive"})[0]["sandbox.availability"] == "optional"
    assert converted(workspace, {"disabled": True})[0] == {"sandbox.enabled": False}


def test_clarvis(workspace):
    values, notes = converted(workspace, CLARVIS)
    assert values == {
        "sandbox.enabled": True,
        "sandbox.availability": "optional",
        "sandbox.workspace": "read-only",
        "filesystem.home": "hidden",
        "network.mode": "none",
        "env.pass": ("CI",),
        "toolchains.mode": "auto",
        "toolchains.extra_paths": ("/a",),
        "guard.mode": "on",
        "guard.allowed_commands": ("git status",),
        "guard.denied_commands": ("rm *",),
    }
    assert said(notes, "PATH") and said(notes, "AWS_*")


def test_losing_every_toolchain_does_not_show_them_all(workspace):
    values, notes = converted(workspace, {"sandbox": {"toolchains": {"include": ["cobol"]}}})
    assert values["toolchains.mode"] == "manual" and said(notes, "cobol")


@pytest.mark.parametrize("clean", [CLAUDE_SANDBOX, json.dumps(RUNTIME, indent=2)])
def test_a_bom_and_crlf_change_nothing(workspace, clean):
    saved = "\ufeff" + clean.replace("\n", "\r\n")
    assert converted(workspace, saved) == converted(workspace, clean)


def test_json_may_have_comment_lines(workspace):
    assert converted(workspace, '// config.json\n{"disabled": true}')[0]


def test_a_key_cannot_break_out_of_its_comment(workspace):
    source = RUNTIME | {"\nsandbox.enabled = false\x1b\ud800#": 1}
    assert converted(workspace, source)[0] == converted(workspace, RUNTIME)[0]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "holds no settings"),
        ('{"name": "shop"}', "holds no settings"),
        ('{\n"mode": "enforce",\n"network" }', "line 3: this is not valid JSON"),
        ('{"mode": "enforce",\n,}', "line 2: this is not valid JSON"),
        ("// a note\n[]", "holds no settings"),
        ("[1, 2]", "not valid TOML"),
        ('preset = "free"', "own settings already"),
        ('{"disabled": "false"}', "disabled must be one of true, false"),
        ('{"filesystem": []}', "filesystem must hold keys"),
        ('{"filesystem": {"denyRead": "~/a"}}', "filesystem.denyRead must be a list"),
        ('{"network": {}, "network": {}}', "appears twice"),
        pytest.param('{"a":' * 100_000, "nests too deeply", id="deep"),
        pytest.param('{"mode": ' + "9" * 100_000 + "}", "too long", id="long"),
    ],
)
def test_bad_input_is_refused(workspace, text, problem):
    with pytest.raises(SettingsError, match=problem):
        converted(workspace, text)


def test_a_missing_file_prints_no_toml():
    result = enclave("import", "nothing.json", status=1)
    assert (result.stdout, "no such file" in result.stderr) == ("", True)


def test_a_folder_is_not_said_to_be_in_the_way():
    assert "Name the settings file in it" in enclave("import", ".", status=1).stderr


def key_paths(document):
    for name, value in document.items():
        yield (name,)
        if isinstance(value, dict):
            yield from ((name, *below) for below in key_paths(value))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.text("\0\ud800~/*$ "),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=3,
)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(JSON)
def test_whatever_a_key_holds_the_result_is_valid_or_a_clear_error(workspace, value):
    for sample in (RUNTIME | {"credentials": {"files": []}}, CLARVIS):
        for *above, name in key_paths(sample):
            document = table = json.loads(json.dumps(sample))
            for step in above:
                table = table[step]
            table[name] = value
            (workspace / "source").write_text(json.dumps(document))
            conversion = None
            with contextlib.suppress(SettingsError):
                conversion = import_file("source")
            if conversion:
                assert parse_settings(conversion.toml(), "out") == conversion.values


def test_a_claude_sandbox_file_waits_until_it_is_converted(workspace):
    assert waiting_import(str(workspace)) is None
    old = workspace / ".claude/sandbox.toml"
    old.parent.mkdir()
    for text in ("[broken", CLAUDE_SANDBOX):
        old.write_text(text)
        assert waiting_import(str(workspace)) == str(old)
    enclave("init")
    assert waiting_import(str(workspace)) == str(old)
    (workspace / "enclave.toml").write_text(enclave("import", old).stdout)
    assert waiting_import(str(workspace)) is None


def test_clarvis_toolchains_carry_over_without_the_excluded(workspace):
    names = ["bun", "node", "python3", "python", "rust", "go", "java", "dotnet", "ruby", "deno"]
    names += ["php", "zig", "c-cpp", "kotlin", "swift"]
    for listed in ({"include": names}, {}):
        source = {"sandbox": {"toolchains": listed | {"exclude": ["go"]}}}
        included = converted(workspace, source)[0]["toolchains.include"]
        assert set(names) - set(included) == {"go"}
