"""An undo brings the user's own hooks and settings back whole, and no sandbox's."""

import pytest
from support import enclave, live_shell

from enclave_tui.quarantine.store import Store as Quarantine

OWN = """git init -qb main; git commit -qm one --allow-empty; git config core.pager less
    echo true > .git/hooks/pre-commit; echo {} > .mcp.json; mkdir -p app/.vscode
    echo {} > app/.vscode/tasks.json"""


def held(project):
    return {item.path: item.content.data for item in Quarantine(str(project.folder)).items()}


def test_what_was_there_before_the_run_comes_back_whole(project):
    project.sh(OWN)
    before = project.state()
    with project.run():
        project.sh("rm -rf .git .mcp.json app")
    project.undo()
    assert project.state() == before and not held(project)


def test_a_step_of_a_run_brings_back_the_users_part_only(project):
    project.sh(OWN)
    with project.run() as step:
        project.sh("git config core.fsmonitor ./tool; echo [] > .mcp.json")
        planted = step()
        project.sh("rm -rf .git .mcp.json app")
    project.undo(to=planted.id)
    assert held(project).keys() == {".git/config", ".mcp.json"}
    assert b"pager" not in held(project)[".git/config"]
    assert project.sh("git config core.pager; cat .git/hooks/pre-commit") == "less\ntrue"


@pytest.mark.parametrize("kind", ["start", "manual"])
def test_a_checkpoint_beside_another_run_vouches_for_nothing_new(project, kind):
    project.sh(OWN)
    with project.run():
        project.sh("echo planted > .crushrc")
        beside = project.store().take(kind, "", run="other" if kind == "start" else "")
        project.sh("rm .crushrc .mcp.json")
    project.undo(to=beside.id)
    assert held(project).keys() == {".crushrc"} and ".mcp.json" in project.state()


@pytest.mark.parametrize(
    ("pointing", "path"),
    [
        ("git config core.hooksPath tools", ".git/config"),
        ("git config include.path ../tools/pre-push", ".git/config"),
        ("ln -s ../../tools/pre-push .git/hooks/pre-push", ".git/hooks/pre-push"),
    ],
)
@pytest.mark.parametrize("paths", [(), (".git",)])
def test_the_users_setting_never_switches_on_a_sandboxs_file(project, pointing, path, paths):
    project.sh(f"git init -q; mkdir tools; echo '# mine' > tools/pre-push; {pointing}")
    with project.run():
        project.sh("rm -rf .git; echo '# planted' > tools/pre-push")
    project.undo(*paths)
    assert list(held(project)) == ([path] if paths else [])


def test_a_planted_link_in_place_of_the_hooks_folder_is_not_restored(project):
    with project.run() as step:
        project.sh("git init -q; rm -r .git/hooks; ln -s ../tools .git/hooks")
        planted = step()
        project.sh("rm .git/hooks")
    project.undo(to=planted.id)
    assert list(held(project)) == [".git/hooks"] and ".git/hooks" not in project.state()


def test_branches_may_be_named_like_gits_own_files(project):
    project.sh("git init -qb main; git commit -qm one --allow-empty")
    with project.run() as step:
        project.sh("git branch config; git branch fix/hooks; git branch hooks/update")
        wanted, state = step(), project.state()
        project.sh("git branch -qD config fix/hooks hooks/update")
    project.undo(to=wanted.id)
    assert not held(project) and project.state() == state


def test_a_live_run_leaves_alone_what_an_undo_gave_back(project):
    project.sh("mkdir -p app/.qwen; echo {} > app/.qwen/settings.json")
    with live_shell() as shell:
        shell("rm -r app; sleep 0.7")
        assert enclave("undo", "--yes").returncode == 0
        shell.finish()
    assert not held(project) and project.sh("cat app/.qwen/settings.json") == "{}"
