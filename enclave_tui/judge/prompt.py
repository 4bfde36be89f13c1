"""The two texts that a model gets: our instructions with the policy, and the command as data."""

import json
import os
import re
from collections.abc import Mapping

from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.settings.settings import Settings

MAX_REQUEST_CHARACTERS = 20_000
# Local servers read <|im_end|> and [INST] as the end of a turn, and Claude Code replaces @path
# with that file, even with its tools off. In JSON these can only occur inside a string.
_ACTIVE = re.compile(r"[<@]|\[(?=/?[A-Z_]+\])")


def instructions(settings: Settings) -> str:
    policy = settings.judge_policy.text or _shipped("judge_policy.md")
    return _shipped("judge_frame.md").replace("{policy}", policy)


def request_text(settings: Settings, subject: Mapping[str, object]) -> str:
    """Returns the command as one line of ASCII JSON, whose strings it can't break out of."""
    request = {
        "workspace": settings.workspace,
        "sandboxed": settings["sandbox.enabled"],
        "command": dict(sorted(subject.items())),
    }
    text = json.dumps(request)
    if len(text) <= MAX_REQUEST_CHARACTERS:
        text = _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    if len(text) > MAX_REQUEST_CHARACTERS:
        raise EnclaveError(
            f"The command is too long for the judge, which reads {MAX_REQUEST_CHARACTERS:,} "
            "characters at most."
        )
    return text


def _shipped(name: str) -> str:
    with open(os.path.join(data.FOLDER, "builtin", name), encoding="utf-8") as file:
        return file.read().strip()
