"""By default the home folder is hidden, with all that is as private, and it is no loss."""

import json
import os
import shlex
import shutil
import subprocess

import pytest
from support import (
    ENCLAVE,
    Terminal,
    enclave,
    flags,
    follower,
    linux_only,
    live_shell,
    repository,
    sandboxed,
    write,
)

READABLE = {"filesystem.home": "readable"}


def readable(paths, settings=None, **options):
    script = f'for p in {shlex.join(map(str, paths))}; do cat "$p" >/dev/null && echo "$p"; done'
    return sandboxed(script, settings, **options).stdout.splitlines()


def test_only_harmless_settings_are_shown(home):
    private = [write(home / name) for name in ("src/other/.env", ".zshrc", "Documents/a")]
    private.append(write(home / ".vim/undo/diary"))
    harmless = [write(home / name) for name in (".inputrc", ".config/ruff/ruff.toml")]
    (home / ".vimrc").symlink_to(write(home / "dotfiles/vimrc"))
    harmless.append(home / ".vimrc")
    assert readable(private + harmless) == list(map(str, harmless))
    assert readable(private, READABLE) == list(map(str, private))
    assert sandboxed("echo x >> ~/.inputrc").returncode


def test_a_passed_variable_shows_its_file_but_no_secret(home):
    files = [write(home / name) for name in ("ca.pem", "certs/a", "job.json", ".aws/config")]
    assert readable(files) == []
    names = {"SSL_CERT_FILE": files[0], "SSL_CERT_DIR": f"{home}:{home}/certs", "JOB": files[2]}
    env = {name: str(value) for name, value in (names | {"SSL_CERT_FILE_2": files[3]}).items()}
    shown = readable(files, {"env.pass": ["JOB", "SSL_*"]}, env=env)
    assert shown == list(map(str, files[:3]))


def test_a_link_that_a_sandbox_could_have_changed_shows_nothing(home, workspace):
    diary = write(home / "diary")
    (workspace / "link").symlink_to(diary)
    (home / ".vimrc").symlink_to(workspace / "link")
    assert readable([diary], env={"SSL_CERT_FILE": str(workspace / "link")}) == []


@linux_only
@pytest.mark.parametrize(("settings", "expected"), [(None, ""), (READABLE, "bob drive diary part")])
def test_other_homes_drives_and_second_mounts(home, scratch, settings, expected):
    (
        write(home / "diary", "diary "),
        write(home / "papers/a", "part"),
        write(home / ".ssh/id", "key"),
    )
    second, part = scratch / "a second", scratch / "part"
    second.mkdir(), part.mkdir()
    files = ["/home/bob/a", "/media/usb/a", f"{second}/.ssh/id", f"{second}/diary", f"{part}/a"]
    if not os.path.isdir("/media") or os.path.realpath(ENCLAVE).startswith("/home/"):
        # Only what the test itself has made may be mounted over.
        files, expected = files[2:], expected.removeprefix("bob drive ")
    script = f"""set -e
        mount --bind {home} '{second}'; mount --bind {home}/papers {part}
        case {files[0]!r} in /home/*)
            mount -t tmpfs x /home; mkdir /home/bob; printf 'bob ' > /home/bob/a
            mount -t tmpfs x /media; mkdir /media/usb; printf 'drive ' > /media/usb/a
        esac
        exec {shlex.join([ENCLAVE, "run", *flags(settings), "cat", *files])}"""
    own = [] if os.getuid() == 0 else ["--map-current-user", "--keep-caps"]
    drop = "" if os.getuid() == 0 else "setpriv --ambient-caps=-all --inh-caps=-all "
    script = script.replace("exec ", f"exec {drop}")
    result = subprocess.run(
        ["unshare", "-m", *own, "sh", "-c", script], capture_output=True, text=True
    )
    assert result.stdout == expected and "cat: " in result.stderr, result.stderr


def test_a_custom_profile_shows_what_it_lets_be_written(home):
    write(home / "notes/a"), write(home / "diary", "private")
    rule = '(allow file-write* (subpath (string-append (param "HOME") "/notes")))'
    profile = {"sandbox_profile": f"(version 1)(allow default)(deny file-write*){rule}"}
    assert sandboxed("touch ~/notes/b; cat ~/diary", profile).stdout == ""
    assert (home / "notes/b").exists()


def test_a_repository_that_git_can_not_list_is_named_and_can_be_shown(workspace):
    part = write(workspace / "part/a").parent
    repository(workspace)
    index = (workspace / ".git/index").rename(workspace / ".git/kept")
    write(workspace / ".git/index", "damaged")
    refused = sandboxed("git status", cwd=part)
    index.rename(workspace / ".git/index")
    assert refused.returncode and f"enclave allow --read {workspace} --always" in refused.stderr
    assert enclave("allow", "--read", workspace, "--always", cwd=part).returncode == 0
    result = sandboxed("echo x > a && git commit -qam x && git status --porcelain", cwd=part)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("shell", ["bash", "zsh", "sh", "fish"])
