"""Worktrees, with real git and real sandboxes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import enclave, flags, live_shell, sandboxed, wait_for, write

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.workspaces import recorded_workspace
from enclave_tui.checkpoints.store import Limits
from enclave_tui.decision.grants import GrantStore, new_grant
from enclave_tui.decision.kinds import subject_from
from enclave_tui.integrations.worktrees import finishing
from enclave_tui.integrations.worktrees.comparing import Comparison
from enclave_tui.integrations.worktrees.making import open_worktree
from enclave_tui.settings.scopes import Selection


def git(folder, *words):
    return subprocess.check_output(["git", *words], cwd=folder, text=True).strip()


def made(project, name="fix"):
    worktree, _ = open_worktree(Selection(str(project)), name)
    return worktree, Path(worktree.folder)


def inside(name, script, settings=None):
    return enclave("run", *flags(settings), "--worktree", name, "--", "sh", "-c", script)


def merge(worktree):
    finishing.merge(worktree, finishing.plan_merge(worktree))


def test_a_run_commits_on_its_own_branch_with_the_included_files(shop):
    write(shop / ".worktreeinclude", "\ufeff.env\r\nnotes.txt\r\nhidden.log\r\n")
    for name in (".env", "other.log", "notes.txt", "hidden.log"):
        write(shop / name, name, 0o600)
    hiding = {"filesystem.deny_read": [str(shop / "hidden.log")]}
    done = inside("a/b", "ls -A; echo x >> cart.py; git commit -qam mine && git gc -q", hiding)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split() == [".env", ".git", ".gitignore", "README", "cart.py"]
    assert git(shop, "log", "-1", "--format=%s", "a/b") == "mine"
    assert (shop / "cart.py").read_text() == "one\ntwo\n"
    assert inside("a/b", "tail -1 cart.py").stdout == "x\n"


@pytest.mark.parametrize("is_around_writable", [False, True])
def test_agents_cannot_write_each_others_files(shop, home, is_around_writable):
    (_, one), (_, two) = made(shop, "one"), made(shop, "two")
    around = [str(shop.parent), str(home / ".local/share")] if is_around_writable else []
    settings = {"filesystem.home": "readable", "filesystem.allow_write": around}
    state = [shop / ".git" / name for name in ("HEAD", "worktrees/one/index", "worktrees/two/HEAD")]
    files = [shop / "new", one / "new", two / "new", *state]
    script = "; ".join(f"(: >> {path}) 2>/dev/null && echo y || echo n" for path in files)
    assert "".join(inside("one", script, settings).stdout.split()) == "nynnyn"
    assert "".join(sandboxed(script, settings).stdout.split()) == "ynnynn"


def test_it_inherits_settings_trust_grants_and_caches_but_an_imitation_does_not(shop, home):
    write(shop / "enclave.local.toml", '[env]\nset = { MARK = "inherited" }\n')
    write(home / "notes/todo")
    assert enclave("trust", "--yes").returncode == 0
    assert enclave("allow", "--write", str(home / "notes"), "--always").returncode == 0
    script = f"echo $MARK $XDG_CACHE_HOME; echo x > {home}/notes/todo && echo wrote"
    expected = ["inherited", locations.project_cache(str(shop)), "wrote"]
    assert inside("fix", script).stdout.split() == expected
    # Even git's own pointers, both ways, and the right place don't make a folder one of ours.
    imitation = Path(made(shop)[0].folder).parent / "other"
    git(shop, "worktree", "add", "-q", str(imitation))
    assert not {*sandboxed(script, cwd=imitation).stdout.split()} & {*expected}
    assert "is in the way" in inside("other", "true").stderr


def test_one_made_beside_a_live_run_survives_it(shop):
    with live_shell() as shell:
        worktree, folder = made(shop)
        assert inside("fix", "echo x > a; git add a; git commit -qm a").returncode == 0
        with live_shell(cwd=folder) as other:
            commits = "for n in 1 2 3 4 5; do touch $n; git add $n; git commit -qm $n; done"
            assert shell(f"set -e; git worktree prune; {commits}").returncode == 0
            assert other("git commit -q --allow-empty -m c").returncode == 0
            wait_for(lambda: other(f": >> {shop}/.git/index").returncode)
            assert other.finish() == ""
        assert shell.finish() == ""
    assert enclave("quarantine", "--json").stdout == ""
    merge(worktree)
    assert (shop / "a").exists()
    assert git(folder, "status", "--porcelain") == ""


def test_a_merge_takes_uncommitted_work_and_keeps_the_main_checkouts(shop):
    worktree, folder = made(shop)
    write(folder / "cart.py", "one\ntwo\nthree\n")
    write(folder / "new/file", "new")
    (folder / ".gitignore").unlink()
    write(shop / "mine", "uncommitted")
    found = [(each.path, each.change) for each in Comparison(worktree).changes()]
    assert found == [(".gitignore", "deleted"), ("cart.py", "modified"), ("new/file", "added")]
    merge(worktree)
    assert (shop / "new/file").read_text() == "new"
    assert git(shop, "status", "--porcelain") == "?? mine"
    assert Comparison(worktree).changes() == []


@pytest.mark.parametrize("clash", ["committed", "uncommitted", "ignored", "switched"])
def test_a_merge_that_would_lose_something_changes_nothing(shop, clash):
    worktree, folder = made(shop)
    name = ".env" if clash == "ignored" else "cart.py"
    write(folder / name, "theirs\n")
    git(folder, "add", "-f", name)
    write(shop / name, "mine\n")
    if clash == "committed":
        git(shop, "commit", "-qam", "mine")
    if clash == "switched":
        git(shop, "switch", "-qc", "other")
    refs = git(shop, "show-ref")
    with pytest.raises(EnclaveError, match="no longer on" if clash == "switched" else name):
        merge(worktree)
    assert [(top / name).read_text() for top in (shop, folder)] == ["mine\n", "theirs\n"]
    assert git(shop, "show-ref") == refs


def test_a_removal_loses_nothing(shop):
    worktree, folder = made(shop)
    write(folder / "draft", "uncommitted")
    write(folder / ".env", "ignored")
    last = finishing.remove(worktree, Limits())
    assert not folder.exists()
    assert git(shop, "show", "fix:draft") == "uncommitted"
    assert len(git(shop, "worktree", "list").splitlines()) == 1
    made(shop)
    assert enclave("undo", "--yes", "--to", last, ".env", cwd=folder).returncode == 0
    assert (folder / ".env").read_text() == "ignored"
    merge(worktree)
    finishing.remove(worktree, Limits())
    assert git(shop, "show", "main:draft") == "uncommitted"


@pytest.mark.parametrize("was_there", [False, True])
def test_a_removal_takes_only_a_branch_that_was_made_for_it(shop, was_there):
    if was_there:
        git(shop, "branch", "fix")
    finishing.remove(made(shop)[0], Limits())
    assert bool(git(shop, "branch", "--list", "fix")) == was_there
    assert recorded_workspace(locations.project_key(str(shop))) == str(shop)


def test_a_file_that_is_now_ignored_is_not_committed_again(shop):
    worktree, folder = made(shop)
    script = "git rm -q --cached cart.py; echo cart.py >> .gitignore; echo made-up > cart.py"
    assert inside("fix", f"{script}; rm README; mkdir README; touch README/a").returncode == 0
    found = {each.path: each.change for each in Comparison(worktree).changes()}
    assert (found["cart.py"], found["README"], found["README/a"]) == ("deleted",) * 2 + ("added",)
    merge(worktree)
    assert git(shop, "ls-files").split() == [".gitignore", "README/a"]
    assert (folder / "cart.py").read_text() == "made-up\n"


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("git rebase main; echo both > cart.py; git add .", "rebase is under way"),
        ("git merge main; echo both > cart.py; git add .", "merge is under way"),
        ("git cherry-pick main; echo both > cart.py; git add .", "cherry-pick is under way"),
        ("git update-index --add --cacheinfo 160000,$(git rev-parse @),lib", "staged submodule"),
        ("echo draft > cart.py; git add .; echo later > cart.py", "staged of cart.py"),
        ("echo draft > new; git add .; rm new", "staged of new"),
    ],
)
def test_unfinished_work_is_neither_merged_nor_removed(shop, script, problem):
    worktree, folder = made(shop)
    for top in (shop, folder):
        write(top / "cart.py", top.name)
        git(top, "commit", "-qam", top.name)
    subprocess.run(script, shell=True, cwd=folder, capture_output=True, check=True)
    refs = git(shop, "show-ref")
    for action in (merge, lambda each: finishing.remove(each, Limits())):
        with pytest.raises(EnclaveError, match=problem):
            action(worktree)
    assert git(shop, "show-ref") == refs and folder.exists()


def test_a_removal_is_refused_while_something_would_be_lost(shop):
    worktree, folder = made(shop)
    for place in (folder, write(folder / "web/draft", "staged").parent):
        with live_shell(cwd=place) as shell:
            with pytest.raises(EnclaveError, match="still going"):
                finishing.remove(worktree, Limits())
            shell.finish()
    git(folder, "add", "web")
    write(folder / "big.log", "x" * 3_000_000)
    with pytest.raises(EnclaveError, match=r"big\.log"):
        finishing.remove(worktree, Limits(max_bytes=2_000_000))
    git(folder, "init", "-q", "nested")
    with pytest.raises(EnclaveError, match="repository of its own"):
        finishing.remove(worktree, Limits())
    git(folder / "nested", "commit", "-q", "--allow-empty", "-m", "own")
    git(folder, "add", "--no-warn-embedded-repo", "nested")
    with pytest.raises(EnclaveError, match="submodules"):
        finishing.remove(worktree, Limits())
    assert (folder / "big.log").exists()


def test_an_undo_in_one_checkout_leaves_the_others_work(shop):
    with live_shell() as shell:
        _, folder = made(shop)
        with live_shell(cwd=folder) as other:
            assert other("touch theirs; git add .; git commit -qm theirs").returncode == 0
            assert shell("touch ours; git add .; git commit -qm ours").returncode == 0
            other.finish()
        shell.finish()
    enclave("undo", "--yes")
    assert not (shop / "ours").exists()
    assert git(folder, "log", "-1", "--format=%s") == "theirs"
    assert git(folder, "status", "--porcelain") == ""
    git(shop, "fsck")


def test_git_on_the_host_runs_nothing_from_the_work_tree(shop, home):
    mark = home / "ran"
    for name in ("post-checkout", "post-merge", "reference-transaction", "post-index-change", "x"):
        write(shop / "hooks" / name, f"#!/bin/sh\necho {name} >> {mark}; cat\n", 0o755)
    write(shop / ".gitattributes", "*.bin filter=x\n*.py merge=x\n")
    write(shop / "data.bin", "data")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "hooks")
    git(shop, "config", "core.hooksPath", "hooks")
    for key in ("core.fsmonitor", "filter.x.smudge", "filter.x.clean", "merge.x.driver"):
        git(shop, "config", key, "hooks/x")
    worktree, notes = open_worktree(Selection(str(shop)), "fix")
    folder = Path(worktree.folder)
    assert "data.bin" in notes[0]
    write(folder / "data.bin", "changed")
    with pytest.raises(EnclaveError, match="filters"):
        merge(worktree)
    write(folder / "data.bin", "data")
    write(folder / "new", "new")
    assert [each.path for each in Comparison(worktree).changes()] == ["new"]
    merge(worktree)
    finishing.remove(worktree, Limits())
    assert not mark.exists()
    subprocess.run(["git", "status"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    assert mark.exists()


def test_what_the_host_would_run_needs_a_yes_both_ways(shop):
    worktree, folder = made(shop)
    write(folder / ".mcp.json", '{"mcpServers": {"x": {"command": "x"}}}')
    assert finishing.plan_merge(worktree).dangerous == [".mcp.json"]
    merge(worktree)
    assert (made(shop, "same")[1] / ".mcp.json").exists()
    (shop / ".mcp.json").unlink()
    _, other = made(shop, "other")
    assert not (other / ".mcp.json").exists()
    assert ".mcp.json" in enclave("quarantine", "--json", cwd=other).stdout
    assert git(other, "status", "--porcelain") == ""


def test_git_does_not_write_through_a_link(shop, home):
    worktree, folder = made(shop)
    write(folder / "new")
    write(home / "precious", "kept")
    (shop / ".git/logs/HEAD").unlink()
    os.symlink(home / "precious", shop / ".git/logs/HEAD")
    with pytest.raises(EnclaveError, match="is a link"):
        merge(worktree)
    assert (home / "precious").read_text() == "kept"


@pytest.mark.parametrize("name", ["", "../x", "-f", "a b", "x.lock", "main"])
def test_a_bad_name_gets_a_clear_error(shop, name):
    done = enclave("run", f"--worktree={name}", "true")
    assert done.returncode == 125
    assert "can't name a worktree" in done.stderr or "already" in done.stderr


def test_a_folder_without_git_gets_a_clear_error(workspace):
    assert "has no .git folder" in inside("fix", "true").stderr


def test_a_host_command_that_is_always_allowed_is_so_in_every_checkout(shop):
    _, other = made(shop, "other")
    program = os.path.realpath(shutil.which("git"))
    details = {"argv": ["git", "status"], "program": program, "dir": str(other), "env": {}}
    assert "On branch" not in inside("fix", "enclave unboxexec -- git status").stdout
    GrantStore(str(other)).add(new_grant("always", subject_from("unboxexec", details)))
    assert "On branch main" in sandboxed("enclave unboxexec -- git status").stdout
    assert "On branch fix" in inside("fix", "enclave unboxexec -- git status").stdout
