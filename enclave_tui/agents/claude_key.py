"""Answers Claude Code's question whether to use the API key, when it sees a placeholder.

It remembers each answer by the key's last characters, and its default is No. The placeholder gets
the answer that the real key has. If that has none, the key is used unless there is also a login.
"""

import os

from enclave_tui.policy.policy import Policy
from enclave_tui.policy.private_config import CONFIG
from enclave_tui.sandbox.config_copies import read_object, write_object

_VARIABLE, _FIELD, _REMEMBERED = "ANTHROPIC_API_KEY", "customApiKeyResponses", 20
_ANSWERS, _LOGINS = ("rejected", "approved"), ("oauthAccount", "primaryApiKey")


def answer_key_question(policy: Policy) -> None:
    """Edits the sandboxes' copy of the config, which then holds no part of the real key."""
    inside = policy.environment.get(_VARIABLE, "")
    path = f"{policy.environment.get('CLAUDE_CONFIG_DIR')}/{CONFIG}"
    if "enclave_placeholder_" not in inside or path not in policy.copies:
        return
    if (config := read_object(path) if os.path.lexists(path) else {}) is None:
        return
    real, placeholder = os.environ.get(_VARIABLE, "").strip()[-_REMEMBERED:], inside[-_REMEMBERED:]
    stored = config[_FIELD] if type(config.get(_FIELD)) is dict else {}
    # An empty list of ours would hide the host's first entry in it.
    lists = {each: stored[each] for each in _ANSWERS if type(stored.get(each)) is list}
    answer = next((each for each, keys in lists.items() if real in keys), "")
    if not answer:
        if any(placeholder in keys for keys in lists.values()) or any(map(config.get, _LOGINS)):
            return
        answer = "approved"
    lists = {each: [k for k in lists[each] if k not in (real, placeholder)] for each in lists}
    lists.setdefault(answer, []).append(placeholder)
    write_object(path, config | {_FIELD: stored | lists})
