"""Prints settings as TOML. Every run does, and can't afford to import tomlkit for it."""

import os

from enclave_tui.base.fast_imports import Any
from enclave_tui.base.text import visible
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.table import TABLE
from enclave_tui.settings.validate import HIDDEN_VALUE, Values

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r"}


def toml_value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return '"' + "".join(map(_character, value)) + '"'
    if isinstance(value, tuple | list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    if isinstance(value, dict):
        pairs = ", ".join(f"{name} = {toml_value(inner)}" for name, inner in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    return str(value)


def _character(character: str) -> str:
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    return f"\\U{ord(character):08X}"


def _assignment(name: str, value: Any) -> str:
    if isinstance(value, tuple | list) and value:
        return "\n".join([f"{name} = [", *(f"  {toml_value(entry)}," for entry in value), "]"])
    readable = isinstance(value, str) and value.replace("\n", "").replace("\t", "").isprintable()
    if readable and "\n" in value and "'''" not in value:
        return f"{name} = '''\n{value}'''"
    return f"{name} = {toml_value(value)}"


def toml_document(values: Values) -> str:
    sections: dict[str, list[str]] = {"": []}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        sections.setdefault(section, [f"[{section}]"]).append(_assignment(name, value))
    return "\n\n".join("\n".join(lines) for lines in sections.values() if lines) + "\n"


def effective_config(settings: Settings, *, for_user: bool = False) -> str:
    """Returns the settings as TOML: those that a sandbox may see, or all of them `for_user`."""
    header = ["# Loaded config files:"]
    for layer in settings.layers:
        if layer.path:
            shown = layer.path.replace(settings.workspace + "/", "./", 1)
            if not os.path.exists(layer.path):
                shown = "(none)"
            header.append(f"#   {layer.scope + ':':<8} {visible(shown)}")
    allowed = settings.values if for_user else settings.visible_values()
    # Without the unset keys that a workspace may not hold, the text loads as enclave.toml too.
    values = {k: v for k, v in allowed.items() if TABLE[k].in_workspace or settings.origins[k]}
    parts = ["\n".join(header) + "\n", toml_document(values | {"env.set": {}})]
    if settings["env.set"]:
        # As comments, so that loading this text sets no variable to the placeholder.
        hidden = (f'#   {name} = "{HIDDEN_VALUE}"\n' for name in settings["env.set"])
        parts.append("".join(["# env.set also holds these, whose values are hidden:\n", *hidden]))
    return "\n".join(parts)
