"""The settings form's rows: how each is made from the table, drawn, explained and parsed."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from textual.content import Content

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path, visible
from enclave_tui.panel.shared.diff_text import MASK
from enclave_tui.panel.shared.policy_words import judge_fact, judge_problem
from enclave_tui.settings import credential_tables
from enclave_tui.settings.edit.draft import Draft, DraftEntry
from enclave_tui.settings.edit.draft_file import adds_up
from enclave_tui.settings.guard_entries import guard_entry_mistake
from enclave_tui.settings.settings import Layer, Settings
from enclave_tui.settings.table import SECTIONS, TABLE, Setting
from enclave_tui.settings.validate import entry_problem, problem_with
from enclave_tui.widgets.fitting import spread

# A list of words, which is typed and shown as one line.
COMMAND_KEY = "judge.command"
_WIDE = 62
# What people change most comes first; "" holds the keys that have no section.
_SECTIONS = dict.fromkeys(("sandbox", "filesystem", "network", "guard", "judge", "", *SECTIONS))
_ENTRY_HELP = {
    "credentials": f"As in: {credential_tables.EXAMPLE}. Or use from_env=NAME.",
    "network.allowed_domains": "Ports 80 and 443, unless you add :PORT. *.x.com leaves out x.com.",
    "network.denied_domains": "On every port, unless you add :PORT. It beats every allow.",
    "guard.allowed_commands": "It matches a command's first words; * is any text.",
    "guard.denied_commands": "It matches a command's first words; * is any text.",
}
_SHORT_SCOPES = {"environment": "env var"}


def parse_entry(setting: Setting, text: str) -> Any:
    """Return the value that `text` stands for, or raise EnclaveError with what is wrong."""
    key = setting.key
    if setting.item in ("domain", "port", "variable") or key.startswith(("judge.", "guard.")):
        # A pasted value often brings a space along.
        text = text.strip()
    if key == "credentials":
        return credential_tables.from_line(text)
    value: Any = text
    if key == COMMAND_KEY:
        value = tuple(_words(text))
        problem = problem_with(key, value)
    elif setting.kind == "map":
        name, equals, rest = text.partition("=")
        value = name.strip(), rest
        problem = problem_with(key, dict([value])) if equals else "Write NAME=value."
    elif setting.kind in ("seconds", "number"):
        try:
            value = int(text) if text.isdecimal() else float(text)
        except ValueError:
            pass
        problem = problem_with(key, value)
    else:
        if setting.item == "port" and text.isdecimal():
            value = int(text[:20])
        if not (problem := _mistake(setting, text)) and (wrong := entry_problem(setting, value)):
            problem = f"{key.rpartition('.')[2]} {wrong}"
    if problem:
        raise EnclaveError(problem.replace(", without quotes", ""))
    return value


def entry_text(setting: Setting, entry: Any) -> str:
    """Return the text that `parse_entry` reads back as this entry."""
    if setting.key == "credentials":
        return credential_tables.as_line(*entry)
    return "=".join(entry) if setting.kind == "map" else str(entry)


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
    """Say what is wrong with a variable's name, without repeating it: it may be the key."""
    holder = len(text) > 15 and next((k for k, v in os.environ.items() if v.strip() == text), "")
    if holder:
        return f"That is the key itself. Name the variable that holds it: {holder}."
    if not (text.isascii() and text.isidentifier()):
        return "Name the variable that holds the key, such as ANTHROPIC_API_KEY, without a $."
    return ""


class FormRow(NamedTuple):
    setting: Setting
    # In effect, whichever scope is being edited.
    value: Any
    scope: str
    unsaved: bool
    # Why an edit of this row in the edited scope doesn't show, if it doesn't.
    hidden: str = ""
    entry: DraftEntry | None = None
    # Which other setting leaves this one with nothing to do, if one does.
    idle: str = ""


def has_entries(setting: Setting) -> bool:
    return setting.kind in ("list", "map") and setting.key != COMMAND_KEY


def form_rows(draft: Draft, settings: Settings) -> Iterator[FormRow | str]:
    changed = {key for file in draft.unsaved_files for key in file.changes}
    untrusted = draft.is_untrusted(draft.file)
    for section in _SECTIONS:
        yield section or "general"
        for key, setting in TABLE.items():
            if key.rpartition(".")[0] != section:
                continue
            hidden = _why_hidden(draft, settings, key, untrusted)
            origins = settings.origins[key]
            scope = origins[-1].scope if origins else "default"
            shown, idle = "" if adds_up(key) else scope, _why_idle(settings, key)
            yield FormRow(setting, settings[key], shown, key in changed, hidden, None, idle)
            if has_entries(setting):
                for entry in draft.entries(key, settings):
                    why = "" if entry.active else hidden or "A stronger scope sets this name too."
                    yield FormRow(setting, entry.value, entry.scope, False, why, entry, idle)


