import pytest
from command_line import enclave
from support import ENCLAVE, Terminal

from enclave_tui.settings import trust
from enclave_tui.settings.toml_text import toml_value

SHOW_MARK = (ENCLAVE, "run", "--", "sh", "-c", 'echo "mark=<$MARK>"')
QUESTION = r"\[Q]uit\? "


@pytest.fixture
def project(workspace):
    path = workspace / "enclave.toml"
    path.write_text('env.set.MARK = "first"')
    return path


def is_trusted(project):
    return bool(trust.trusted_contents(str(project.parent)))


def test_without_a_terminal_it_shows_the_review_and_names_the_fix(project):
    result = enclave("trust", status=1)
    assert 'Set MARK to "first"' in result.stdout and "enclave trust --yes" in result.stderr
    assert not is_trusted(project)


def test_trusting_changing_and_revoking(project):
    assert "Trusted enclave.toml" in enclave("trust", "--yes").stdout
    assert "enclave.toml is trusted" in enclave("trust").stdout
    project.write_text('env.set.MARK = "first"\nsandbox.enabled = false')
    changes = enclave("trust", status=1).stdout
    assert "has changed" in changes and "sandbox off" in changes and "MARK" not in changes
    enclave("trust", "--yes")
    enclave("config")
    enclave("trust", "--revoke")
    enclave("config", status=125)


def test_a_workspace_without_files_is_not_trusted_in_advance(workspace):
    assert "No file" in enclave("trust", "--yes").stdout
    (workspace / "enclave.toml").write_text('preset = "free"')
    enclave("config", status=125)


def test_a_broken_file_cannot_be_trusted_but_can_be_revoked(project):
    enclave("trust", "--yes")
    project.write_text("preset =")
    assert "line 1" in enclave("trust", "--yes", status=1).stderr
    enclave("trust", "--revoke")
    assert not is_trusted(project)


@pytest.mark.parametrize(
    "way_in", [(), ("-p", "free"), ("--", "enclave", "unboxexec")], ids=["inside", "free", "host"]
)
def test_nothing_that_a_run_starts_may_trust(project, way_in, monkeypatch):
    monkeypatch.setenv("ENCLAVE_SETTINGS", 'unboxexec_allowed_commands = ["^enclave "]')
    result = enclave("run", "--ignore-untrusted", *way_in, "--", "enclave", "trust", "-y", status=1)
    assert "inside a run" in result.stderr
    assert not is_trusted(project)


@pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("\n", 1), ("\x04", 1), ("\x03", 130)])
def test_on_a_terminal_it_asks(project, answer, status):
    with Terminal(ENCLAVE, "trust") as terminal:
        terminal.expect("y/N] ")
        terminal.type(answer)
        assert (terminal.status(), is_trusted(project)) == (status, status == 0)


@pytest.mark.parametrize(("answer", "mark"), [("t\n", "first"), ("w\n", "")])
def test_a_run_goes_on_with_or_without_the_files(project, answer, mark):
    with Terminal(*SHOW_MARK) as terminal:
        for typed in ("what?\n", answer):
            terminal.expect(QUESTION)
            terminal.type(typed)
        terminal.expect(f"mark=<{mark}>")
        assert (terminal.status(), is_trusted(project)) == (0, bool(mark))


def test_keys_typed_ahead_answer_nothing_and_quitting_is_125(project):
    with Terminal("sh", "-c", 'read -r line; exec "$@"', "sh", *SHOW_MARK) as terminal:
        terminal.type("start\nt\nt\n")
        terminal.expect(QUESTION)
        terminal.type("q\n")
        assert (terminal.status(), is_trusted(project)) == (125, False)


def test_only_what_was_shown_is_trusted(project):
    with Terminal(*SHOW_MARK) as terminal:
        terminal.expect(QUESTION)
        project.write_text('env.set.MARK = "swapped"')
        terminal.type("t\n")
        terminal.expect("has changed")
        assert terminal.status() == 125
    shown = {"enclave.toml": {"env.set": {"MARK": "first"}}}
    assert trust.trusted_contents(str(project.parent)) == shown


def test_the_gravest_line_is_on_screen_beside_the_question(project):
    filler = toml_value([f"\x1b[2J {number}" * 30 for number in range(100)])
    project.write_text(f"sandbox.enabled = false\nfilesystem.deny_read = {filler}")
    with Terminal(ENCLAVE, "trust") as terminal:
        screen = terminal.expect("y/N] ").string
    rows = screen.split("\r\n")
    assert len(rows) > 24 and "\x1b" not in screen
    assert any("Turn the sandbox off" in row for row in rows[-8:])
