"""Toolchains work with the home folder hidden, and show nothing else of it."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from support import enclave, flags, linux_only, on_host, sandboxed, write

from enclave_tui.policy import toolchains
from enclave_tui.settings.settings import Layer, Settings

HIDDEN = {"filesystem.home": "hidden"}
NOTHING = HIDDEN | {"toolchains.mode": "manual"}
PRIVATE = ("notes.txt", ".local/share/notes.txt", ".local/bin/notes", ".config/notes.txt")

# A toolchain's id → its program, and a file that it needs, in an unpacked download.
DOWNLOADS = {
    "bun": ("bin/bun", "bin/bun"),
    "node": ("bin/node", "lib/node_modules/npm/a"),
    "python3": ("bin/python3", "lib/python3.12/os.py"),
    "python": ("bin/python", "lib/python2.7/os.py"),
    "rust": ("bin/cargo", "lib/rustlib/a"),
    "go": ("bin/go", "pkg/tool/a"),
    "java": ("bin/java", "lib/modules"),
    "dotnet": ("dotnet", "host/fxr/a"),
    "ruby": ("bin/ruby", "lib/ruby/a"),
    "deno": ("bin/deno", "bin/deno"),
    "php": ("bin/php", "lib/php/a"),
    "zig": ("zig", "lib/std/std.zig"),
    "c-cpp": ("bin/cc", "libexec/gcc/a"),
    "kotlin": ("bin/kotlinc", "lib/kotlin-compiler.jar"),
    "swift": ("bin/swift", "lib/swift/a"),
}
# The program on PATH, what it is (a link, or a shim that calls it), and a file that it needs.
MANAGED = [
    (".pyenv/shims/python3", "shim", ".pyenv/versions/3.12.1/bin/python3", ".pyenv/version"),
    (".rbenv/shims/ruby", "shim", ".rbenv/libexec/rbenv", ".rbenv/versions/3.3.0/a"),
    (
        ".nvm/versions/node/v22.1.0/bin/npm",
        "link",
        ".nvm/versions/node/v22.1.0/lib/n",
        ".nvm/alias/a",
    ),
    (".asdf/shims/go", "shim", ".asdf/installs/golang/1.24/go/bin/go", ".tool-versions"),
    (".cargo/bin/cargo", "link", ".cargo/bin/rustup", ".rustup/toolchains/stable/a"),
    (".volta/bin/node", "link", ".volta/bin/volta-shim", ".volta/tools/image/node/22/a"),
    (".linuxbrew/bin/php", "link", ".linuxbrew/Cellar/php/8.4/bin/php", ".linuxbrew/opt/icu/a"),
    (".local/share/mise/shims/zig", "link", ".local/bin/mise", ".local/share/mise/installs/zig/a"),
    (
        ".sdkman/candidates/java/current/bin/java",
        "link",
        ".sdkman/candidates/java/21/bin/java",
        ".sdkman/candidates/java/21/conf/a",
    ),
    (
        ".local/bin/python3",
        "link",
        ".local/share/uv/python/cpython-3.13/bin/python3.13",
        ".local/share/uv/python/cpython-3.12/a",
    ),
]


@pytest.fixture(autouse=True)
def private_files(home):
    for name in PRIVATE:
        write(home / name, "private\n", 0o755)


@pytest.fixture
def on_path(monkeypatch):
    return lambda folder: monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def program(path, needed=None):
    """Says "works", if it can read the file that it needs."""
    if needed:
        write(needed)
    return write(path, f"#!/bin/sh\ncat '{needed or path}' >/dev/null && echo works\n", 0o755)


def link(place, target):
    place.parent.mkdir(parents=True, exist_ok=True)
    place.symlink_to(target)


def leaks(*more):
    return f"cat {' '.join([*(f'~/{name}' for name in PRIVATE), *map(str, more)])} 2>/dev/null"


def settings_of(workspace, values=None):
    return Settings(str(workspace), [Layer("flags", "", values or {})])


def test_all_fifteen_work_and_their_neighbours_stay_hidden(home, workspace, on_path):
    programs = []
    for id, (name, needed) in DOWNLOADS.items():
        programs.append(program(home / "sdk" / id / name, home / "sdk" / id / needed))
        write(home / "sdk" / id / "notes.txt", "private\n")
        on_path(programs[-1].parent)
    script = "; ".join([*(each.name for each in programs), leaks("~/sdk/*/notes.txt")])
    assert sandboxed(script, HIDDEN).stdout == "works\n" * 15
    assert sandboxed("; ".join(map(str, programs)), NOTHING).stdout == ""
    found = toolchains.discover(settings_of(workspace))
    assert {each.id: Path(each.program) for each in found} == dict(
        zip(DOWNLOADS, programs, strict=True)
    )


@pytest.mark.parametrize(("name", "kind", "real", "needed"), MANAGED, ids=[m[0] for m in MANAGED])
def test_version_managers(home, on_path, name, kind, real, needed):
    program(home / real, home / needed)
    if kind == "link":
        link(home / name, home / real)
    else:
        write(home / name, f'#!/bin/sh\nexec "{home / real}"\n', 0o755)
    token = write(home / name.split("/")[0] / "token", "private\n")
    on_path((home / name).parent)
    script = f"{Path(name).name}; {leaks(token)}; touch ~/{needed} && echo wrote"
    assert sandboxed(script, HIDDEN).stdout == "works\n"
    assert sandboxed(f"~/{name}", NOTHING).stdout == ""


def test_include_picks_toolchains_even_within_a_manager(home, workspace, on_path):
    for name, folder in (("node", "nodejs"), ("zig", "zig")):
        real = program(home / ".asdf/installs" / folder / "1/bin" / name)
        write(home / ".asdf/shims" / name, f"#!/bin/sh\n{real} && echo {name}\n", 0o755)
    on_path(home / ".asdf/shims")
    for mode in ("auto", "manual"):
        settings = HIDDEN | {"toolchains.mode": mode, "toolchains.include": ["node"]}
        assert sandboxed("node; zig", settings).stdout == "works\nnode\n"
    found = toolchains.discover(settings_of(workspace, {"toolchains.include": ("node",)}))
    assert [each.id for each in found if each.enabled] == ["node"]


@pytest.mark.parametrize("prefix", ["", ".local", "src", "Documents"])
def test_a_folder_of_other_things_is_never_a_root(home, workspace, on_path, prefix):
    program(home / prefix / "bin/node")
    others = [write(home / prefix / name, "private\n") for name in ("share/a", "lib/a", "bin/a")]
    if prefix != "Documents":
        program(home / prefix / "bin/node", home / prefix / "lib/node_modules/npm/a")
    on_path(home / prefix / "bin")
    assert sandboxed(f"node; {leaks(*others)}", HIDDEN).stdout == "works\n"
    roots = {root for each in toolchains.discover(settings_of(workspace)) for root in each.roots}
    assert not roots & {"/", str(home), str(home / ".local"), str(home / prefix)}


@pytest.mark.parametrize("variable", ["PYENV_ROOT", "RUSTUP_HOME", "JAVA_HOME", "MISE_DATA_DIR"])
def test_a_variable_that_names_the_home_folder_does_not_show_it(home, on_path, variable):
    for name in ("cargo", "java", "python3"):
        on_path(program(home / "bin" / name).parent)
    result = sandboxed(f"cargo; {leaks()}", HIDDEN, env={variable: str(home)})
    assert result.stdout == "works\n"


@pytest.mark.parametrize(
    "plant",
    [
        "ln -s ~/work-1.0/bin/report .venv/bin/python3",
        "ln -s ~/work-1.0/bin/python3 .venv/bin/python3",
        "ln -s ~/.local/bin/notes .venv/bin/node",
        "rmdir .venv/bin; ln -s ~/work-1.0/bin .venv/bin",
        "rm -r .venv; ln -s ~/work-1.0 .venv",
        "cp /bin/ls .venv/bin/python3; echo home = ~/work-1.0/bin > .venv/pyvenv.cfg",
        "cp /bin/ls .venv/bin/python3; mkdir -p .venv/lib/python3; ln -s ~/work-1.0 .venv/share",
        "cp /bin/ls .venv/bin/python3; mkfifo .venv/pyvenv.cfg",
    ],
)
def test_what_a_sandbox_plants_shows_nothing(home, workspace, on_path, plant):
    names = ("bin/report", "bin/python3", "lib/a")
    files = [write(home / "work-1.0" / name, "private\n", 0o755) for name in names]
    (workspace / ".venv/bin").mkdir(parents=True)
    on_path(workspace / ".venv/bin")
    assert sandboxed(plant, HIDDEN).returncode == 0
    assert sandboxed(f"{leaks(*files)}; echo ran", HIDDEN).stdout == "ran\n"


@pytest.mark.parametrize("how", ["link", "copy"])
def test_a_projects_venv_finds_its_python(home, workspace, how):
    python = program(home / "py/bin/python3", home / "py/lib/python3.12/os.py")
    write(workspace / ".venv/pyvenv.cfg", f"home = {python.parent}\n")
    (workspace / ".venv/bin").mkdir()
    (os.symlink if how == "link" else shutil.copy)(python, workspace / ".venv/bin/python3")
    assert sandboxed(".venv/bin/python3", HIDDEN).stdout == "works\n"
    assert sandboxed(".venv/bin/python3", NOTHING).stdout == ""


def test_the_command_is_shown_with_its_environment_but_not_through_a_planted_link(
    home, workspace, on_path
):
    venv = home / ".local/share/pipx/venvs/tool"
    assert on_host(f"'{sys.executable}' -m venv --without-pip {venv}").returncode == 0
    write(next(venv.glob("lib/*/site-packages")) / "greet.py", "print('works')")
    link(
        home / ".local/bin/tool",
        write(venv / "bin/tool", f"#!{venv}/bin/python\nimport greet", 0o755),
    )
    on_path(home / ".local/bin")
    assert enclave("run", *flags(NOTHING), "tool").stdout == "works\n"
    link(workspace / "run", program(home / "private/run"))
    assert enclave("run", *flags(HIDDEN), "./run").returncode in (126, 127)


def test_deny_read_above_the_workspace_leaves_toolchains(home, on_path):
    on_path(program(home / "go/bin/go", home / "go/pkg/tool/a").parent)
    assert sandboxed(f"go; {leaks()}", {"filesystem.deny_read": ["~"]}).stdout == "works\n"
    denied = HIDDEN | {"filesystem.deny_read": ["~/go/pkg"]}
    assert sandboxed("go", denied).stdout == ""


@linux_only
def test_a_link_on_path_in_a_private_folder_works(home, on_path):
    installation = home / ".local/share/fnm/node-versions/v22/installation"
    program(installation / "bin/node")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        link(Path(folder, "fnm_multishells/1"), installation)
        on_path(f"{folder}/fnm_multishells/1/bin")
        assert sandboxed(f"node; cat {write(f'{folder}/a', 'private')}").stdout == "works\n"


def test_extra_paths_are_read_only_and_off_path(home, workspace):
    program(home / "acme/bin/acme")
    paths = {"toolchains.extra_paths": ("~/acme/bin", "~/missing")}
    script = "~/acme/bin/acme; acme; touch ~/acme/bin/x && echo wrote"
    assert sandboxed(script, HIDDEN).stdout == ""
    assert sandboxed(script, HIDDEN | paths).stdout == "works\n"
    assert toolchains.extra_paths(settings_of(workspace, paths)) == [
        (f"{home}/acme/bin", True),
        (f"{home}/missing", False),
    ]
    assert not (home / "missing").exists()


@pytest.mark.parametrize(
    ("folders", "path", "script"),
    [
        ([".pyenv"], ".pyenv/shims", "python3 -c 'import ssl; print(42)'"),
        (
            [".cargo/bin", ".rustup"],
            ".cargo/bin",
            "echo 'fn main(){println!(\"42\")}' | rustc - -o a && ./a",
        ),
    ],
    ids=["pyenv", "rustup"],
)
def test_this_machines_own_managers(home, host_environment, on_path, folders, path, script):
    real = Path(host_environment["HOME"])
    if not all(os.access(real / folder, os.R_OK) for folder in folders):
        pytest.skip(f"needs ~/{folders[0]}")
    for folder in folders:
        link(home / folder, real / folder)
    on_path(home / path)
    result = sandboxed(f"~/{path}/{script}" if "python" in script else script, HIDDEN)
    assert result.stdout == "42\n", result.stderr
    assert sandboxed(f"ls ~/{path}", NOTHING).returncode != 0


def test_this_machines_node_copied_into_the_home_folder(home, on_path):
    node, npm = shutil.which("node"), shutil.which("npm")
    package = Path(os.path.realpath(npm or "")).parent.parent
    if not (node and (package / "node_modules").is_dir() and sys.platform == "linux"):
        pytest.skip("needs a self-contained node and npm")
    prefix = home / ".nvm/versions/node/v22.1.0"
    shutil.copytree(package, prefix / "lib/node_modules/npm")
    link(prefix / "bin/npm", "../lib/node_modules/npm/bin/npm-cli.js")
    shutil.copy(node, prefix / "bin/node")
    on_path(prefix / "bin")
    assert sandboxed("npm prefix -g", HIDDEN).stdout == f"{prefix}\n"


def test_a_hook_manager_in_the_home_is_shown_without_its_neighbours(home, on_path):
    venv = home / ".local/share/pipx/venvs/pre-commit"
    assert on_host(f"'{sys.executable}' -m venv --without-pip {venv}").returncode == 0
    write(next(venv.glob("lib/*/site-packages")) / "greet.py", "print('works')")
    write(venv / "pipx_metadata.json", "made-up")
    script = write(venv / "bin/pre-commit", f"#!{venv}/bin/python\nimport greet", 0o755)
    link(home / ".local/bin/pre-commit", script)
    write(home / ".local/bin/gh", "#!/bin/sh\nGH_TOKEN=made-up exec /usr/bin/gh\n", 0o755)
    entry = "import sys\nif __name__ == '__main__':\n    sys.exit(print('works'))\n"
    write(home / ".local/bin/black", f"#!{sys.executable}\n{entry}", 0o755)
    (home / "go/bin").mkdir(parents=True)
    shutil.copy(shutil.which("echo"), home / "go/bin/lefthook")
    on_path(home / ".local/bin"), on_path(home / "go/bin")
    calls = "~/.local/bin/pre-commit; ~/.local/bin/black; ~/go/bin/lefthook works"
    calls += f"; cat {venv}/pipx_metadata.json ~/.local/bin/gh"
    assert sandboxed(f"{calls}; {leaks()}", HIDDEN).stdout == "works\n" * 3
    assert sandboxed(calls, NOTHING).stdout == ""


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_login_shell_keeps_the_toolchains_on_the_path(home, on_path, shell):
    on_path(program(home / ".deno/bin/deno").parent)
    assert sandboxed(f"{shell} -lc deno", HIDDEN).stdout == "works\n"


@pytest.mark.parametrize(
    ("name", "text", "is_shown"),
    [
        ("npm", '#!/bin/sh\nexec /usr/bin/npm "$@"', True),
        ("npm", '#!/bin/sh\nNPM_TOKEN=made-up exec /usr/bin/npm "$@"', False),
        ("uv", "#!/bin/sh\nexec /usr/bin/uv --index https://ann:made-up@r.example", False),
        ("gh", "#!/usr/bin/python3\nimport sys\nsys.exit(call({'GH_TOKEN': 'made-up'}))", False),
    ],
)
def test_a_wrapper_that_sets_a_secret_stays_hidden(home, on_path, name, text, is_shown):
    on_path(write(home / "bin" / name, text, 0o755).parent)
    assert sandboxed(f"cat ~/bin/{name}", HIDDEN).stdout == (text if is_shown else "")