def _why_idle(settings: Settings, key: str) -> str:
    section, _, name = key.partition(".")
    is_boundary = section in ("filesystem", "network", "toolchains") or name == "workspace"
    if is_boundary and not settings["sandbox.enabled"]:
        return "Needs the sandbox on."
    if (key.endswith("_domains") or key == "credentials") and settings[
        "network.mode"
    ] != "allowlist":
        return 'Needs mode "allowlist".'
    if key.endswith("_ports") and settings["network.mode"] == "open":
        return "An open network needs none."
    if key == "guard.allowed_commands" and settings["guard.mode"] == "off":
        return 'Needs mode "on" or "auto".'
    if key == COMMAND_KEY and settings["judge.provider"] != "command":
        return 'Needs provider "command".'
    if key == "judge.base_url" and settings["judge.provider"] == "command":
        return "A command needs no address."
    return ""


def _why_hidden(draft: Draft, settings: Settings, key: str, untrusted: bool) -> str:
    if untrusted and key in draft.file.values:
        return f"What {draft.scope} says has no effect until you trust it."
    order = [*draft.files, "environment", "flags"]
    winner = settings.origins[key][-1].scope if settings.origins[key] else ""
    overrider = draft.overrider(key, draft.file, settings)
    stronger = winner in order[order.index(draft.scope) + 1 :] and not adds_up(key)
    if overrider == "preset" and settings.origins["preset"]:
        chooser = settings.origins["preset"][-1].scope
        return f"The preset chosen in {chooser} resets what {draft.scope} says."
    if overrider or stronger:
        own = draft.file.values.get(key)
        said = f" ({_plain(TABLE[key], own)})" if own is not None else ""
        return f"Set in {overrider or winner}, which overrides {draft.scope}{said}."
    return ""


def _plain(setting: Setting, value: Any) -> str:
    if setting.key == COMMAND_KEY:
        return visible(shlex.join(value)[:300]) or "none"
    match setting.kind:
        case "switch":
            return "on" if value else "off"
        case "seconds":
            return f"{value} s"
        case "number":
            return str(value)
        case "list" | "map":
            return f"{len(value)} listed" if value else "none"
    if "\n" in value:
        return f"{len(value.splitlines())} lines"
    return (short_path if setting.item == "path" else visible)(value[:300]) or "none"


def draw(row: FormRow, width: int) -> Content:
    setting, scope = row.setting, _SHORT_SCOPES.get(row.scope, row.scope)
    mark = "≠" if row.hidden else "*" if row.unsaved else " "
    quiet = row.scope in ("default", "preset")
    origin = Content.assemble(
        (mark, "bold $text-warning"),
        (scope.rjust(7), "$foreground 50%" if quiet else "$text-accent"),
    )
    if row.entry:
        is_masked = setting.key == "env.set"
        text = f"{row.value[0]} = {MASK}" if is_masked else entry_text(setting, row.value)[:300]
        style = "strike" if row.hidden else "$text-muted" if row.idle else "$text-secondary"
        entry = Content.styled(visible(text), style)
        return spread(Content("  · ") + entry, origin, width)
    name = setting.key.rpartition(".")[2].ljust(27 if width >= _WIDE else 20)
    label = Content.styled(f"{name} ", "$text-muted" if row.idle else "")
    return spread(label + _control(row, wide=width >= _WIDE), origin, width)


def choice_at(row: FormRow, width: int, column: int) -> str | None:
    """Return the choice that `draw` put in this column, if it lists them all."""
    line = draw(row, width).plain
    for choice in row.setting.choices:
        start = max(line.find(f"{mark} {choice} ") for mark in "●○")
        if 0 <= start <= column < start + 2 + len(choice):
            return choice
    return None


def _control(row: FormRow, *, wide: bool) -> Content:
    setting, value = row.setting, row.value
    risky = (setting.key, value) in (("sandbox.enabled", False), ("network.mode", "open"))
    colour = "$text-error" if risky else "$text-success"
    if setting.kind == "switch":
        return Content.styled("━● on" if value else "○─ off", colour if value or risky else "")
    if setting.kind == "choice" and wide:
        return Content("  ").join(
            Content.styled(f"● {choice}", colour)
            if choice == value
            else Content.styled(f"○ {choice}", "$foreground 50%")
            for choice in setting.choices
        )
    if setting.kind == "choice" or setting.key == "preset":
        return Content.styled(f"‹{visible(value)}›", colour)
    if has_entries(setting):
        return Content.styled("+ add", "$foreground 50%")
    return Content.styled(_plain(setting, value), colour if value else "$foreground 50%")


def explain(row: FormRow, settings: Settings, *, typing: bool = False) -> Content:
    setting, warning = row.setting, row.hidden or row.idle
    text = setting.help.replace("`", "")
    rule = "Scopes add up." if adds_up(setting.key) else "The strongest scope's list wins."
    if typing:
        text = _ENTRY_HELP.get(setting.key, text)
    elif row.entry and setting.key != "env.set":
        text = f"{visible(entry_text(setting, row.value)[:300])}, from {row.scope}. {rule}"
    elif has_entries(setting):
        text = f"{text} {rule}"
    elif setting.kind in ("text", "list") and row.value and setting.key != "preset":
        # Its row may have room for only the start.
        text = f"{_plain(setting, row.value)} · {text}"
    elif setting.key == "judge.provider":
        ready = f"Set up, with {judge_fact(settings).text.removeprefix('judge: ')}. y tries it."
        text = f"{text} {judge_problem(settings) or ready}"
    return Content.assemble((f"{warning} " if warning else "", "$text-warning"), text)
