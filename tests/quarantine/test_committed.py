"""A run's closing lines name what a checkout of its commits would plant."""

import pytest
from support import enclave, on_host, repository, sandboxed

# It never touches the work tree, so nothing can be set aside.
COMMIT = """blob=$(echo {text} | git hash-object -w --stdin)
    git update-index --add --cacheinfo {mode},$blob,{path}; git commit -qm x"""


def commit(path, text="planted", mode=100644):
    return COMMIT.format(path=path, text=text, mode=mode)


@pytest.mark.parametrize(
    ("path", "mode"), [(".crushrc", 100644), ("a/.vscode/tasks.json", 100644), (".qwen", 120000)]
)
def test_a_planted_file_that_is_only_in_a_commit_is_named(workspace, path, mode):
    repository(workspace)
    run = sandboxed(f"git switch -qc side; {commit(path, mode=mode)}; git switch -qf main")
    short = on_host("git rev-parse --short=7 side").stdout.strip()
    assert f"The new commit {short} holds {path}: " in run.stderr
    assert sandboxed("git commit -qm more --allow-empty").stderr == ""


def test_everyday_commits_and_accepted_files_raise_nothing(workspace):
    repository(workspace)
    sandboxed("echo planted > .crushrc")
    assert enclave("quarantine", "--yes", "--restore", ".crushrc").returncode == 0
    on_host("mkdir .vscode; echo {} > .vscode/tasks.json")
    script = f"""git add -A; git commit -qm mine; rm .crushrc
        {commit("src/a.py")}; {commit(".claude/skills/x/SKILL.md")}"""
    run = sandboxed(script)
    assert (run.returncode, run.stderr) == (0, "")
