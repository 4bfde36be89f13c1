"""Recognises another sandbox's settings file by its contents, and converts it."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.files import read_text
from enclave_tui.base.text import visible
from enclave_tui.integrations import clarvis, claude_code, claude_sandbox, sandbox_runtime
from enclave_tui.integrations.conversion import Conversion
from enclave_tui.settings.scopes import Selection, read_layers
from enclave_tui.settings.validate import parse_settings, parse_toml, syntax_hint

CLAUDE_SANDBOX_FILES = (".claude/sandbox.toml", ".claude/sandbox.local.toml")
_UNKNOWN = (
    "it holds no settings of claude-sandbox, opencode-sandbox, sandbox-runtime, Claude Code or "
    "Clarvis. Check the path."
)
_CLARVIS_KEYS = {"type", "availability", "pass_env", "toolchains"}
_Format = tuple[str, Callable[[Conversion], None]]


def import_file(path: str) -> Conversion:
    if os.path.isdir(path):
        raise SettingsError(path, "this is a folder. Name the settings file in it.")
    text = read_text(path)
    if text is None:
        raise SettingsError(path, "there is no such file. Check the path.")
    # No TOML starts with a brace or a slash.
    if text.lstrip().startswith(("{", "/")):
        document = _parse_json(text, path)
        tool, convert = _json_format(document, path)
    else:
        document = parse_toml(text, path)
        tool, convert = _toml_format(document, text, path)
    conversion = Conversion(path, tool, document)
    convert(conversion)
    if not conversion.is_sandboxed:
        conversion.remark("the agent runs on the host, with no sandbox at all.", looser=True)
    elif conversion.values.get("sandbox.availability") == "optional":
        conversion.remark("where no sandbox can start, the agent runs on the host.", looser=True)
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
    import json5

    def without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for name, value in pairs:
            if name in table:
                raise SettingsError(path, f'"{name[:200]}" appears twice in one object. Keep one.')
            table[name] = value
        return table

    try:
        document, error, position = json5.parse(text, object_pairs_hook=without_repeats)
    except RecursionError:
        raise SettingsError(path, "it nests too deeply to be a settings file.") from None
    if error and (found := re.fullmatch(r"(?s)<string>:\d+ (.*)", error)):
        line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
        problem = f"this is not valid JSON: {visible(found[1])}.{syntax_hint(text, line, column)}"
        raise SettingsError(path, problem, line)
    if error:
        raise SettingsError(path, "it holds a number too long to read. Remove it.")
    if not isinstance(document, dict):
        raise SettingsError(path, _UNKNOWN)
    return document


def _is_clarvis(document: dict[str, Any], path: str) -> bool:
    """Tells Clarvis's settings from Claude Code's, which have a `sandbox` block too."""
    if document.keys() & {"guard", "isolation", "approval_mode"}:
        return True
    match document.get("sandbox"):
        case {"filesystem": str()} | {"network": str()}:
            return True
        case dict(block):
            return bool(block.keys() & _CLARVIS_KEYS) or ".clarvis" in path.split("/")
    return False


def _json_format(document: dict[str, Any], path: str) -> _Format:
    if _is_clarvis(document, os.path.abspath(path)):
        return "Clarvis", clarvis.convert
    if document.keys() & {"sandbox", "permissions"}:
        return "Claude Code", claude_code.convert
    if document.keys() & {"mode", "disabled"}:
        return "opencode-sandbox", sandbox_runtime.convert
    if document.keys() & {"filesystem", "network"}:
        return "sandbox-runtime or opencode-sandbox", sandbox_runtime.convert
    raise SettingsError(path, _UNKNOWN)


def _toml_format(document: dict[str, Any], text: str, path: str) -> _Format:
    try:
        ours = bool(parse_settings(text, path))
    except SettingsError:
        ours = False
    if ours:
        raise SettingsError(path, "these are enclave's own settings already. Use them as they are.")
    if document.keys() & {"sandbox", "unboxexec"}:
        return "claude-sandbox", claude_sandbox.convert
    raise SettingsError(path, _UNKNOWN)
