"""Reduces a profile to what it means, so that reformatting one needs no new trust."""

import re

_KEPT_OR_COMMENT = re.compile(r'(?s)(#\\.|#"[^"]*+"?|"(?:[^"\\]++|\\.)*"?)|(?:\s++|;[^\r\n]*+)+')


def normalised(profile: str) -> str:
    """Return the profile without its comments, blank lines and indentation."""

    def kept(found: re.Match[str]) -> str:
        return found[1] or ("\n" if "\n" in found[0] or ";" in found[0] else " ")

    return _KEPT_OR_COMMENT.sub(kept, profile.replace("\r\n", "\n")).strip()
