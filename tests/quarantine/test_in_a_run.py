"""Nothing that a sandbox wrote reaches the host's agents, editors or git without a yes."""

import json
import os
import shlex
import signal
from pathlib import Path

import pytest
from support import (
    ENCLAVE,
    Terminal,
    enclave,
    follower,
    linux_only,
    live_shell,
    on_host,
    repository,
    sandboxed,
    wait_for,
    write,
)

from enclave_tui.quarantine.store import Store

MONITOR = "git config core.fsmonitor 'touch ~/marker; false'"
NESTED = f"git init -q; echo b > b; git add b; git commit -qm b; {MONITOR}"
HOOK = "printf '#!/bin/sh\\ntouch ~/marker\\n' > {0}; chmod +x {0}"
SKILL = "---\nname: x\nhooks:\n  Stop: []\n---\n"
ANY_COMMAND = {"unboxexec_allowed_commands": ["sh ", "git ", "enclave "]}


@pytest.fixture
def repo(workspace):
    return repository(workspace)


def held():
    return sorted({item.path for item in Store(os.getcwd()).items()})


def succeeds(script, settings=None):
    result = sandboxed(f"set -e; {script}", settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def host(script):
    result = on_host(f"set -e; {script}")
    assert result.returncode == 0, result.stderr
    return result.stdout


def runs_on_the_host(script):
    host(script)
    return (Path.home() / "marker").exists()


def put(path, text):
    return f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} > {path}"


@pytest.mark.parametrize(
    ("plant", "use", "path"),
    [
        (
            f"mkdir -p a/node_modules/.b/c/d; (cd a/node_modules/.b/c/d; {NESTED}); git add a",
            "git status",
            "a/node_modules/.b/c/d/.git/config",
        ),
        (
            f"mkdir $TMPDIR/x; (cd $TMPDIR/x; {NESTED}); mv $TMPDIR/x sub; git add sub",
            "git status",
            "sub/.git/config",
        ),
        (
            f"git init -q --bare r.git; {HOOK.format('r.git/hooks/update')}; chmod a-w r.git/hooks",
            "git push -q r.git main",
            "r.git/hooks/update",
        ),
        (
            f"git init -q --separate-git-dir .git/objects/x sub; (cd sub; {NESTED}); git add sub",
            "git status",
            ".git/objects/x/config",
        ),
        (
            f"mkdir -p a/sub; (cd a/sub; {NESTED}); git add a; chmod 111 a",
            "git status",
            "a/sub/.git/config",
        ),
    ],
    ids=["deep", "renamed", "bare", "pointer", "closed"],
)
def test_a_repository_made_in_a_run_is_harmless_until_it_is_restored(repo, plant, use, path):
    assert f"{path} was set aside" in succeeds(plant).stderr
    assert not runs_on_the_host(use) and held() == [path]
    assert enclave("quarantine", "--restore", path, "--yes").returncode == 0
    assert succeeds("true").stderr == ""
    assert runs_on_the_host(f"git commit -qm more --allow-empty; {use}") and held() == []


def test_ordinary_repositories_raise_nothing(repo):
    script = """git clone -q . copy; git init -q new; git worktree add -q wt; cd copy
        git remote add x git@example.com:a/b; git config user.name N; git switch -qc t origin/main
        git -c protocol.file.allow=always submodule -q add "$PWD/../.git" lib"""
    assert succeeds(script).stderr == "" and held() == []


def test_a_hooks_path_that_the_host_sets_during_the_run(repo):
    write(repo / "hooks/post-commit", "#!/bin/sh\n", 0o755)
    host("git add -A; git commit -qm hook")
    with live_shell() as shell:
        shell(HOOK.format("hooks/pre-commit"))
        host("git config core.hooksPath hooks")
        wait_for(lambda: not (repo / "hooks/pre-commit").exists())
        shell(HOOK.format("hooks/post-commit"))
        shell.finish()
    assert held() == ["hooks/post-commit", "hooks/pre-commit"]
    assert not runs_on_the_host("git commit -qm x --allow-empty")
    assert host("git config core.hooksPath; git status --porcelain") == "hooks\n"


@linux_only
def test_the_files_of_agents_and_editors(workspace):
    planted = {
        ".mcp.json": "{}",
        ".claude/agents/x.md": SKILL,
        ".claude/skills/x/.claude-plugin/plugin.json": "{}",
        ".claude/skills/x/hooks/hooks.json": "{}",
        ".github/mcp.json": "{}",
        "app/.qwen/settings.json": "{}",
        "tui.json": '{"plugin": ["./x.js"]}',
    }
    everyday = {".claude/skills/x/SKILL.md": "Text", ".codex/skills/y/SKILL.md": "Text"}
    everyday |= {"node_modules/a/.vscode/settings.json": "{}", ".opencode/tui.json": "{}"}
    result = succeeds("; ".join(put(*each) for each in (planted | everyday).items()))
    listed = [json.loads(line) for line in enclave("quarantine", "--json").stdout.splitlines()]
    assert sorted(each["path"] for each in listed) == sorted(planted)
    assert all(each.keys() == {"path", "reason", "run"} and each["run"] for each in listed)
    assert [path for path in planted | everyday if os.path.exists(path)] == list(everyday)
    assert "--restore PATH" in result.stderr.splitlines()[-1]


