"""Recognises commands that only read, so long as they avoid certain options."""

import re
from collections.abc import Sequence
from typing import Any

from enclave_tui.guard.words import Word, name_of
from enclave_tui.guard.wrappers import facts, without_git_options

# A bracket could hide a delimiter, so one may hold neither that nor a backslash.
_SED_REGEX = r"""(?P<@>[/\#|,%!:])
    (?>(?:(?!(?P=@))(?:[^\\\[\n]|\\.|\[\^?(?:\[:\w+:\]|(?!(?P=@))[^]\\\[\n^])+\]))*)(?P=@)"""
_SED_ADDRESS = rf"(?>\+?\d+|\$|(?:(?=/)|\\){_SED_REGEX})"
# Printing, deleting, quitting, and substituting without the flags e and w.
# It is compiled at its first use, which takes milliseconds.
_SED_COMMAND = rf"""(?x)(?>[\s;]*)
    (?:{_SED_ADDRESS.replace("@", "first")}(?:,{_SED_ADDRESS.replace("@", "last")})?)?
    (?>[ ]*!?[ ]*)
    (?: [pdq={{}}]
      | s{_SED_REGEX.replace("@", "mark")}
        (?>(?:(?!(?P=mark))(?:[^\\\n]|\\.))*)(?P=mark)[gipI0-9]*(?=[ ]*(?:[\n;}}]|\Z))
    )[\s;]*"""
_MAX_SED_SCRIPT = 2000
# What a pattern stands for: several words, none of which passes for a script or a subcommand.
_ANY_NAMES = ["%|", "%|"]
_AWK_EFFECT = re.compile(r"system|getline|ARGV|@|\\\n|(?<!\|)\|(?!\|)|\|\|\|")


def is_read_only(words: Sequence[Word]) -> bool:
    """Tells whether a command only reads, whatever its file patterns expand to."""
    argv = [name_of(words[0].text)]
    if words[0].known or argv[0] in facts()["read_only"]:
        return not words[0].known
    for word in words[1:]:
        if word.known and not re.match(r"[\w./]", word.text):
            return False  # A file's name could be an option.
        argv += _ANY_NAMES if word.known else [word.text]
    if argv[0] in facts()["versioned"] and argv[1:] == ["--version"]:
        return True
    if argv[0] == "git":
        argv, options = without_git_options(argv)
        if not set(options) <= set(facts()["git"]["harmless"]):
            return False
    limited = facts()["limited"]
    for length in (3, 2, 1):
        name = " ".join(argv[:length])
        if name.count(" ") == length - 1 and len(argv) >= length and name in limited:
            return " " not in "".join(argv[:length]) and _within(limited[name], argv[length:])
    return False


def _within(limits: dict[str, Any], words: list[str]) -> bool:
    unsafe = limits.get("unsafe", [])
    if limits.get("like"):
        unsafe = [*unsafe, *facts()["limited"][limits["like"]]["unsafe"]]
    # `--` ends no check, as it may be another option's value.
    if any(_spells(word, option) for word in words if word[:1] == "-" for option in unsafe):
        return False
    if "avoid" in limits and any(re.search(limits["avoid"], word) for word in words):
        return False
    if "only" not in limits:
        return True
    operands, values = [], []
    remaining = iter(words)
    for word in remaining:
        name = "".join(word.partition("=")[:2]) if word.startswith("--") else word
        if word in limits.get("valued", ()):
            values.append((word, next(remaining, "")))
        elif word[:1] != "-" or word == "-":
            operands.append(word)
        elif not _is_listed(name, limits):
            return False
    if language := limits.get("language"):
        scripts = [value for option, value in values if option == "-e"]
        # A first operand is the script unless an -e came before it.
        if not scripts or (operands and words.index(operands[0]) < words.index("-e")):
            scripts += operands[:1]
        return all(map(_sed_only_prints if language == "sed" else _awk_only_prints, scripts))
    leading = words[: words.index(operands[0])] if operands else words
    if not set(leading).isdisjoint(limits.get("needs", ())):
        return True
    if len(operands) > limits.get("operands", len(operands)):
        return False
    return all(each.startswith(limits.get("operand_start", "")) for each in operands)


def _is_listed(option: str, limits: dict[str, Any]) -> bool:
    if option in limits["only"] or option in limits.get("needs", ()):
        return True
    if option.startswith("--"):
        return False
    # Such as -F: and -nE.
    has_value = option[:2] in limits.get("valued", ()) and option[:2] != "-e"
    return has_value or all(f"-{letter}" in limits["only"] for letter in option[1:])


def _spells(word: str, option: str) -> bool:
    """Tells whether a word gives an option, perhaps abbreviated or among other letters."""
    if option.startswith("--"):
        name = word.partition("=")[0]
        return len(name) > 2 and option.startswith(name) and name not in facts()["whole_options"]
    if len(option) == 2:
        return not word.startswith("--") and option[1] in word
    return word == option


def _sed_only_prints(script: str) -> bool:
    if len(script) > _MAX_SED_SCRIPT:
        return False
    position = 0
    while position < len(script):
        if not (found := re.compile(_SED_COMMAND).match(script, position)):
            return False
        position = found.end()
    return True


def _awk_only_prints(program: str) -> bool:
    # Only after `print` can > be a redirection.
    return not _AWK_EFFECT.search(program) and ">" not in program.partition("print")[2]
