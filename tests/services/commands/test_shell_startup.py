"""A shell starts and prompts without cards, and what is typed into it still gets one."""

import shutil

import pytest
from support import ENCLAVE, Terminal, enclave, linux_only, logged, repository, write

pytestmark = linux_only
# Its children are what a version manager's are: neither read-only nor named in any start-up file.
MANAGER = """#!/usr/bin/env bash
mkdir -p "$TMPDIR/shims" && touch "$TMPDIR/shims/a" && echo 'READY=yes'
for hook in $HOOKS; do . "$hook"; done
"""


def refused_in(shell, typed, preset="protected", settings=('filesystem.home="readable"',)):
    """All that would have raised a card."""
    options = [f"--set={each}" for each in settings]
    with Terminal(ENCLAVE, "run", "-p", preset, *options, "--", *shell.split()) as terminal:
        terminal.type(f"{typed}\necho THE'' END\n")
        terminal.expect("THE END")
    return [entry["summary"] for entry in logged(event="denied")]


@pytest.fixture
def manager(home, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(home / "tmp"))
    (home / "tmp").mkdir()
    return write(home / ".tool/bin/manager", MANAGER, 0o755)


@pytest.mark.parametrize("preset", ["protected", "approval"])
def test_bash_with_a_version_manager_and_a_prompt(home, workspace, manager, preset):
    repository(workspace)
    write(home / ".profile", '. "$HOME/.bashrc"\n')
    write(home / ".tool/tool.sh", 'export PATH="$TOOL/bin:$PATH"\neval "$(manager init -)"\n')
    bashrc = r"""export TOOL="$HOME/.tool"
        [ -s "$TOOL/tool.sh" ] && \. "$TOOL/tool.sh"
        eval "$(dircolors -b)"
        clean() { rm -rf build; }
        versions() { ls | command sed -e '\#^[^v]# d; s#^v##' | sort -t. -u | awk 'NF'; mktemp -u; }
        PROMPT_COMMAND=versions
        PS1='$(git branch | sed -e "/^[^*]/d" -e "s/* //") $(manager name) $ '
    """
    write(home / ".bashrc", bashrc)
    typed = "echo $READY >ready; clean; echo $(touch a); manager other"
    expected = ["rm -rf build", "touch a", "manager other"]
    assert refused_in("bash -l", typed, preset) == expected
    assert (workspace / "ready").read_text() == "yes\n"


def test_files_that_the_sandbox_can_write_vouch_for_nothing(home, workspace, manager):
    write(workspace / "env.sh", "touch sourced\n")
    write(workspace / "hook", "touch hooked\n")
    write(workspace / "setup", "#!/bin/sh\n", 0o755)
    lines = [f". {workspace}/env.sh", f"{workspace}/setup", f"sh {workspace}/hook", str(manager)]
    write(home / ".bashrc", "\n".join(lines))
    refused = refused_in("bash", f"HOOKS=hook {manager}")
    assert [each.replace(f"{workspace}/", "") for each in refused] == [
        *("touch sourced", "setup", "sh hook", str(manager))
    ]


def test_a_start_up_file_that_changes_during_a_host_run_vouches_for_nothing(home):
    write(home / ".profile", "touch a\n")
    command = ("run", "-p", "approval", "--", "sh", "-c")
    assert enclave(*command, "touch a").returncode == 0
    assert enclave(*command, "echo >>~/.profile; touch a").returncode == 126


@pytest.mark.parametrize("preset", ["protected", "approval"])
@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells(home, manager, shell, preset):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    write(home / ".zshrc", f"autoload -Uz compinit; compinit -u\n{manager} init\n")
    config = f"function clean\n  touch a\nend\n{manager} init | cat\n"
    write(home / ".config/fish/config.fish", config)
    # Or fish would go through every manual page, long after the test.
    for folder in (".local/share", ".cache"):
        (home / folder / "fish/generated_completions").mkdir(parents=True)
    assert refused_in(f"{shell} -l", "touch a", preset) == ["touch a"]
