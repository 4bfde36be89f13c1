"""A fix names the command that failed."""

import json
import shlex

import pytest
from support import enclave, write

from enclave_tui.blocked.remedy import UNNAMED, naming


@pytest.mark.parametrize("line", ["git config a.b 'c; d'", 'git commit -m "a b"'])
def test_a_plain_command_is_named_as_it_is(line):
    assert naming(UNNAMED, line) == f"enclave unboxexec -- {line}"


@pytest.mark.parametrize(
    "line", ["a && b", "A=1 b", "cd x", "a $(b)", 'a "$b"', "a 'b' > c", "a *"]
)
def test_a_shells_line_stays_one_command(line):
    assert shlex.split(naming(UNNAMED, line))[3:] == ["sh", "-c", line]


@pytest.mark.parametrize("line", ["", "a\nb", "a \x1b[2J", "a </tag>", "a" * 201])
def test_a_line_that_cannot_be_shown_is_not(line):
    assert naming(UNNAMED, line) == UNNAMED


def test_an_agent_and_the_runs_summary_get_the_hooks_command(home):
    key = write(home / ".ssh/id_ed25519", "made up")
    event = {
        "hook_event_name": "PostToolUseFailure",
        "tool_input": {"command": "ssh-add -l"},
        "error": f"cat: {key}: Permission denied",
    }
    flags = ["--set", "filesystem.home='readable'"]
    done = enclave("run", *flags, "enclave", "hook", "claude", input=json.dumps(event))
    assert "enclave unboxexec -- ssh-add -l" in done.stdout, done.stderr
