"""Recognises another sandbox's settings file by its contents, and converts it."""

import json
import os
import re
from collections.abc import Callable
from typing import Any

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.files import read_text
from enclave_tui.integrations import formats
from enclave_tui.integrations.conversion import Conversion
from enclave_tui.settings.scopes import Selection, read_layers
from enclave_tui.settings.validate import parse_settings, parse_toml, syntax_hint

CLAUDE_SANDBOX_FILES = (".claude/sandbox.toml", ".claude/sandbox.local.toml")
_UNKNOWN = (
    "it holds no settings of claude-sandbox, opencode-sandbox, sandbox-runtime or Clarvis. "
    "Check the path."
)
_Format = tuple[str, Callable[[Conversion], None]]


def import_file(path: str) -> Conversion:
    text = read_text(path)
    if text is None:
        raise SettingsError(path, "there is no such file. Check the path.")
    # People keep the comment lines of the examples that they copy. No JSON string spans lines.
    as_json = re.sub(r"(?m)^[ \t]*//.*", "", text)
    if as_json.lstrip().startswith("{"):
        document = _parse_json(as_json, path)
        tool, convert = _json_format(document, path)
    else:
        document = parse_toml(text, path)
        tool, convert = _toml_format(document, text, path)
    conversion = Conversion(path, tool, document)
    convert(conversion)
    return conversion


def waiting_import(workspace: str) -> str | None:
    """Returns the path of a claude-sandbox file whose settings are in none of ours yet."""
    for name in CLAUDE_SANDBOX_FILES:
        path = os.path.join(workspace, name)
        if not os.path.isfile(path):
            continue
        try:
            layers = read_layers(Selection(workspace, ignore_untrusted=True))
            # After converting, people edit: any value for the key counts.
            ours = {key.removesuffix("_file") for x in layers for key, v in x.values.items() if v}
            if not ours.issuperset(import_file(path).values):
                return path
        except EnclaveError:
            return path
    return None


def _parse_json(text: str, path: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for name, value in pairs:
            if name in table:
                raise SettingsError(path, f'"{name[:200]}" appears twice in one object. Keep one.')
            table[name] = value
        return table

    try:
        return dict(json.loads(text, object_pairs_hook=without_repeats))
    except RecursionError:
        raise SettingsError(path, "it nests too deeply to be a settings file.") from None
    except json.JSONDecodeError as error:
        hint = syntax_hint(text, error.lineno, error.colno)
        if text[: error.pos].rstrip().endswith(",") and text.startswith(("}", "]"), error.pos):
            hint = " Remove the comma after the last entry."
        problem = f"this is not valid JSON: {error.msg}.{hint}"
        raise SettingsError(path, problem, error.lineno) from None
    except ValueError:
        raise SettingsError(path, "it holds a number too long to read. Remove it.") from None


def _json_format(document: dict[str, Any], path: str) -> _Format:
    if document.keys() & {"sandbox", "guard"}:
        return "Clarvis", formats.clarvis
    if document.keys() & {"mode", "disabled"}:
        return "opencode-sandbox", formats.sandbox_runtime
    if document.keys() & {"filesystem", "network"}:
        return "sandbox-runtime or opencode-sandbox", formats.sandbox_runtime
    raise SettingsError(path, _UNKNOWN)


def _toml_format(document: dict[str, Any], text: str, path: str) -> _Format:
    try:
        ours = bool(parse_settings(text, path))
    except SettingsError:
        ours = False
    if ours:
        raise SettingsError(path, "these are enclave's own settings already. Use them as they are.")
    if document.keys() & {"sandbox", "unboxexec"}:
        return "claude-sandbox", formats.claude_sandbox
    raise SettingsError(path, _UNKNOWN)
