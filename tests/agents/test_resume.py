"""The command that resumes each agent keeps the user's options, and drops their prompt."""

import shlex
import uuid

import pytest

from enclave_tui.agents.resume import conversation_in, start_conversation

ID = "0199a213-81c0-7800-8aa1-bbab2a035a53"


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("claude --verbose 'fix it' --model opus", "claude --resume ID --verbose --model opus"),
        ("claude --add-dir a b -- '-x hello'", "claude --resume ID --add-dir a b"),
        ("env A=1 claude --new=1 hi", "env A=1 claude --resume ID --new=1"),
        ("claude -c 'go on'", "claude --continue"),
        (f"claude -r {ID} 'go on'", f"claude --resume {ID}"),
        (f"claude --resume={ID} --fork-session", "claude --continue"),
        ("codex -i a.png b.png -m o3 hello", "codex resume --last -m o3"),
        (f"codex -c a=1 resume {ID} hello", f"codex resume {ID} -c a=1"),
        ("codex resume --last hello", "codex resume --last"),
        ("gemini -y -i hello", "gemini --resume ID -y"),
        ("copilot --allow-tool a b -i hello", "copilot --session-id ID --allow-tool a b"),
        ("opencode --prompt hello src -m a/b", "opencode --continue src -m a/b"),
        ("aider --model m a.py", "aider --restore-chat-history --model m a.py"),
    ],
)
def test_resuming(first, again):
    argv, conversation = start_conversation(shlex.split(first))
    if "ID" in again.split():
        assert uuid.UUID(conversation.id).version == 4
        assert argv.pop(len(conversation.program)) == "--session-id"
        argv.remove(conversation.id)
    assert argv == shlex.split(first)
    assert conversation.resuming()[0] == again.replace("ID", conversation.id).split()


@pytest.mark.parametrize(
    "command",
    [
        *("sh", "claude -p hi", "claude mcp list", "claude --unknown hello", "codex exec hi"),
        *("gemini --prompt=hi", "opencode run hi", "aider -m hi", "npm exec claude"),
    ],
)
def test_what_cannot_surely_be_resumed_starts_as_it_was_given(command):
    assert conversation_in(command.split()) is None
    assert start_conversation(command.split()) == (command.split(), None)
