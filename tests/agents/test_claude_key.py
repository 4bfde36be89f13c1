"""Claude Code's question about a key's placeholder is answered as the key's own would be."""

import json

import pytest
from support import sandboxed, write

KEY = "sk-ant-api03-made-up-0123456789abcdefghij"
FIELD = "customApiKeyResponses"


def answer_inside(settings=None):
    script = "echo $ANTHROPIC_API_KEY; cat $CLAUDE_CONFIG_DIR/.claude.json"
    done = sandboxed(
        script, {"agents": ["claude"], **(settings or {})}, env={"ANTHROPIC_API_KEY": KEY}
    )
    key, _, config = done.stdout.partition("\n")
    assert key == KEY or KEY[-20:] not in config
    lists = json.loads(config or "{}").get(FIELD, {})
    return [answer for answer, keys in lists.items() if key[-20:] in keys]


@pytest.mark.parametrize(
    ("host", "answers"),
    [
        (None, ["approved"]),
        ({FIELD: [7]}, ["approved"]),
        ({FIELD: {"approved": 7, "rejected": ["another"]}}, ["approved"]),
        ({FIELD: {"approved": [KEY[-20:]]}, "oauthAccount": {"a": 1}}, ["approved"]),
        ({FIELD: {"rejected": [KEY[-20:]]}}, ["rejected"]),
        # Whether the key or the subscription pays is the user's to say.
        ({"oauthAccount": {"a": 1}}, []),
    ],
)
def test_the_placeholder_gets_the_keys_answer(home, host, answers):
    if host:
        write(home / ".claude.json", json.dumps(host))
    assert answer_inside() == answers == answer_inside()
    assert not host or json.loads((home / ".claude.json").read_text()) == host


def test_a_later_answer_on_the_host_holds(home):
    write(home / ".claude.json", "{}")
    assert answer_inside() == ["approved"]
    write(home / ".claude.json", json.dumps({FIELD: {"rejected": [KEY[-20:]]}}))
    assert answer_inside() == ["rejected"]


def test_a_real_key_is_left_to_claude_code():
    assert answer_inside({"env.pass": ["ANTHROPIC_API_KEY"]}) == []


@pytest.mark.parametrize(("text", "stays"), [("{}", True), ('{"hooks": {}}', False)])
def test_its_note_that_a_key_has_no_managed_settings_raises_no_card(home, text, stays):
    done = sandboxed(f"echo '{text}' > ~/.claude/remote-settings.json", {"agents": ["claude"]})
    assert (home / ".claude/remote-settings.json").exists() == stays
    assert ("set aside" in done.stderr) != stays