def test_a_shell_shows_that_it_is_sandboxed(shell, monkeypatch):
    if not shutil.which(shell):
        pytest.skip(f"{shell} isn't installed")
    monkeypatch.setenv("SHELL", shutil.which(shell))
    with Terminal(ENCLAVE, "run", shell) as terminal:
        terminal.expect(r"\[sandbox\].*/shop")


@linux_only
class TestReadGrants:
    def test_a_file_then_its_folder_with_no_restart(self, home):
        write(home / "notes/a", "a"), write(home / "notes/b", "b"), write(home / "diary", "d")
        with live_shell() as shell:
            assert shell("cat ~/notes/a").returncode
            assert "1 live run" in enclave("allow", "--read", "~/notes/a").stdout
            assert shell("cat ~/notes/* ~/diary 2>&-").stdout == "a"
            assert "1 live run" in enclave("allow", "--read", "~/notes").stdout
            assert shell("cat ~/notes/* ~/diary 2>&-").stdout == "ab"
            assert shell("echo x >> ~/notes/a || touch ~/notes/c").returncode
            assert enclave("allow", "--write", "~/notes").returncode == 0
            assert shell("echo x >> ~/notes/a && touch ~/notes/c").returncode == 0
        assert sandboxed("cat ~/notes/a").returncode

    def test_always_keeps_the_secrets_inside_hidden(self, home):
        write(home / ".config/tool/a", "a"), write(home / ".config/gh/hosts.yml", "key")
        assert enclave("allow", "--read", "~/.config", "--always").returncode == 0
        assert sandboxed("cat ~/.config/tool/a ~/.config/gh/hosts.yml").stdout == "a"
        assert "read ~/.config" in enclave("grants").stdout
        assert enclave("why", "read", "~/.config/tool/a").stdout.startswith("allow")

    @pytest.mark.parametrize("name", [".aws/credentials", ".zshrc", "other/.env", ".gitconfig"])
    def test_a_secret_takes_danger(self, home, name):
        write(home / name, "# key")
        with live_shell() as shell:
            assert "--danger" in enclave("allow", "--read", home / name).stderr
            assert "key" not in shell(f"cat ~/{name}").stdout
            assert enclave("allow", "--read", home / name, "--danger", "--always").returncode == 0
            assert shell(f"cat ~/{name}; echo x 2>&- >> ~/{name}").stdout.startswith("# key")
        assert sandboxed(f"cat ~/{name}").stdout == (home / name).read_text() == "# key"

    def test_so_does_a_folder_with_an_env_file(self, home):
        write(home / "other/.env")
        assert "has ~/other/.env" in enclave("allow", "--read", "~/other", "--always").stderr

    def test_a_link_comes_with_its_target(self, home):
        for name in ("one", "two"):
            (home / name).symlink_to(write(home / "drive/a", "a").parent)
        with live_shell() as shell:
            for name in ("one", "two"):
                assert enclave("allow", "--read", f"~/{name}/a", "--always").returncode == 0
                assert shell(f"cat ~/{name}/a").stdout == "a"
        assert sandboxed("cat ~/one/a ~/two/a").stdout == "aa"

    def test_what_no_grant_shows(self, home, workspace):
        write("enclave.toml", 'filesystem.deny_read = ["~/closed"]'), write(home / "closed/a")
        enclave("trust", "--yes")
        (workspace / "link").symlink_to(write(home / "diary"))
        for path, reason in {
            "~": "holds your home folder",
            "~/closed/a": "no grant can change",
            "~/missing": "isn't there",
            "link": "leads through a link",
        }.items():
            assert reason in enclave("allow", "--read", path, "--always", "--danger").stderr

    def test_the_sandbox_asks_and_is_told_how(self, home):
        write(home / "notes/a", "a")
        assert "enclave allow --read" in enclave("why", "read", "~/notes/a").stdout
        with follower() as next_request, live_shell() as shell:
            assert (
                "asks the user: enclave allow --read" in shell("enclave why read ~/notes/a").stdout
            )
            shell.send("enclave allow --read ~/notes >/dev/null && cat ~/notes/a")
            request = next_request()
            assert (request["kind"], request["details"]["path"]) == ("read", str(home / "notes"))
            assert enclave("approve", request["id"]).returncode == 0
            assert shell.result().stdout == "a"

    def test_a_hint_does_not_tell_whether_the_file_exists(self, home):
        write(home / "notes/a")
        ask = "from enclave_tui.protocol.query_client import ask_run; import sys; "
        ask += "print(ask_run(query='blocked.output', text=sys.stdin.read())['advice'])"
        python = os.path.join(os.path.dirname(ENCLAVE), "python")
        script = f"for n in a b; do cat ~/notes/$n 2>&1 | {python} -c {json.dumps(ask)}; done"
        present, missing = sandboxed(script).stdout.splitlines()
        assert present.endswith("enclave allow --read ~/notes/a")
        assert missing == present.replace("notes/a", "notes/b")
