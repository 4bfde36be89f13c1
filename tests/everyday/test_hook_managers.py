"""Real hook managers install and work inside, and the host gets their hooks only by a yes."""

import pytest
from quarantine.test_in_a_run import held, host, succeeds
from support import enclave, repository, write

from enclave_tui.quarantine.diff import diff_of
from enclave_tui.quarantine.store import Store
from enclave_tui.quarantine.switched_on import with_switched_on

COMMIT = "date +%s >> notes; git add notes; git commit -qm x >/dev/null 2>&1; cat ran; rm -f ran"
ACTION = "sh -c 'echo hooked > ran'"
PRE_COMMIT = f"""repos:
- repo: local
  hooks:
  - {{id: ok, name: ok, entry: "{ACTION}", language: system}}
"""
MANAGERS = {
    "husky": (".husky/pre-commit", ACTION, "husky"),
    "lefthook": (
        "lefthook.yml",
        f"pre-commit:\n  commands:\n    ok:\n      run: {ACTION}\n",
        "lefthook install",
    ),
    "pre-commit": (".pre-commit-config.yaml", PRE_COMMIT, "pre-commit install"),
}


def put_everything_back():
    for path in held():
        assert enclave("quarantine", "--restore", path, "--yes").returncode == 0


@pytest.mark.parametrize("name", MANAGERS)
def test_a_manager_works_inside_and_on_the_host_after_a_yes(name, workspace):
    file, text, install = MANAGERS[name]
    write(file, text), write("ran")
    write(".gitignore", "ran\n")
    repository(workspace)
    assert succeeds(f"{install} >/dev/null; {COMMIT}").stdout == "hooked\n"
    store = Store(str(workspace))
    items = [with_switched_on(item, store) for item in store.items()]
    assert 1 <= len(items) <= 2 and "pre-commit" in "".join(
        i.path + diff_of(i, None)[0] for i in items
    )
    assert host(f": > ran; {COMMIT}") == ""
    again = f"{install} >/dev/null; {COMMIT}"
    put_everything_back()
    assert host(COMMIT) == "hooked\n"
    result = succeeds(again)
    assert result.stdout == "hooked\n" and "enclave:" not in result.stderr and not held()
    succeeds(f"sed -i s/hooked/planted/ {file}")
    assert held() == [file] and host(COMMIT) == "hooked\n"


def test_a_first_lfs_push_carries_its_file(workspace):
    repository(workspace)
    host("git lfs install --skip-repo; git init -q --bare r.git; echo r.git > .git/info/exclude")
    add = "head -c 5000 /dev/urandom > $n.bin; git add -A; git commit -qm $n; git push -qu o main"
    said = succeeds(f"git remote add o file://$PWD/r.git; git lfs track '*.bin'; n=a; {add}").stderr
    assert ".git/hooks/pre-push is kept from the host" in said and "no large files" in said
    put_everything_back()
    host(f"n=b; {add}")
    assert host("find r.git/lfs/objects -type f | wc -l").strip() == "2"


def test_pre_commit_keeps_unstaged_work_beside_a_protected_edit(workspace):
    write(".pre-commit-config.yaml", PRE_COMMIT), write(".gitignore", "ran\n")
    write(".vscode/settings.json", "{}"), write("notes", "1"), write("staged", "1")
    repository(workspace)
    host("pre-commit install; echo 2 > staged; git add staged")
    write(".vscode/settings.json", '{"a": 1}'), write("notes", "an afternoon of work")
    succeeds("git commit -qm two")
    assert host("git status --porcelain") == " M .vscode/settings.json\n M notes\n"
    assert host("cat notes ran") == "an afternoon of workhooked\n"
