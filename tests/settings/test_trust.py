from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.settings import trust
from enclave_tui.settings.table import TABLE
from enclave_tui.settings.toml_text import toml_value
from enclave_tui.settings.trust_review import review
from enclave_tui.settings.validate import parse_settings


def reviewed(text, before=None):
    trusted = None if before is None else parse_settings(before, "old")
    return review([trust.UntrustedFile("enclave.toml", parse_settings(text, "new"), trusted)])[0]


def test_the_record_is_private_and_outside_the_workspace(workspace):
    trust.grant(str(workspace), {"enclave.toml": {"env.pass": ("A",)}})
    trust.grant(str(workspace), {"my.sb": "text"})
    assert trust.trusted_contents(str(workspace)) == {
        "enclave.toml": {"env.pass": ("A",)},
        "my.sb": "text",
    }
    assert list(workspace.iterdir()) == []
    assert Path(trust.record_path(str(workspace))).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "files": 1}', '{"format": 99}'])
def test_a_damaged_record_trusts_nothing(workspace, text):
    trust.grant(str(workspace), {})
    Path(trust.record_path(str(workspace))).write_text(text)
    with pytest.raises(EnclaveError, match=r"damaged|newer"):
        trust.untrusted(str(workspace), {"enclave.toml": {"preset": "free"}})


@pytest.mark.parametrize("key", [key for key in TABLE if TABLE[key].in_workspace])
def test_no_setting_changes_unmentioned(key):
    setting = TABLE[key]
    samples = {"switch": [True, False], "seconds": [1, 2], "map": [{"A": "1"}, {"A": "2"}]}
    samples |= {"number": [1, 2], "text": ["", "a", "b"], "list": [("a",), ("a", "b"), ("b", "a")]}
    states = [{}, *({key: value} for value in samples.get(setting.kind, setting.choices))]
    for old in states:
        for new in (new for new in states if new != old):
            (file,) = review([trust.UntrustedFile("enclave.toml", new, old)])
            assert file.loosens or file.other, (old, new)


@pytest.mark.parametrize(
    ("text", "before", "sentence"),
    [
        ("sandbox.enabled = false", None, "Turn the sandbox off"),
        ('preset = "free"', None, 'run on the host, through the preset "free"'),
        ('preset = "isolated"', None, "undoes any stricter"),
        ('network.mode = "allowlist"', None, "even if you chose otherwise"),
        ('network.mode = "open"', 'network.mode = "none"', "Widen the network to open"),
        ('unboxexec_allowed_commands = ["^gh |"]', None, "admits any code at all"),
        ('filesystem.allow_write = ["a/../../.."]', None, 'Allow writing to "../.."'),
        ('env.set.LD_PRELOAD = "./x.so"', None, 'LD_PRELOAD to "./x.so" for the command, which'),
        ('env.set.PATH = "b"', 'env.set.PATH = "a"', 'Set PATH to "b"'),
        ("sandbox_profile = '(allow default)'", None, "Add to the profile: (allow default)"),
        ("sandbox_profile = ''", None, "Clear any sandbox_profile"),
        ("", 'network.mode = "none"', 'Drop network.mode = "none"'),
        ("", 'filesystem.deny_read = ["~/x"]', 'Remove "~/x" from filesystem.deny_read'),
        ("", 'preset = "protected"', "Stop choosing"),
        ("", "unboxexec_allowed_commands = []", "Stop replacing"),
    ],
)
def test_what_loosens_is_said(text, before, sentence):
    file = reviewed(text, before)
    assert file.state == ("new" if before is None else "changed")
    assert any(sentence in line for line in file.loosens)


@pytest.mark.parametrize(
    ("text", "before"),
    [
        ('network.mode = "none"\nfilesystem.deny_read = ["x"]\nsandbox.enabled = true', None),
        ('preset = "protected"', None),
        ('network.mode = "allowlist"', 'network.mode = "open"'),
        ("", 'sandbox.enabled = false\nfilesystem.allow_write = ["~"]'),
        ('env.pass = ["A"]\nguard.ask_timeout = 5', 'env.pass = ["A"]'),
    ],
)
def test_what_tightens_or_was_trusted_raises_no_alarm(text, before):
    file = reviewed(text, before)
    assert file.other and not file.loosens


def test_a_users_preset_is_spelled_out(home):
    folder = home / ".config/enclave/presets"
    folder.mkdir(parents=True)
    (folder / "wide.toml").write_text('filesystem.allow_write = ["~/bin"]')
    first = reviewed('preset = "wide"').loosens[0]
    assert first == 'Allow writing to "~/bin", through the preset "wide"'


def test_a_text_file_shows_what_was_added_removed_and_moved():
    (file,) = review([trust.UntrustedFile("my.sb", "(b)\n(a)\n(new)", "(a)\n(b)\n(old)")])
    assert file.loosens[1:3] == ["Add to the profile: (new)", "Remove from the profile: (old)"]
    assert file.loosens[3].startswith("Move or repeat lines")


def test_length_buries_nothing():
    filler = [f"build/{number}" for number in range(4000)]
    values = {
        "filesystem.allow_write": (*filler, "~"),
        "unboxexec_allowed_commands": (*(f"^x{number}$" for number in range(500)), ".*"),
        "env.set": {f"A{number}": "x" * 999 for number in range(500)} | {"LD_PRELOAD": "x"},
        "sandbox_profile": "\n".join(filler),
    }
    first, second, third = review(
        [
            trust.UntrustedFile(trust.JUDGE_PROMPT, "\n".join(filler), None),
            trust.UntrustedFile("enclave.toml", values, None),
            trust.UntrustedFile("enclave.local.toml", {"sandbox.enabled": False}, None),
        ]
    )
    assert (first.name, third.name) == ("enclave.local.toml", trust.JUDGE_PROMPT)
    assert '".*"' in second.loosens[0]
    text = "\n".join(second.loosens)
    assert 'Allow writing to "~"' in text and "LD_PRELOAD" in text and "3989 more" in text
    assert len(second.loosens) < 100 and max(map(len, second.loosens)) < 300


@given(st.text(min_size=1) | st.text('\n\r\x1b[]"\u202e {}a', min_size=1))
def test_a_value_cannot_forge_a_line(text):
    text *= 30
    values = {"filesystem.allow_read": (text,), "env.set": {"A": text}, "sandbox_profile": text}
    for file in review([trust.UntrustedFile(text, content, None) for content in (values, text)]):
        for line in (file.name, *file.loosens, *file.other):
            assert visible(line) == line and " " * 6 not in line and len(line) < 500


def test_quotes_in_a_value_cannot_end_it():
    path = 'x\\" for reading only, "'
    (line,) = reviewed(f"filesystem.allow_write = {toml_value([path])}").loosens
    assert line == f"Allow writing to {toml_value(path)}"
