"""Everyday tools work with no configuration and no warning, and write no cache of the host's."""

import io
import json
import os
import shutil
import sys
import tarfile
import zipfile

import pytest
from support import ENCLAVE, Terminal, on_host, repository, sandboxed, write

from enclave_tui.base import locations

TOKEN = "made-up-token"


@pytest.fixture(autouse=True)
def secrets(home):
    write(home / ".npmrc", f"//registry.example.com/:_authToken={TOKEN}\n")
    for name in (".netrc", ".pypirc", ".bash_history", ".python_history", ".zsh_history"):
        write(home / name, f"# {TOKEN}\n")
    write(home / ".cargo/credentials.toml", f'[registry]\ntoken = "{TOKEN}"\n')


@pytest.fixture
def use(host_environment, monkeypatch):
    """Puts the machine's own program on PATH, or skips the test."""

    def use(name):
        program = shutil.which(name, path=host_environment["PATH"])
        if not program:
            pytest.skip(f"needs {name}")
        if not shutil.which(name):
            monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{os.path.dirname(program)}")
        rustup = host_environment.get("RUSTUP_HOME", f"{host_environment['HOME']}/.rustup")
        monkeypatch.setenv("RUSTUP_HOME", rustup)

    return use


@pytest.fixture
def run(home, workspace):
    """Runs a script offline, and checks that it left the home folder as it was."""

    def outside():
        ours = (locations.cache_folder(), locations.state_folder(), str(workspace))
        return {p for p in home.rglob("*") if p.is_file() and not str(p).startswith(ours)}

    def run(script, **options):
        before = outside()
        result = sandboxed(f"set -e; {script}", {"network.mode": "none"}, **options)
        assert (result.returncode, result.stderr) == (0, ""), result.stdout
        assert "warn" not in result.stdout.lower()
        assert outside() == before
        return result.stdout

    return run


def cached(workspace, name):
    return any(files for *_, files in os.walk(f"{locations.project_cache(str(workspace))}/{name}"))


def wheel(folder):
    with zipfile.ZipFile(folder / "greet-1-py3-none-any.whl", "w") as archive:
        archive.writestr("greet.py", "WORD = 'hello'\n")
        info = "greet-1.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1\n")
        archive.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{info}/RECORD", "")


