"""What real programs print in the real sandbox, from their bytes to a row."""

import os
import shutil
import subprocess

import pytest
from support import linux_only, live_shell, repository, write

from enclave_tui.blocked.scanner import Scanner

pytestmark = linux_only

NAMES = ["plain", "two words", "é 終", "it's"]
WRITERS = {
    "coreutils": [
        *('touch "$P"', 'LC_ALL=C touch "$P"', 'mkdir "$P"', 'LC_ALL=C mkdir "$P"'),
        *('cp README "$P"', 'mv README "$P"', 'ln -s x "$P"', 'tee "$P"', 'dd of="$P"'),
    ],
    "tar": ['tar cf "$P" README'],
    **{shell: [f"""{shell} -c 'echo > "$P"'"""] for shell in ("bash", "dash", "zsh")},
    "fish": ["""XDG_CONFIG_HOME=/tmp XDG_DATA_HOME=/tmp fish -Nc 'echo > "$P"'"""],
    "python3": [
        """python3 -Ic 'import sys; open(sys.argv[1], "w")' "$P" """,
        """python3 -Ic 'import os, sys; os.mkdir(os.fsencode(sys.argv[1]))' "$P" """,
    ],
    "node": ["""node -e 'fs.writeFileSync(process.env.P, "")'"""],
    "perl": ["""perl -e 'open(F, ">", $ENV{P}) or die "cannot open $ENV{P}: $!"'"""],
    "git": ['git init "$P"', 'git clone . "$P"', 'git archive -o "$P" HEAD'],
}
GO = """package main
import ("fmt"; "log"; "os")
func main() {
    path := os.Getenv("P")
    log.Print(os.WriteFile(path, nil, 0o600))
    fmt.Println(fmt.Errorf("saving: %w", os.MkdirAll(path, 0o700)))
    _, err := os.Create(path)
    panic(err)
}"""
RUST = """fn main() {
    let path = std::env::var("P").unwrap();
    std::fs::write(&path, "").expect(&format!("can't write {path:?}"));
}"""


def rows_for(output, feed, folder):
    for report in Scanner().feed(output.encode() + b"\n"):
        feed.see(report, [str(folder)])
    return [row for row in feed.rows() if not row.noise]


def check_writers(commands, home, workspace, feed_with, settings=None, times=1):
    (home / "my notes").mkdir()
    with live_shell(settings) as shell:
        for command in commands:
            for name in NAMES:
                output = shell(f'export P="$HOME/my notes/{name}"; {command}').stdout
                rows = rows_for(output, feed_with(), workspace)
                expected = [("write", f"{home}/my notes/{name}", times)]
                assert [(r.operation, r.target, r.count) for r in rows] == expected, output
        allowed = shell(f"export P=$PWD/fine; {commands[0]}").stdout
        assert rows_for(allowed, feed_with(), workspace) == []
    assert (workspace / "fine").exists()


@pytest.mark.parametrize("program", WRITERS)
@pytest.mark.usefixtures("readable_home")
def test_a_refused_write_is_found(program, home, workspace, feed_with):
    if program != "coreutils" and not shutil.which(program):
        pytest.skip(f"needs {program}")
    repository(workspace)
    check_writers(WRITERS[program], home, workspace, feed_with)


@pytest.mark.usefixtures("readable_home")
def test_go(home, workspace, feed_with):
    if not shutil.which("go"):
        pytest.skip("needs go")
    write(workspace / "main.go", GO)
    subprocess.run(["go", "build", "-o", "program", "main.go"], check=True)
    check_writers(["./program"], home, workspace, feed_with, times=3)


def test_rust_and_cargo(home, workspace, feed_with, host_environment):
    if not shutil.which("rustc", path=host_environment["PATH"]):
        pytest.skip("needs rustc")
    write(workspace / "program.rs", RUST)
    subprocess.run(["rustc", "program.rs"], check=True, env=host_environment)
    root = subprocess.check_output(["rustc", "--print", "sysroot"], env=host_environment, text=True)
    shutil.copy(f"{root.strip()}/bin/cargo", workspace)
    commands = ["./program", './cargo new --color always --name x --vcs none "$P"']
    check_writers(commands, home, workspace, feed_with)


@pytest.mark.usefixtures("readable_home")
def test_reads_renames_protected_files_and_odd_names(home, workspace, feed_with):
    repository(workspace)
    write(home / ".ssh/id", "made up")
    write(home / "notes/old")
    (workspace / "deep").mkdir()
    os.symlink(home / "notes", workspace / "link")
    write(workspace / "included")
    write(workspace / ".git/config", "[include]\npath = ../included\n")
    cases = {
        "cat ~/.ssh/id": ("read", ".ssh/id"),
        "ls ~/.ssh": ("read", ".ssh"),
        "touch ~/.ssh/new": ("write", ".ssh/new"),
        "rm ~/notes/old": ("write", "notes/old"),
        "mv ~/notes/old ~/notes/new": ("write", "notes/new"),
        "touch ../../../notes/a": ("write", "notes/a"),
        "touch ../link/a": ("write", "notes/a"),
        r"""touch ~/"$(printf 'a\nb\377')" """: ("write", "a\nb\udcff"),
        "git config -f ~/src/shop/included a.b c": ("write", "src/shop/included"),
        "git config --global a.b c": ("write", ".gitconfig"),
    }
    with live_shell() as shell:
        for command, (operation, path) in cases.items():
            output = shell(f"cd deep; {command}").stdout
            [row] = rows_for(output, feed_with(), workspace / "deep")
            assert (row.operation, row.target) == (operation, f"{home}/{path}")
            assert ("unboxexec" in row.advice) == command.startswith("git")
            assert operation != "read" or (row.proposal == row.target and row.danger)


def test_errors_that_are_not_the_sandboxs_doing_are_dropped(workspace, feed_with):
    write(workspace / "closed", mode=0o200)
    with live_shell() as shell:
        output = shell("cat closed missing ~/missing /etc/missing; /etc/passwd").stdout
    assert len(Scanner().feed(output.encode())) == 5
    assert rows_for(output, feed_with(), workspace) == []


def test_a_new_file_in_a_hidden_folder_is_a_refused_write(home, workspace, feed_with):
    (home / "diary").mkdir()
    hidden = {"filesystem.home": "hidden"}
    with live_shell(hidden) as shell:
        output = shell("bash -c 'echo > ~/diary/new.md; echo > ~/none/a; cat ~/diary/b'").stdout
    (row,) = rows_for(output, feed_with(hidden), workspace)
    assert (row.operation, row.proposal) == ("write", f"{home}/diary")


def test_a_hidden_home_looks_like_missing_files(home, workspace, feed_with):
    write(home / "notes/there")
    hidden = {"filesystem.home": "hidden"}
    with live_shell(hidden) as shell:
        output = shell("cat ~/notes/there ~/notes/absent; touch ~/notes/new").stdout
    rows = rows_for(output, feed_with(hidden), workspace)
    assert [(row.operation, row.target, row.proposal) for row in rows] == [
        ("read", f"{home}/notes/there", f"{home}/notes/there"),
        ("write", f"{home}/notes/new", f"{home}/notes"),
    ]
