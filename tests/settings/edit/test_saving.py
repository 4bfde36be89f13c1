import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.files import read_text
from enclave_tui.settings import trust
from enclave_tui.settings.edit.saving import Clash, UnseenLink, link_target, save
from enclave_tui.settings.edit.toml_edit import edited
from enclave_tui.settings.scopes import Selection, load_settings
from enclave_tui.settings.validate import parse_settings

WRITE = "filesystem.allow_write"
LIST = '[filesystem]\nallow_write = [\n  # builds\n  "a", # why a\n  # notes\n  "b",\n]\n'


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ("", {"network.mode": "none"}, '[network]\nmode = "none"\n'),
        ('preset  =  "free" # mine\n', {"preset": "isolated"}, 'preset  =  "isolated" # mine\n'),
        ("preset='free'", {"preset": "free", "agents": None}, "preset='free'"),
        (LIST, {WRITE: ("a", "b", "c")}, LIST.replace('"b",\n', '"b",\n  "c",\n')),
        (LIST, {WRITE: ("a",)}, LIST.replace('  "b",\n', "")),
        (LIST, {WRITE: ("x", "b")}, LIST.replace('"a"', '"x"')),
        ("# a.b = 1\n", {"network.mode": "none"}, '# a.b = 1\nnetwork.mode = "none"\n'),
        ("[env]\n", {"preset": "free"}, 'preset = "free"\n\n[env]\n'),
        (
            "[env]\npass = []\n\n# Offline.\n[network]\n",
            {"env.set": {"A": "b"}},
            '[env]\npass = []\nset = { A = "b" }\n\n# Offline.\n[network]\n',
        ),
        (
            'env.pass = []\npreset = "free"\n',
            {"env.set": {"A": "b"}},
            'env.pass = []\nenv.set = { A = "b" }\npreset = "free"\n',
        ),
        (
            '[env.set]\nA = "1" # one\nB = "2"\n',
            {"env.set": {"A": "1", "C": "3"}},
            '[env.set]\nA = "1" # one\nC = "3"\n',
        ),
        ('# a\n\n[network]\nmode = "none"\n', {"network.mode": None}, "# a\n"),
        (
            "",
            {"sandbox_profile": '(a "\\")\n(b)\n'},
            "sandbox_profile = '''\n(a \"\\\")\n(b)\n'''\n",
        ),
        ("# a\r\n", {"sandbox_profile": "x\ny"}, "# a\r\nsandbox_profile = '''\r\nx\r\ny'''\r\n"),
        ("# a\r\n# b\n# c\r\n", {"agents": ()}, "# a\r\n# b\n# c\r\nagents = []\r\n"),
    ],
)
def test_an_edit_touches_only_what_it_changes(before, changes, after):
    assert edited(before, changes) == after


SHAPES = [
    "",
    "# only a comment",
    "# env.pass = []\n",
    LIST,
    '# top\nenv = { pass = ["A"], set = { A = "1" } } # end\nfilesystem = {}\n',
    'env.set.A = "1" # one\npreset = "free"\nenv.pass = ["A"]\nsandbox.enabled = true\n',
    '[env.set]\nA = "1" # one\n\n# net\n[network]\nmode = "none"\n[env]\npass = []\n',
    "# top\r\n\r\n# about\r\n[env.set]\r\nA = '1'\r\n",
    "sandbox_profile = '''\n[env]\n# x'''\n[sandbox]\n",
]
words = st.text(st.characters(codec="utf-8", exclude_characters="\0$"), min_size=1).filter(
    str.strip
) | st.sampled_from(["a'''b\n", "\nx\n'", "a\r\nb", '"""\n\\', "a", "b"])
changes = st.fixed_dictionaries(
    {},
    optional={
        "sandbox_profile": st.none() | words,
        "sandbox.enabled": st.none() | st.booleans(),
        WRITE: st.none() | st.lists(words.map("./{}/".format), max_size=4).map(tuple),
        "env.pass": st.none() | st.lists(st.sampled_from("ABC")).map(tuple),
        "env.set": st.none() | st.dictionaries(st.sampled_from("ABC"), words, min_size=1),
    },
)


@pytest.mark.parametrize("text", SHAPES)
@given(changes)
def test_any_edit_of_any_shape_means_what_was_asked(text, changes):
    expected = {k: v for k, v in (parse_settings(text, "f") | changes).items() if v is not None}
    values = parse_settings(edited(text, changes), "f")
    assert {key: value for key, value in values.items() if value != {}} == expected


def test_broken_text_is_refused_with_its_line():
    with pytest.raises(SettingsError, match="line 2"):
        edited("# a\nb = \n", {"preset": "free"})


