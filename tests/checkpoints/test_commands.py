import json
import os
import shutil
from pathlib import Path

import pytest
from support import enclave, sandboxed

from enclave_tui.base import locations
from enclave_tui.base.text import short_path
from enclave_tui.checkpoints import retention


def records(*words):
    done = enclave(*words, "--json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_run_is_listed_and_undone(project):
    project.sh("""git init -qb main; echo a > a; echo .env > .gitignore; git add .; git commit -qm 1
        echo key > .env; echo edit >> a""")
    # Any launch makes this, to guard it.
    project.sh("touch .git/config.worktree")
    before = project.state()
    run = sandboxed("echo x > .env; git reset -q --hard; git clean -qfdx; rm -rf .git; touch new")
    assert run.returncode == 0 and "enclave undo" not in run.stderr
    changed = {each["path"]: each["change"] for each in records("changes")}
    assert changed.items() >= {".env": "deleted", "a": "modified", "new": "added"}.items()
    assert "-edit" in enclave("changes", "--diff", "a").stdout.splitlines()

    refused = enclave("undo")
    assert (
        refused.returncode == 1 and "--yes" in refused.stderr and "restore  .env" in refused.stdout
    )
    assert project.state() != before
    assert enclave("undo", "--yes").returncode == 0
    assert project.state() == before and records("changes") == []
    kinds = [each["kind"] for each in records("checkpoint", "--list") if each["kind"] != "settled"]
    assert kinds == ["start", "exit", "undo", "undone"]


def test_paths_start_at_the_current_folder_and_stay_text(project):
    name = os.fsdecode(b"src/\x1b[2J\n\xff")
    project.sh("mkdir src; echo 0 > top")
    (project.folder / name).write_text("0")
    taken = enclave("checkpoint", "-m", "first\ttry").stdout.strip()
    project.sh("rm top src/*")
    os.chdir("src")
    assert records("changes", "--since", taken, ".") == [{"path": name, "change": "deleted"}]
    done = enclave("undo", "--to", taken, "--yes", ".")
    assert "\x1b" not in done.stdout and sorted(project.state()) == ["src", name]


@pytest.mark.parametrize(("earlier", "later"), [("src", "."), (".", "src")])
def test_a_later_run_in_a_folder_above_or_below_is_pointed_out(workspace, earlier, later):
    (workspace / "src").mkdir()
    earlier, later = workspace / earlier, workspace / later
    sandboxed("touch one", cwd=earlier)
    sandboxed("""echo '{"mcpServers": {"x": {"command": "true"}}}' > .mcp.json""", cwd=later)
    for command in ("undo", "changes", "quarantine"):
        assert f"in {short_path(str(later))}. " in enclave(command, cwd=earlier).stderr
        assert " go " not in enclave(command, cwd=later).stderr


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["undo", "--to", "99"], "no checkpoint or run 99"),
        (["undo", "--yes", "typo"], "typo is neither in checkpoint 1"),
        (["undo", "--yes", "../other"], "../other is neither in checkpoint 1"),
        (["undo", "--yes", ""], "An empty path"),
    ],
)
def test_mistakes_are_named(words, problem):
    enclave("checkpoint")
    done = enclave(*words)
    assert done.returncode == 1 and problem in done.stderr


def test_a_sandbox_can_neither_see_the_store_nor_use_it(workspace, readable_home):
    journal = Path(locations.project_state(str(workspace))) / "checkpoints/journal"
    run = sandboxed(f"cat {journal} || enclave undo --yes || enclave prune --yes || echo refused")
    assert journal.exists() and run.stdout == "refused\n"
    assert journal.parent.stat().st_mode & 0o077 == 0


def test_prune_removes_only_what_belongs_to_a_workspace_that_is_gone(workspace):
    gone = workspace.parent / "gone"
    gone.mkdir()
    assert sandboxed("true", cwd=gone).returncode == sandboxed("true").returncode == 0
    places = (locations.project_state, locations.project_cache)
    shutil.rmtree(gone)
    asked = enclave("prune")
    assert asked.returncode == 1 and "~/src/gone (gone)" in asked.stdout
    assert all(os.path.isdir(place(str(gone))) for place in places)
    assert enclave("prune", "--yes").returncode == 0
    assert not any(os.path.exists(place(str(gone))) for place in places)
    assert all(os.path.isdir(place(str(workspace))) for place in places)


def test_prune_applies_the_age_to_a_workspace_that_is_no_longer_used(project, monkeypatch):
    project.sh("head -c 2000000 /dev/urandom > large")
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: 1e9)
        project.store().take("manual", "old")
    project.sh("rm large")
    project.store().take("manual", "new")
    assert "1 checkpoint past" in enclave("prune").stderr
    assert len(records("checkpoint", "--list")) == 2
    assert enclave("prune", "--yes").returncode == 0
    assert [each["label"] for each in records("checkpoint", "--list")] == ["new"]
    assert not list(Path(project.store().folder).glob("*.large"))
    assert enclave("prune").returncode == 0


@pytest.mark.parametrize("is_over", [False, True])
def test_the_age_of_a_long_or_restarted_run_counts_from_its_end(is_over, project, monkeypatch):
    store = project.store()
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: 1e9)
        for run in ("earlier", "first"):
            store.take("start", "agent", run=run)
            store.take("exit", "", run=run)
    store.take("restart", "agent", run="second")
    if is_over:
        store.take("exit", "", run="second")
    monkeypatch.setattr(retention, "is_live", lambda run: True)
    assert {each.run for each in retention.expired(store)} == {"earlier"}


def test_an_undo_says_what_it_has_no_room_to_keep(project, home):
    (home / ".config/enclave").mkdir(parents=True, exist_ok=True)
    (home / ".config/enclave/config.toml").write_text("[checkpoints]\nmax_size_mb = 2\n")
    project.sh("head -c 900000 /dev/urandom > mine")
    mine = (project.folder / "mine").read_bytes()
    run = sandboxed("for n in j1 j2 j3 mine; do head -c 950000 /dev/urandom > $n; done")
    assert "Undo can't bring back" not in run.stderr
    project.sh("head -c 1000000 /dev/urandom > mine")
    whole = enclave("undo")
    assert "mine: the earlier version is kept" in whole.stdout and "name it" in whole.stdout
    named = enclave("undo", "--yes", "mine")
    assert named.returncode == 0 and "No checkpoint holds what mine is now" in named.stderr
    assert "back, except for mine:" in named.stdout
    assert (project.folder / "mine").read_bytes() == mine


def test_an_earlier_run_is_named_when_the_latest_may_not_be_the_one(project):
    project.sh("touch a b")
    with project.run():
        project.sh("rm a")
    enclave("run", "mistyped")
    assert "The last that did was the run of agent" in enclave("undo").stderr
    assert "No changes in a.tx since" in enclave("changes", "a.tx").stderr
    with project.run():
        with project.run():
            pass
        project.sh("rm b")
    assert "both were going at once" in enclave("undo").stderr
