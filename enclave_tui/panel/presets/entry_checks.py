"""Turns what was typed into a setting's value, and catches what is valid but can't be meant."""

import os
import re
import shlex
from typing import Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.panel.shared.policy_words import judge_problem
from enclave_tui.settings.guard_entries import guard_entry_mistake
from enclave_tui.settings.settings import Layer, Settings
from enclave_tui.settings.table import Setting
from enclave_tui.settings.validate import entry_problem, problem_with

# A list of words, which is typed and shown as one line.
COMMAND_KEY = "judge.command"


def parse_entry(setting: Setting, text: str) -> Any:
    """The value that `text` stands for. Raises EnclaveError with what is wrong."""
    key = setting.key
    if setting.item in ("domain", "port", "variable") or key.startswith(("judge.", "guard.")):
        # A pasted value often brings a space along.
        text = text.strip()
    value: Any = text
    if key == COMMAND_KEY:
        value = tuple(_words(text))
        problem = problem_with(key, value)
    elif setting.kind == "map":
        name, equals, rest = text.partition("=")
        value = name.strip(), rest
        problem = problem_with(key, dict([value])) if equals else "Write NAME=value."
    elif setting.kind == "seconds":
        try:
            value = int(text) if text.isdecimal() else float(text)
        except ValueError:
            pass
        problem = problem_with(key, value)
    else:
        if setting.item == "port" and text.isdecimal():
            value = int(text[:20])
        problem = _mistake(setting, text) or _named(setting, entry_problem(setting, value))
    if problem:
        raise EnclaveError(problem.replace(", without quotes", ""))
    return value


def _named(setting: Setting, problem: str) -> str:
    return problem and f"{setting.key.rpartition('.')[2]} {problem}"


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise EnclaveError("Close the quote, or put a backslash before it.") from None


def _mistake(setting: Setting, text: str) -> str:
    if setting.item in ("domain", "port") and re.search(r"\w[,\s]+[\w*]", text):
        return f"Add one {setting.item} at a time."
    if setting.item == "port" and (port := re.search(r":(\d{1,5})/?$", text)):
        return f"Write the port alone: {port[1]}."
    if setting.item == "command":
        return guard_entry_mistake(text)
    if setting.key == "judge.api_key_env":
        return _key_mistake(text)
    if setting.key == "judge.base_url":
        problem = judge_problem(Settings("/", [Layer("flags", "", {setting.key: text})]))
        return problem.removeprefix("No judge is set up: ")
    return ""


def _key_mistake(text: str) -> str:
    """It never repeats the text, which may be the key."""
    holder = len(text) > 15 and next((k for k, v in os.environ.items() if v.strip() == text), "")
    if holder:
        return f"That is the key itself. Name the variable that holds it: {holder}."
    if not (text.isascii() and text.isidentifier()):
        return "Name the variable that holds the key, such as ANTHROPIC_API_KEY, without a $."
    return ""
