"""Expands braces in path settings as a shell does: *.{pem,key} is *.pem and *.key."""

from itertools import pairwise

MAX_ALTERNATIVES = 100


def expand_braces(entry: str) -> list[str]:
    """Returns the alternatives in order. It stops at one more than the limit."""
    done: list[str] = []
    pending = [entry]
    while pending and len(done) <= MAX_ALTERNATIVES:
        text = pending.pop()
        if not (cuts := _first_group(text)):
            done.append(text)
            continue
        choices = [text[start + 1 : end] for start, end in pairwise(cuts)]
        pending += [text[: cuts[0]] + each + text[cuts[-1] + 1 :] for each in reversed(choices)]
    return done


def has_space_in_braces(entry: str) -> bool:
    """Whether an alternative starts or ends with a space, as in {pem, key}."""
    while cuts := _first_group(entry):
        beside = [entry[cut + 1] for cut in cuts[:-1]] + [entry[cut - 1] for cut in cuts[1:]]
        if any(map(str.isspace, beside)):
            return True
        entry = f"{entry[: cuts[0]]}_{entry[cuts[-1] + 1 :]}"
    return False


def _first_group(text: str) -> list[int]:
    """Returns where the first group to close has its braces and commas. A backslash quotes."""
    if "{" not in text:
        return []
    groups: list[list[int]] = []
    characters = enumerate(text)
    for index, character in characters:
        if character == "\\":
            next(characters, None)
        elif character == "{":
            groups.append([index])
        elif character == "," and groups:
            groups[-1].append(index)
        elif character == "}" and groups and len(cuts := groups.pop()) > 1:
            return [*cuts, index]
    return []