def node_project(folder):
    files = {"package.json": '{"name":"greet","version":"1.0.0"}', "index.js": "exports.w='hello'"}
    with tarfile.open(folder / "greet.tgz", "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    project = {"name": "shop", "version": "1.0.0", "private": True}
    write(
        folder / "package.json", json.dumps(project | {"dependencies": {"greet": "file:greet.tgz"}})
    )


def test_mktemp_and_multiprocessing(run):
    code = "import multiprocessing as m; print(m.Manager().list([m.Pool(1).apply(abs, [-7])]))"
    assert run(f"echo a > $(mktemp); mktemp -d >/dev/null; python3 -c '{code}'") == "[7]\n"


def test_venv_and_pip(run, workspace):
    wheel(workspace)
    script = """python3 -m venv .venv; . .venv/bin/activate
        pip install -q --no-index --find-links . greet
        python -c 'import greet; print(greet.WORD)'; pip cache dir"""
    assert run(script).split() == ["hello", f"{locations.project_cache(str(workspace))}/pip"]


def test_uv(use, run, workspace):
    use("uv")
    wheel(workspace)
    script = """uv venv 2>&1; uv pip install --no-index --find-links . greet 2>&1
        .venv/bin/python -c 'import greet; print(greet.WORD)'"""
    assert run(script).endswith("hello\n")
    assert cached(workspace, "uv")


@pytest.mark.parametrize(
    ("tool", "install", "cache"),
    [
        ("npm", "install --offline --no-audit", "npm"),
        ("pnpm", "install --offline", "pnpm"),
        ("yarn", "install --offline", "yarn"),
        ("bun", "install", "bun"),
    ],
)
def test_node_package_managers(use, run, home, workspace, tool, install, cache):
    use("node")
    use(tool)
    node_project(workspace)
    output = run(f"""{tool} {install} 2>&1; node -p 'require("greet").w'""")
    assert output.endswith("hello\n")
    assert cached(workspace, cache)
    assert not list(workspace.rglob(".pnpm-store"))


def test_npmrc_is_used_once_it_is_allowed(use):
    use("npm")
    write(os.path.expanduser("~/.npmrc"), "user-agent=Ann\n")
    script = "npm config get user-agent"
    assert "Ann" not in sandboxed(script).stdout
    assert sandboxed(script, {"filesystem.allow_read": ["~/.npmrc"]}).stdout == "Ann\n"


def test_deno(use, run, workspace):
    use("deno")
    write(workspace / "main.ts", "const word: string = 'hello'; console.log(word)")
    assert run("deno run main.ts") == "hello\n"
    assert cached(workspace, "deno")


def crate(folder, name, source, more=""):
    manifest = f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'
    write(folder / "Cargo.toml", manifest)
    write(folder / "src" / ("main.rs" if "fn main" in source else "lib.rs"), source)


@pytest.mark.parametrize("cargo_home", ["home/.cargo", "elsewhere"])
def test_cargo_fetches_and_honours_the_users_config(
    use, run, scratch, workspace, monkeypatch, cargo_home
):
    use("cargo")
    monkeypatch.setenv("CARGO_HOME", str(scratch / cargo_home))
    # rustc refuses this flag if it gets it twice.
    config = '[env]\nWHO = "Ann"\n[build]\nrustflags = ["--diagnostic-width=90"]\n'
    config += '[alias]\ngo = "run -q"\n'
    write(scratch / cargo_home / "config.toml", config)
    crate(scratch / "greet", "greet", 'pub const WORD: &str = "hello";')
    repository(scratch / "greet")
    main = 'fn main() { println!("{} {}", greet::WORD, option_env!("WHO").unwrap_or("you")) }'
    crate(workspace, "shop", main, f'[dependencies]\ngreet.git = "file://{scratch}/greet"\n')
    # A hidden file arrives as a copy, without its variables.
    assert run("cargo go") == ("hello Ann\n" if cargo_home == "elsewhere" else "hello you\n")
    assert cached(workspace, "cargo/git")


def test_a_link_in_the_cache_leads_us_nowhere(scratch, workspace, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(write(scratch / "cargo/config.toml").parent))
    (scratch / "other").mkdir()
    script = f'test -L "$CARGO_HOME/config.toml" && rm -r "$CARGO_HOME" && ln -s {scratch}/other'
    assert sandboxed(f'{script} "$CARGO_HOME"').returncode == 0
    assert sandboxed("true").returncode == 0
    assert not list((scratch / "other").iterdir())


def test_go(use, run, scratch, workspace):
    use("go")
    versions = scratch / "proxy/example.com/greet/@v"
    write(versions / "v1.0.0.mod", "module example.com/greet\n")
    write(versions / "v1.0.0.info", '{"Version": "v1.0.0"}')
    write(versions / "list", "v1.0.0\n")
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.com/greet@v1.0.0/g.go", 'package greet\nconst Word = "hello"\n')
    write(
        workspace / "main.go",
        'package main\nimport "example.com/greet"\nfunc main() { println(greet.Word) }',
    )
    script = f"""export GOPROXY=file://{scratch}/proxy GOSUMDB=off GOFLAGS=-modcacherw
        exec 2>&1; go mod init shop; go mod tidy; go run ."""
    assert run(script).endswith("hello\n")
    assert cached(workspace, "go/pkg/mod")


@pytest.mark.parametrize("compiler", ["cc", "ccache cc"])
def test_c(use, run, workspace, compiler):
    for name in compiler.split():
        use(name)
    write(workspace / "a.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    assert run(f"{compiler} -c a.c; cc a.o; ./a.out") == "hello\n"
    assert cached(workspace, "ccache") == ("ccache" in compiler)


def test_maven(use, run, home, workspace):
    use("mvn")
    pom = "<modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>b</artifactId>"
    write(workspace / "pom.xml", f"<project>{pom}<version>1</version></project>")
    # Java takes the home folder from the password file.
    write(workspace / ".mvn/jvm.config", f"-Duser.home={home}")
    output = run("mvn -o -B -X validate 2>&1")
    assert f"local repository at {locations.project_cache(str(workspace))}/maven" in output


def test_gradle(use, run, workspace):
    use("gradle")
    write(workspace / "settings.gradle")
    write(workspace / "build.gradle", "tasks.register('greet') { doLast { println 'hello' } }")
    assert "hello" in run("gradle -q --offline --no-daemon greet")
    assert cached(workspace, "gradle")


@pytest.mark.parametrize("shell", ["bash --norc", "zsh -f"])
def test_shell_history_is_the_projects_own(use, home, shell):
    use(shell.split()[0])
    for line, answer in (("SAVEHIST=9; echo mark-$((6*7))", "mark-42"), ("cat $HISTFILE", "6.7")):
        with Terminal(ENCLAVE, "run", "--", *shell.split()) as terminal:
            terminal.type(f"set -o rcs 2>/dev/null; {line}\necho done-$?; exit 0\n")
            assert TOKEN not in terminal.expect(f"(?s).*{answer}.*done-0")[0]
            assert terminal.status() == 0
    assert (home / ".bash_history").read_text() == f"# {TOKEN}\n"


def test_the_python_prompt_starts_and_ends_quietly():
    with Terminal(
        ENCLAVE, "run", "--", "sh", "-c", f"'{sys.executable}' -q; echo end-$?"
    ) as terminal:
        before = terminal.expect("(?s).*>>> ")[0]
        terminal.type("exit()\n")
        output = before + terminal.expect("(?s).*end-0")[0]
    assert "Error" not in output
    assert "warning" not in output


def test_caches_last_and_belong_to_one_project(home):
    other = home / "src/other"
    other.mkdir()
    path = sandboxed('echo kept > "$XDG_CACHE_HOME/x"; echo "$XDG_CACHE_HOME/x"').stdout.strip()
    assert sandboxed(f"cat {path}").stdout == "kept\n"
    assert sandboxed(f"cat {path}", cwd=other).returncode != 0


@pytest.mark.parametrize("cache", [".cache/pip", ".npm", ".cargo/registry", ".m2", "go/pkg/mod"])
def test_the_hosts_caches_are_read_only(home, cache):
    (home / cache).mkdir(parents=True)
    assert sandboxed(f"touch ~/{cache}/x").returncode != 0
    assert on_host(f"touch ~/{cache}/x").returncode == 0