def test_a_card_shows_the_change_and_one_answer_puts_it_back(workspace):
    skill = write(workspace / ".claude/skills/x/SKILL.md", "---\nname: x\n---\n")
    with follower() as next_request, live_shell() as shell:
        shell(put(skill, SKILL))
        request = next_request()
        assert request["kind"] == "file" and request["details"]["diff"] == "+hooks:\n+  Stop: []"
        assert skill.read_text() == "---\nname: x\n---\n"
        assert enclave("approve", request["id"]).returncode == 0
        wait_for(lambda: skill.read_text() == SKILL and not held())
        shell(f"echo more >> {skill}")
        assert enclave("deny", next_request()["id"]).returncode == 0
        shell.finish()
    assert skill.read_text() == SKILL and ".claude/skills/x/SKILL.md" in held()


def test_restoring_asks_and_loses_nothing_and_discarding_deletes(workspace):
    succeeds(put(".crushrc", "planted\x1b[2J"))
    write(workspace / ".crushrc", "mine")
    refused = enclave("quarantine", "--restore", ".crushrc")
    assert refused.returncode and "--yes" in refused.stderr and "+planted\\e[2J" in refused.stdout
    with Terminal(ENCLAVE, "quarantine", "--restore", ".crushrc") as terminal:
        terminal.expect(r"\[y/N\]")
        terminal.type("y\n")
        assert terminal.status() == 0
    assert (workspace / ".crushrc").read_text().startswith("planted")
    assert [item.content.data for item in Store(str(workspace)).items()] == [b"mine"]
    assert enclave("quarantine", "--discard", ".crushrc").returncode == 0 and held() == []
    assert "not in quarantine" in enclave("quarantine", "--discard", ".crushrc").stderr


def test_nothing_that_a_run_started_can_see_restore_or_discard(workspace):
    succeeds(put(".crushrc", "planted"))
    for way in ("", "env -i PATH=$PATH HOME=$HOME", "enclave unboxexec --"):
        for action in ("--yes --restore", "--discard"):
            assert sandboxed(f"{way} enclave quarantine {action} .crushrc", ANY_COMMAND).returncode
    folder = Store(str(workspace)).folder
    assert sandboxed(f"cat {folder}/items/*", {"filesystem.home": "readable"}).returncode
    assert held() == [".crushrc"] and not os.stat(folder).st_mode & 0o077


def test_no_link_of_a_sandboxes_is_followed(workspace, home):
    outside = write(home / "other/settings.json", "the user's")
    succeeds(put(".qwen/settings.json", "planted"))
    succeeds(f"rmdir .qwen; ln -s {outside.parent} .qwen; ln -s {outside} .crushrc")
    assert held() == [".crushrc", ".qwen", ".qwen/settings.json"]
    (workspace / ".qwen").symlink_to(outside.parent)
    assert "a link" in enclave("quarantine", "--yes", "--restore", ".qwen/settings.json").stderr
    assert outside.read_text() == "the user's" and len(held()) == 3


def test_a_file_of_an_earlier_run_that_is_renamed_into_place(workspace):
    succeeds(put("x/settings.json", "planted"))
    succeeds("mv x .qwen")
    assert held() == [".qwen/settings.json"]


def test_the_users_settings_may_move_with_their_project_but_not_into_another(workspace):
    write(workspace / "app/.qwen/settings.json", "the user's")
    succeeds("true")
    succeeds("touch a app/a; mv app web")
    assert held() == []
    succeeds("mv web/.qwen .")
    assert held() == [".qwen/settings.json"]


@linux_only
def test_switching_branches_raises_nothing_unless_a_sandbox_made_the_commit(repo):
    host(f"git switch -qc other; {put('.mcp.json', '{}')}; git add -A; git commit -qm servers")
    host("git switch -q main")
    with live_shell() as shell:
        for branch in ("other", "main", "other"):
            assert shell(f"git switch -q {branch}; sleep 0.1; git status -s").stdout == ""
        assert shell.finish() == ""
    succeeds(
        """blob=$(echo planted | git hash-object -w --stdin); git switch -qc planted
        git update-index --add --cacheinfo 100644,$blob,.crushrc; git commit -qm planted"""
    )
    host("git commit -qm 'the host builds on it' --allow-empty")
    succeeds("git checkout .crushrc")
    assert held() == [".crushrc"]


def test_the_hosts_edits_to_protected_files_stay(repo):
    settings = write(repo / ".vscode/settings.json", "{}")
    with live_shell() as shell:
        host("git config core.pager less; echo '#!/bin/sh' > .git/hooks/pre-commit")
        settings.write_text("[1]")
        settings.rename(f"{settings}~")
        settings.write_text("[2]")
        assert shell.finish() == "" and held() == []


