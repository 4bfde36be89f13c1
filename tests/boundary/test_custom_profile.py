"""A custom profile replaces the write rules, and the rest of the boundary still holds."""

import socket
import tempfile
from pathlib import Path

import pytest
from support import enclave, linux_only, repository, sandboxed, write

START = "(version 1)\n(allow default)\n(deny file-write*)\n"
WORKSPACE_ONLY = START + '(allow file-write* (subpath (param "WORKDIR")))\n'


def under(profile, script, **more):
    return sandboxed(script, {"sandbox_profile": profile, **more})


def works(profile, script, **more):
    result = under(profile, script, **more)
    assert result.returncode != 125, result.stderr
    return result.returncode == 0


def test_unboxexec_still_works():
    assert works(START, "enclave unboxexec true", unboxexec_allowed_commands=["true"])


@pytest.mark.usefixtures("readable_home")
def test_it_replaces_the_write_rules_but_devices_and_tmpdir_stay(home):
    (home / "notes").mkdir()
    profile = START + '(allow file-write* (subpath (string-append (param "HOME") "/notes")))'
    assert works(profile, "touch ~/notes/a $TMPDIR/a && echo > /dev/null")
    assert not works(profile, "touch x") and not works(profile, "touch /tmp/enclave-test-x")
    assert not works(profile, "touch ~/more/x", **{"filesystem.allow_write": ["~/more"]})


@pytest.mark.usefixtures("readable_home")
def test_a_regex_that_spells_a_prefix_and_the_shared_tmp(home):
    write(home / ".notes/a"), write(home / ".notes.txt"), write(home / ".noted")
    profile = (
        WORKSPACE_ONLY
        + r"""(allow file-write* (subpath "/private/tmp")
        (regex (string-append "^" (param "HOME") "/\\.notes")))"""
    )
    assert works(profile, "touch x ~/.notes/b ~/.notes.txt /tmp/et-$$ && rm /tmp/et-$$")
    assert not works(profile, "touch ~/.noted")


@pytest.mark.parametrize(
    "profile",
    [
        "(version 1)(allow default)",
        '(version 1)(allow default)(allow file-read-data file-write-create (subpath "/"))',
    ],
)
@pytest.mark.usefixtures("readable_home")
def test_the_rest_of_the_boundary_holds_under_a_profile_that_allows_all(profile, home, workspace):
    repository(workspace), write(home / ".ssh/id", "made-up")
    assert works(profile, "touch ~/x")
    for refused in ("cat ~/.ssh/id", "mv .git/hooks old", "touch ~/.config/enclave/config.toml"):
        assert not works(profile, refused), refused
    works(profile, "touch .git/hooks/x")
    assert not (workspace / ".git/hooks/x").exists()


@pytest.mark.usefixtures("readable_home")
def test_its_denials_are_enforced(home, workspace):
    write(home / "data/closed"), write(home / "data/open/a"), write(workspace / "locked")
    profile = (
        WORKSPACE_ONLY
        + """
        (define (home path) (subpath (string-append (param "HOME") path)))
        (deny file-read* (home "/data")) (allow file-read* (home "/data/open"))
        (deny file-write-data (literal (string-append (param "WORKDIR") "/locked")))"""
    )
    assert works(WORKSPACE_ONLY, "cat ~/data/closed && echo > locked")
    assert works(profile, "cat ~/data/open/a && touch x")
    assert not works(profile, "cat ~/data/closed") and not works(profile, "echo > locked")


@linux_only
def test_a_profile_that_lists_what_is_readable(home):
    write(home / "diary")
    profile = """(version 1)(deny default)(allow process*)
        (allow file-read* (subpath "/usr") (subpath "/bin") (subpath "/lib") (subpath "/lib64"))
        (allow file-read* file-write* (subpath (param "WORKDIR")))"""
    assert works(profile, "touch x && ls /usr/bin") and not works(profile, "cat ~/diary")
    assert not works(profile, "cat /etc/passwd") and not works(profile, "touch /x")
    result = under(profile.replace('(subpath "/usr")', ""), "true")
    assert result.returncode == 125 and "Linux programs need" in result.stderr


def test_network_mode_is_the_ceiling_and_the_profile_may_lower_it():
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"python -c 'import socket; socket.create_connection({server.getsockname()!r})'"
        script = script.replace("'127.0.0.1'", '"127.0.0.1"')
        assert works(WORKSPACE_ONLY, script, **{"network.mode": "open"})
        assert not works(WORKSPACE_ONLY + "(deny network*)", script, **{"network.mode": "open"})
        open_wide = WORKSPACE_ONLY + '(allow network-outbound (remote tcp "*:*"))'
        for mode in ("none", "allowlist"):
            assert not works(open_wide, script, **{"network.mode": mode})


def test_the_proxy_is_there_only_for_a_profile_that_means_to_be_online():
    with socket.create_server(("127.0.0.1", 0)) as server:
        target = f"127.0.0.1:{server.getsockname()[1]}"
        code = (
            "import http.client, os; "
            'tunnel = http.client.HTTPConnection(os.environ["https_proxy"].split("/")[2]); '
            f'tunnel.set_tunnel("{target}"); tunnel.connect()'
        )

        def is_online(profile):
            return works(profile, f"python -c '{code}'", **{"network.allowed_domains": [target]})

        closed = WORKSPACE_ONLY + "(deny network*)"
        assert is_online(WORKSPACE_ONLY) and is_online(closed + "(allow network-outbound)")
        assert is_online(enclave("profile").stdout)
        assert not is_online(closed)
        assert not is_online(closed + '(allow network* (remote ip "localhost:*"))')


