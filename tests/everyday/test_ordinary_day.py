"""An ordinary day under default settings. Each job also runs on the host, as its control."""

import os

import pytest
from everyday_support import VARIABLES, Registries
from support import follower, logged, on_host, repository, sandboxed, serving, write

PACKAGE = """echo '{"name": "shop", "scripts": {"test": "node -r left -e 0"}}' >package.json"""
HOOKS = "repos: [{repo: local, hooks: [{id: a, name: a, entry: touch ran, language: system}]}]"
CRATE = "cargo init -q --name shop --vcs none && cargo add -q left --registry shop"
MODULE = """go mod init shop && echo 'package main; import _ "example.test/left"
func main() {}' >m.go"""
# Each job's preparation on the host, then its steps.
JOBS = {
    "git": [
        "true",
        "git switch -qc work && echo a >a && git add a && git commit -qm a",
        "echo b >>a && git stash -q && git stash pop -q && git commit -qam b",
        "git switch -q main && git merge -q work && git branch -d work && git tag v1 && git gc -q",
    ],
    "npm": [PACKAGE, "npm install --no-audit left", "npm test", "npm ci --no-audit"],
    "pnpm": [PACKAGE, "pnpm add left", "pnpm test", "pnpm remove left"],
    "uv": ["true", "uv init -q --bare && uv add -q left", "uv run python -c 'import left'"],
    "cargo": ["true", CRATE, "cargo run -q"],
    "go": [MODULE, "go get example.test/left@v1.0.0", "go run ."],
    "pre-commit": [
        f"echo '{HOOKS}' >.pre-commit-config.yaml && git add -A && pre-commit install",
        "git commit -qm hooks && test -e ran",
        "pre-commit run --all-files",
    ],
    "chromium": [
        "echo '<script>document.title = 6 * 7</script>' >i.html",
        "chromium --headless --disable-gpu --disable-background-networking "
        '--disable-component-update --dump-dom "file://$PWD/i.html" | grep "<title>42"',
    ],
    "jj": [
        "jj git init",
        "echo a >a && jj commit -m a && jj log -r @- -T author | grep test@example.com",
    ],
}


@pytest.fixture(autouse=True)
def registries(home, workspace, monkeypatch):
    repository(workspace)
    write(home / ".config/jj/config.toml", 'user = {name = "Test", email = "test@example.com"}\n')
    with serving(Registries()) as server:
        # The run obeys the host's proxy, so the sandbox asks for the usual domains.
        for name, value in (VARIABLES | {"http_proxy": server.url}).items():
            monkeypatch.setenv(name, value)
        yield server


def host(script, **options):
    result = on_host(script, input="", timeout=120, **options)
    assert result.returncode == 0, f"on the host: {script}\n{result.stdout}{result.stderr}"


@pytest.fixture
def inside(record_property):
    """Runs steps in a sandbox, counts their failures and cards, and expects none."""

    def run(*steps):
        problems = []
        for step in steps:
            before = len(logged(event="asked"))
            result = sandboxed(step)
            cards = [entry["summary"] for entry in logged(event="asked")[before:]]
            record_property("step", (bool(result.returncode), len(cards)))
            if result.returncode or cards:
                problems.append(f"{step}\n{result.stdout}{result.stderr[-2000:]}{cards}")
        assert not problems, "\n".join(problems)

    with follower():
        yield run


@pytest.mark.parametrize("job", JOBS)
def test_it_works_inside_as_on_the_host(job, inside, scratch, home):
    prepare, *steps = JOBS[job]
    # With a home of its own, the control fills no cache for the sandbox.
    host(f"cp -a {home} {scratch}/control")
    control = {
        "cwd": scratch / "control/src/shop",
        "env": os.environ | {"HOME": f"{scratch}/control"},
    }
    for step in (prepare, *steps):
        host(step, **control)
    host(prepare)
    inside(*steps)


def test_one_node_modules_serves_both_pnpms(inside):
    host(f"{PACKAGE} && pnpm add left")
    inside("pnpm add right")
    host("pnpm add middle && rm -r node_modules")
    inside("pnpm install")
    host("pnpm remove middle && pnpm test")


@pytest.mark.parametrize(
    ("prepare", "step"),
    [(f"{CRATE} && cargo fetch -q", "cargo check -q"), (f"{MODULE} && go mod tidy", "go run .")],
    ids=["cargo", "go"],
)
def test_what_the_host_has_downloaded_is_not_downloaded_again(inside, registries, prepare, step):
    host(prepare)
    inside(step)
    assert len([url for url in registries.fetched if url.endswith(("download", ".zip"))]) == 1


@pytest.mark.parametrize("kind", ["--colocate", "--no-colocate"])
def test_a_second_jj_workspace_commits_but_cannot_change_settings(inside, home, monkeypatch, kind):
    host(f"jj git init {kind} main && cd main && jj config set --repo user.name Own", cwd=home)
    host("jj workspace add ../second", cwd=home / "main")
    monkeypatch.chdir(home / "second")
    inside("echo a >a && jj commit -m inside && jj config get user.name | grep Own")
    host("jj log | grep inside", cwd=home / "main")
    git = ".git" if kind == "--colocate" else ".jj/repo/store/git"
    paths = f"{git}/config {git}/hooks/pre-push .jj/repo/config-id .jj/repo/store/git_target file"
    sandboxed(f"cd ~/main; for f in {paths}; do echo '[core]fsmonitor=planted' >>$f; done")
    assert on_host(f"grep -s planted {paths}", cwd=home / "main").stdout == ""