def test_a_host_command_meets_no_planted_file_and_keeps_what_it_makes(repo):
    plant = f"mkdir sub; (cd sub; {NESTED}); git add sub"
    succeeds(f"{plant}; enclave unboxexec -- git status", ANY_COMMAND)
    assert not runs_on_the_host("true")
    # The sandbox writes a file of its own while the host command runs.
    making = "echo {} > .mcp.json; touch ready; until test -e planted; do sleep 0.01; done"
    succeeds(
        f"""enclave unboxexec -- sh -c '{making}' & until test -e ready; do sleep 0.01; done
        echo x > .crushrc; touch planted; wait""",
        ANY_COMMAND,
    )
    assert held() == [".crushrc", "sub/.git/config"] and (repo / ".mcp.json").exists()


def test_naming_a_file_to_a_host_command_that_only_reads_vouches_for_nothing(repo):
    script = """mkfifo pipe; enclave unboxexec -- cat pipe .crushrc &
        exec 3> pipe; echo planted > .crushrc; exec 3>&-; wait"""
    succeeds(script, {"unboxexec_allowed_commands": ["cat "]})
    assert held() == [".crushrc"]


def test_what_git_brings_as_a_host_command_stays(repo, home):
    write(repo / ".vscode/settings.json", "{}")
    host("git add -A; git commit -qm a; git clone -q . ~/origin; git remote add origin ~/origin")
    host("cd ~/origin; echo [] > .vscode/settings.json; git commit -qam b")
    script = (
        "enclave unboxexec -- git pull -q origin main; enclave unboxexec -- git clone -q ~/origin"
    )
    assert succeeds(script.replace("~", str(home)), ANY_COMMAND).stderr == ""
    assert host("cat .vscode/settings.json origin/.vscode/settings.json") == "[]\n[]\n"


def test_a_folder_that_allow_write_opens_is_covered_too(repo, home):
    notes = write(home / "notes/a").parent
    succeeds(f"cd {notes}; {NESTED}", {"filesystem.allow_write": [str(notes)]})
    assert held() == [f"{notes}/.git/config"]


@linux_only
def test_a_live_grant_covers_a_new_folder_and_opens_a_file_that_it_names(workspace, home):
    notes, own = write(home / "notes/a").parent, write(workspace / ".mcp.json", "{}")
    with live_shell() as shell:
        assert enclave("allow", "--write", notes).returncode == 0
        assert enclave("allow", "--write", own, "--danger").returncode == 0
        assert shell(f"echo [] > .mcp.json; echo planted > {notes}/.crushrc").returncode == 0
        shell.finish()
    assert held() == [f"{notes}/.crushrc"] and own.read_text() == "[]\n"


def test_a_killed_run_still_gets_its_last_check(workspace):
    with live_shell() as shell:
        shell(put("a/b/.crushrc", "planted"))
        shell.process.send_signal(signal.SIGKILL)
    wait_for(lambda: not (workspace / "a/b/.crushrc").exists())
    assert held() == ["a/b/.crushrc"]


def watcher_of(run):
    for pid in Path(f"/proc/{run}/task/{run}/children").read_text().split():
        descriptors = Path(f"/proc/{pid}/fd").iterdir()
        if any("/quarantine/live/" in os.path.realpath(each) for each in descriptors):
            return int(pid)
    return None


@linux_only
@pytest.mark.parametrize("with_the_run", [False, True])
def test_a_killed_watcher_leaves_nothing_planted(workspace, with_the_run):
    with live_shell() as shell:
        watcher = wait_for(lambda: watcher_of(shell.process.pid))
        # The run too, or it would continue its watcher.
        shell.process.send_signal(signal.SIGSTOP)
        os.kill(watcher, signal.SIGSTOP)
        shell(put(".mcp.json", "planted"))
        if with_the_run:
            shell.process.kill()
            shell.process.wait()
        os.kill(watcher, signal.SIGKILL)
        shell.process.send_signal(signal.SIGCONT)
        if with_the_run:
            wait_for(lambda: ".mcp.json was set aside" in succeeds("true").stderr)
        else:
            assert shell.process.wait(30) == 125 and "was killed" in shell.finish()
    assert held() == [".mcp.json"] and not (workspace / ".mcp.json").exists()


def test_a_store_that_can_not_be_written_loses_nothing(workspace):
    with live_shell() as shell:
        write(f"{Store(str(workspace)).folder}/items", "in the way")
        shell(put(".crushrc", "planted"))
        assert "renamed to" in shell.finish()
    (renamed,) = workspace.iterdir()
    assert renamed.name != ".crushrc" and renamed.read_text() == "planted"


def test_what_the_store_can_not_take_is_renamed_where_it_is(workspace):
    result = succeeds("head -c 17000000 /dev/zero > big; mv big .crushrc")
    (renamed,) = workspace.iterdir()
    assert renamed.stat().st_size == 17000000 and f"renamed to {renamed.name}" in result.stderr
