"""Finds command rules that would match nothing, because a deny rule must not fail unseen."""

import re
import shlex

_OPERATORS = ("&&", "||", "|", ";", "&")
_QUOTED = r"""'[^']*'|"[^"]*"|\\."""
_REGEX = r"^\^|^[a-z ]*[a-z]\.[*+]$|\\[sdw][*+]|\(\w+\|\w+"


def guard_entry_mistake(text: str) -> str:
    try:
        shlex.split(text)
    except ValueError:
        return "Close the quote, or put a backslash before it."
    unquoted = re.sub(_QUOTED, "_", text)
    if operator := next((word for word in unquoted.split() if word in _OPERATORS), None):
        return f"A rule is one command, and lines are split at {operator}. Add each part alone."
    if re.fullmatch(r"Bash\(.*\)", text):
        return "Write the command alone, as in: git push"
    if re.search(_REGEX, text) and not re.search("""['"]""", text):
        return "A rule is first words and *, not a regular expression. Quote a word to keep it so."
    return ""
