"""Saves a settings or profile file, without overwriting or trusting anything unseen."""

import os
from codecs import BOM_UTF8

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.files import MAX_FILE_BYTES, read_bytes, read_text, write_atomically
from enclave_tui.base.paths import is_within, resolve, same_path
from enclave_tui.base.text import short_path
from enclave_tui.settings import presets, trust
from enclave_tui.settings.scopes import (
    WORKSPACE_FILES,
    Selection,
    read_layers,
    scope_files,
    workspace_contents,
)
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.validate import Values, parse_settings


class Clash(EnclaveError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{short_path(path)} changed meanwhile. Look at it, then save again.")


class UnseenLink(EnclaveError):
    def __init__(self, path: str, target: str) -> None:
        super().__init__(
            f"{short_path(path)} is a link to {short_path(target)}, and a sandbox could have "
            "made it. Confirm that this is the file to change, or remove the link."
        )
        self.target = target


def link_target(selection: Selection, path: str) -> str:
    """Returns where `path` leads if it goes through a link in the workspace, or else ""."""
    real, links = resolve(path)
    return real if any(is_within(link, selection.workspace) for link in links) else ""


def parse_scope(scope: str, path: str, text: str) -> Values:
    """Parses the text of a scope's file, or of a user's preset."""
    values = parse_settings(text, path, in_workspace=scope in WORKSPACE_FILES)
    if scope == "preset" and values.get("preset", "isolated") not in presets.BUILT_IN:
        raise SettingsError(path, f"preset must be one of {', '.join(presets.BUILT_IN)} here.")
    if values.get("preset") and values["preset"] not in presets.preset_names():
        presets.load_preset(values["preset"], path)
    return values


def save(
    selection: Selection, scope_or_path: str, old: str | None, new: str, *, through: str = ""
) -> None:
    """Replaces the text `old`, as `files.read_text` gave it (None: no file), with `new`.

    `through` is the `link_target` that the user agreed to, if there is one.
    """
    scope, path = _locate(selection, scope_or_path)
    target = check(selection, path, old, new, through=through)
    still_trusted = _still_trusted(selection, scope, path, old, new)
    mark = BOM_UTF8 if (read_bytes(target) or b"").startswith(BOM_UTF8) else b""
    mode = 0o644 if scope == "project" or not scope else 0o600
    write_atomically(target, mark + new.encode(), mode, follow_links=False)
    if still_trusted:
        trust.grant(selection.workspace, still_trusted)


def check(
    selection: Selection, scope_or_path: str, old: str | None, new: str, *, through: str = ""
) -> str:
    """Raises what `save` would, and returns the real path that it would write."""
    scope, path = _locate(selection, scope_or_path)
    # Resolved first: a link planted later is then replaced, not followed.
    target = resolve(path)[0]
    if len(new.encode()) + len(BOM_UTF8) > MAX_FILE_BYTES:
        raise SettingsError(path, "it would be larger than the limit of 1 MiB. Shorten it.")
    if scope:
        parse_scope(scope, path, new)
    linked = link_target(selection, path)
    if linked != through:
        raise UnseenLink(path, linked) if linked else Clash(path)
    if resolve(path)[0] != target or (linked and linked != target) or read_text(path) != old:
        raise Clash(path)
    if old is not None and not (os.access(target, os.W_OK) and os.stat(target).st_mode & 0o222):
        raise EnclaveError(f"{short_path(path)} is read-only. Save elsewhere, or chmod u+w it.")
    return target


def _locate(selection: Selection, scope_or_path: str) -> tuple[str, str]:
    """Returns the scope and the path. The scope is empty for a file that holds no settings."""
    for scope, path in scope_files(selection).items():
        if scope_or_path == scope or same_path(scope_or_path, path):
            return scope, path
    if not os.path.isabs(scope_or_path):
        raise EnclaveError(f"There is no {scope_or_path} scope here. Choose another.")
    in_presets = same_path(os.path.dirname(scope_or_path), locations.user_presets_folder())
    return "preset" if in_presets and scope_or_path.endswith(".toml") else "", scope_or_path


def _still_trusted(
    selection: Selection, scope: str, path: str, old: str | None, new: str
) -> trust.Contents:
    """Returns the file's new content to trust, provided that its old content was trusted."""
    if scope and scope not in WORKSPACE_FILES:
        return {}
    name = path.removeprefix(locations.project_of(selection.workspace) + "/")

    def content(text: str) -> object:
        if scope:
            return parse_settings(text, path, in_workspace=True)
        settings = Settings(selection.workspace, read_layers(selection), text)
        if settings["sandbox_profile_file"] != path:
            return None
        return workspace_contents(selection, settings).get(name)

    try:
        before, after = content(old) if old else None, content(new)
    except SettingsError:
        return {}
    return {name: after} if after is not None and is_trusted(selection, name, before) else {}


def is_trusted(selection: Selection, name: str, content: object) -> bool:
    """Returns whether a workspace file with this content needs no review."""
    known = trust.trusted_contents(selection.workspace).get(name)
    if content:
        return content == known
    # Emptying a file is a change too, when it held a restriction.
    return not (isinstance(known, dict) and trust.restricts(known))