OFFLINE = '[network]\nmode = "none"\n'
OPEN = '[network]\nmode = "open"\n'


@pytest.fixture
def selection(workspace):
    return Selection(str(workspace))


def untrusted_names(selection):
    try:
        load_settings(selection)
    except trust.Untrusted as error:
        return [file.name for file in error.files]
    return []


def test_a_save_keeps_the_mark_the_permissions_and_the_link(selection, home):
    real, link = home / "dotfiles.toml", home / ".config/enclave/config.toml"
    real.write_bytes(b"\xef\xbb\xbf# mine\r\n")
    real.chmod(0o640)
    link.parent.mkdir(parents=True)
    link.symlink_to(real)
    old = read_text(str(link))
    save(selection, "user", old, edited(old, {"agents": ()}))
    assert link.is_symlink()
    assert real.read_bytes() == b"\xef\xbb\xbf# mine\r\nagents = []\r\n"
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("old", "new", "mode", "error"),
    [
        (None, OPEN, 0o644, "changed meanwhile"),
        ("# older\n", OPEN, 0o644, "changed meanwhile"),
        (OFFLINE, OPEN, 0o444, "read-only"),
        (OFFLINE, "nonsense = 1\n", 0o644, "not a setting"),
        (OFFLINE, 'preset = "gone"\n', 0o644, "no preset"),
        (OFFLINE, "[judge]\ntimeout = 3\n", 0o644, "may not set"),
    ],
)
def test_a_refused_save_changes_nothing(selection, workspace, old, new, mode, error):
    file = workspace / "enclave.toml"
    file.write_text(OFFLINE)
    file.chmod(mode)
    with pytest.raises(EnclaveError, match=error):
        save(selection, "project", old, new)
    assert file.read_text() == OFFLINE
    assert os.listdir(workspace) == ["enclave.toml"]


def test_what_we_save_stays_trusted_until_someone_else_changes_it(selection, workspace):
    save(selection, "project", None, OFFLINE)
    save(selection, "project", OFFLINE, OPEN)
    assert untrusted_names(selection) == []
    planted = OPEN + '[filesystem]\nallow_write = ["~/bin"]\n'
    (workspace / "enclave.toml").write_text(planted)
    save(selection, "project", planted, edited(planted, {"guard.ask_timeout": 9}))
    assert untrusted_names(selection) == ["enclave.toml"]


def test_a_save_does_not_hide_that_restrictions_were_deleted(selection, workspace):
    save(selection, "project", None, OFFLINE)
    (workspace / "enclave.toml").unlink()
    save(selection, "project", None, "agents = []\n")
    assert untrusted_names(selection) == ["enclave.toml"]


def test_repairing_a_file_does_not_trust_it(selection, workspace):
    (workspace / "enclave.toml").write_text(OPEN + "oops")
    save(selection, "project", OPEN + "oops", OPEN)
    assert untrusted_names(selection) == ["enclave.toml"]


def test_saving_one_file_trusts_no_other(selection, workspace):
    (workspace / "enclave.local.toml").write_text(OPEN)
    (workspace / "own.sb").write_text("(version 1)\n(allow default)\n")
    save(selection, "project", None, 'sandbox_profile_file = "own.sb"\n')
    assert untrusted_names(selection) == ["enclave.local.toml", "own.sb"]


def test_a_profile_file_stays_trusted_only_if_it_was(selection, workspace):
    path, first = workspace / "own.sb", "(version 1)\n(allow default)\n"
    second = first + "(deny network*)\n"
    save(selection, "project", None, 'sandbox_profile_file = "own.sb"\n')
    save(selection, str(path), None, first)
    save(selection, str(path), first, second)
    assert untrusted_names(selection) == []
    path.write_text(first)
    save(selection, str(path), first, first + "(deny signal)\n")
    assert untrusted_names(selection) == ["own.sb"]


@pytest.mark.parametrize("target", ["../../.profile", ".git/hooks/pre-commit"])
def test_a_link_in_the_workspace_is_followed_only_knowingly(selection, workspace, target):
    link, real = workspace / "enclave.toml", (workspace / target).resolve()
    link.symlink_to(target)
    for through in ("", "/somewhere/else"):
        with pytest.raises(UnseenLink):
            save(selection, "project", None, OPEN, through=through)
    assert not real.exists()
    save(selection, "project", None, OPEN, through=link_target(selection, str(link)))
    assert link.is_symlink()
    assert real.read_text() == OPEN


def test_a_deleted_file_is_a_clash(selection):
    with pytest.raises(Clash):
        save(selection, "private", OPEN, OFFLINE)
