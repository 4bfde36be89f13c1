"""What the judge answers, and how a model's reply becomes that."""

import json
import re
from typing import Literal, NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible

Verdict = Literal["allow", "deny", "unsure"]
VERDICTS: tuple[Verdict, ...] = ("allow", "deny", "unsure")
MAX_REASON_CHARACTERS = 400

# The reason comes first, so that a model which doesn't think has still looked before it rules.
SCHEMA = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "verdict": {"type": "string", "enum": VERDICTS}},
    "required": ["reason", "verdict"],
    "additionalProperties": False,
}


class Judgement(NamedTuple):
    verdict: Verdict
    # One visible line. The model has read the command, so its words are untrusted too.
    reason: str


class Failure(Judgement):
    """Stands for a ruling that no model gave. Its verdict is unsure, and its reason is ours."""


def failure(problem: str) -> Failure:
    return Failure("unsure", one_line(problem))


def one_line(text: str) -> str:
    line = visible(" ".join(text.split()))
    return line if len(line) <= MAX_REASON_CHARACTERS else f"{line[: MAX_REASON_CHARACTERS - 1]}…"


def parse_reply(reply: str) -> Judgement:
    """Parses a reply that is one JSON object. One among other text could be the command's."""
    text = reply.strip()
    if fenced := re.fullmatch(r"```(?:json)?(.*)```", text, re.DOTALL):
        text = fenced[1]
    try:
        # As pairs, so that a repeated key shows.
        pairs = json.loads(text, object_pairs_hook=lambda found: ("object", *sorted(found)))
    except (ValueError, TypeError, RecursionError):
        pairs = None
    match pairs:
        case tuple(("object", ("reason", str(reason)), ("verdict", verdict))):
            if verdict in VERDICTS:
                return Judgement(verdict, one_line(reason) or "It gave no reason.")
    raise EnclaveError("The judge's reply was not a verdict with a reason, in JSON.")