@linux_only
def test_what_linux_can_not_express(home, workspace):
    write(home / "a.log")
    result = under(WORKSPACE_ONLY + r'(allow file-write* (regex #"\.log$"))', "touch ~/a.log")
    assert result.returncode == 1 and "line 5: dropped" in result.stderr
    result = under(WORKSPACE_ONLY + r'(deny file-write* (regex #"\.log$"))', "touch marker")
    assert result.returncode == 125 and "line 5" in result.stderr
    assert not (workspace / "marker").exists()


@pytest.mark.parametrize(
    ("addition", "complaint"),
    [
        ("(allow file-write* (subpath", "line 5"),
        ('(allow process-exec (literal "/bin/ps") (with no-sandbox))', "no-sandbox"),
        ('(import (string-append (param "WORKDIR") "/more.sb"))', "trust"),
    ],
)
def test_profiles_that_stop_the_launch(addition, complaint, workspace):
    write(workspace / "more.sb", "(allow file-write*)")
    result = under(WORKSPACE_ONLY + addition, "true")
    assert result.returncode == 125 and complaint in result.stderr


def test_a_profile_file_is_trusted_by_its_rules_and_not_its_comments(workspace):
    write(workspace / "enclave.toml", 'sandbox_profile_file = "my.sb"\n')
    write(workspace / "my.sb", WORKSPACE_ONLY)
    assert sandboxed("true").returncode == 125 and enclave("trust", "--yes").returncode == 0
    assert sandboxed("touch x").returncode == 0 and sandboxed(": >> my.sb").returncode != 0
    write(
        workspace / "my.sb", "\ufeff; a note\r\n" + WORKSPACE_ONLY.replace("\n", " ; why\r\n\r\n")
    )
    assert sandboxed("touch x").returncode == 0
    write(workspace / "my.sb", WORKSPACE_ONLY + "(allow file-write*)")
    assert sandboxed("true").returncode == 125


@linux_only
@pytest.mark.parametrize("tmp", ['(subpath "/tmp")', '(regex #"^/private/tmp/")'])
def test_a_workspace_in_tmp_stays_writable_when_tmp_is_allowed_too(tmp, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, monkeypatch.context() as patch:
        write(Path(folder, "project/a")), write(Path(folder, "other"))
        patch.chdir(f"{folder}/project")
        profile = f"{WORKSPACE_ONLY}(allow file-write* {tmp})"
        assert works(profile, "touch x /tmp/own") and Path("x").exists()
        assert not works(profile, f"cat {folder}/other")
        denying = '(version 1)(allow default)(deny file-write* (subpath "/private/tmp"))'
        assert not works(denying, "touch y")


@pytest.mark.usefixtures("readable_home")
def test_a_prefix_that_ends_in_a_slash_takes_new_files(home):
    write(home / "notes/old")
    rule = '(allow file-write* (prefix (string-append (param "HOME") "/notes/")))'
    assert works(START + rule, "touch ~/notes/new") and not works(START, "touch ~/notes/newer")


@pytest.mark.usefixtures("readable_home")
def test_a_denied_program_does_not_run(home):
    for name in ("tool", "other"):
        write(home / name, "#!/bin/sh\n")
        (home / name).chmod(0o755)
    profile = f'{WORKSPACE_ONLY}(deny process-exec (literal "{home}/tool") (subpath "/no-such"))'
    assert works(WORKSPACE_ONLY, "~/tool") and works(profile, "~/other")
    assert not works(profile, "~/tool")


@linux_only
@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ('(deny process-exec (subpath (param "WORKDIR")))', "process-exec"),
        ('(deny process-exec (subpath "/private/tmp"))', "process-exec"),
        ('(deny process-exec (literal (string-append (param "WORKDIR") "/new")))', "process-exec"),
        ('(deny file-read* (subpath "/proc"))', "/proc"),
        ('(allow file-write* (subpath (param "OTHER")))', "only WORKDIR, HOME, RUNDIR and"),
    ],
)
def test_what_linux_cannot_hide_stops_with_its_line(rule, complaint):
    result = under(WORKSPACE_ONLY + rule, "true")
    assert result.returncode == 125 and "line 5" in result.stderr and complaint in result.stderr


@linux_only
def test_a_denied_path_that_could_be_created_stops_the_launch(workspace):
    deny = WORKSPACE_ONLY + '(deny file-write* ({} (string-append (param "WORKDIR") "/keys")))'
    result = under(deny.format("subpath"), "mkdir keys")
    assert result.returncode == 125 and "line 5" in result.stderr and "Create it" in result.stderr
    (workspace / "keys").mkdir()
    assert works(deny.format("subpath"), "touch x")
    assert not works(deny.format("subpath"), "touch keys/x")
    result = under(deny.format("prefix"), "touch keys/x")
    assert result.returncode == 1 and "a new match is reported" in result.stderr


def test_the_generated_profile_works_quietly_as_a_custom_one(workspace):
    repository(workspace)
    result = under(enclave("profile").stdout, "touch x")
    assert (result.returncode, result.stderr) == (0, "")


@linux_only
def test_the_launch_says_that_a_literal_deny_takes_a_folders_contents(workspace):
    write(workspace / "sub/a")
    result = under(f'{WORKSPACE_ONLY}(deny file-write* (literal "{workspace}/sub"))', "touch x")
    assert result.returncode == 0 and "without its contents" in result.stderr


@linux_only
def test_a_setting_cannot_hide_proc_either():
    result = sandboxed("true", {"filesystem.deny_read": ["/proc"]})
    assert result.returncode == 125 and "/proc is hidden by filesystem.deny_read" in result.stderr
