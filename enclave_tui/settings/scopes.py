"""Finds and reads the scopes' files, and lets a workspace's own act only once trusted."""

import os
from collections.abc import Sequence

from enclave_tui.base import locations
from enclave_tui.base.errors import SettingsError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.files import read_text
from enclave_tui.base.paths import is_within, resolve
from enclave_tui.settings import trust
from enclave_tui.settings.judge_policy import choose_judge_policy, policy_text
from enclave_tui.settings.parsed_files import ParsedFiles
from enclave_tui.settings.settings import PROFILE_KEYS, Layer, Settings
from enclave_tui.settings.table import SECTIONS, TABLE
from enclave_tui.settings.validate import Values, parse_settings

WORKSPACE_FILES = {"project": "enclave.toml", "local": "enclave.local.toml"}
JUDGE_PROMPT = trust.JUDGE_PROMPT
_GIVEN_SCOPES = ("config", "environment", "flags")


class Selection(NamedTuple):
    """What the command line says about settings."""

    # A real path.
    workspace: str
    preset: str | None = None
    config: str | None = None
    assignments: tuple[str, ...] = ()
    ignore_untrusted: bool = False

    def flags(self) -> list[str]:
        """Returns the flags that give another command in the workspace the same settings."""
        flags = [f"--preset={self.preset}"] if self.preset else []
        flags += [f"--config={self.config}"] if self.config else []
        flags += [f"--set={assignment}" for assignment in self.assignments]
        return [*flags, "--ignore-untrusted"] if self.ignore_untrusted else flags


def scope_files(selection: Selection) -> dict[str, str]:
    """Returns the path of each scope that has a file, from the weakest to the strongest."""
    folder, workspace = locations.config_folder(), locations.project_of(selection.workspace)
    private = locations.private_settings(workspace)
    if selection.config:
        return {"config": selection.config, "private": private}
    own = {scope: os.path.join(workspace, name) for scope, name in WORKSPACE_FILES.items()}
    return {"user": os.path.join(folder, "config.toml"), **own, "private": private}


def load_settings(selection: Selection) -> Settings:
    """Loads the settings for a run. Raises trust.Untrusted or SettingsError."""
    settings = _trusted_settings(selection)
    from_workspace = not selection.config
    settings.judge_policy = choose_judge_policy(selection.workspace, from_workspace=from_workspace)
    return settings


def _trusted_settings(selection: Selection) -> Settings:
    workspace = selection.workspace
    layers = read_layers(selection)
    if not selection.ignore_untrusted:
        settings = merge(workspace, layers)
        if pending := trust.untrusted(workspace, workspace_contents(selection, settings)):
            raise trust.Untrusted(workspace, pending)
        return settings

    held = {file.name for file in trust.untrusted(workspace, _toml_contents(layers))}
    layers = [x._replace(values={}) if WORKSPACE_FILES.get(x.scope) in held else x for x in layers]
    settings = merge(workspace, layers)
    if trust.untrusted(workspace, _profile_contents(settings)):
        flags = layers[-1]._replace(values=layers[-1].values | {"sandbox_profile_file": ""})
        return merge(workspace, [*layers[:-1], flags])
    return settings


def merge(workspace: str, layers: Sequence[Layer]) -> Settings:
    """Merges these layers into Settings, whether or not they are trusted."""
    settings = Settings(workspace, layers)
    if path := settings["sandbox_profile_file"]:
        text = read_text(path)
        if not text or text.isspace():
            source = settings.origins["sandbox_profile_file"][-1].source
            problem = f"sandbox_profile_file names {path}, which is missing or empty. Correct it."
            raise SettingsError(source, problem)
        settings.profile_text = text
    return settings


def read_layers(selection: Selection) -> list[Layer]:
    """Reads one layer for every scope, trusted or not."""
    layers, parsed = [], ParsedFiles(selection.workspace)
    for scope, path in scope_files(selection).items():
        own = scope in WORKSPACE_FILES
        try:
            text = read_text(path)
            if text is None and scope == "config":
                problem = "there is no such file. Check the path given to --config."
                raise SettingsError(path, problem)
            values = parsed.values(text or "", path, in_workspace=own)
        except SettingsError:
            # A typo in a file that was trusted must not quietly drop its restrictions.
            known = own and WORKSPACE_FILES[scope] in trust.trusted_contents(selection.workspace)
            if known or not (own and selection.ignore_untrusted):
                raise
            values = {}
        layers.append(Layer(scope, path, values))
    parsed.save()
    return [*layers, *given_layers(selection)]


def given_layers(selection: Selection) -> list[Layer]:
    """Returns the layers of the two scopes that have no file: the environment and the flags."""
    text = os.environ.get("ENCLAVE_SETTINGS", "").removeprefix("\ufeff")
    environment = Layer("environment", "", parse_settings(text, "$ENCLAVE_SETTINGS"))
    return [environment, Layer("flags", "", _flag_values(selection))]


def workspace_contents(selection: Selection, settings: Settings) -> trust.Contents:
    """Returns the contents, without comments, of each workspace file that needs trust."""
    contents = _toml_contents(settings.layers) | _profile_contents(settings)
    if not selection.config:
        # Deleting or emptying a file changes it too, and matters when it held a restriction.
        for name, before in trust.trusted_contents(selection.workspace).items():
            if name in WORKSPACE_FILES.values() and trust.restricts(before):
                contents.setdefault(name, {})
        if prompt := policy_text(trust.judge_prompt_path(selection.workspace)):
            contents[JUDGE_PROMPT] = prompt
    return contents


def _toml_contents(layers: Sequence[Layer]) -> trust.Contents:
    own = (layer for layer in layers if layer.scope in WORKSPACE_FILES and layer.values)
    return {WORKSPACE_FILES[layer.scope]: layer.values for layer in own}


def _profile_contents(settings: Settings) -> trust.Contents:
    if not (name := _profile_name(settings)):
        return {}
    from enclave_tui.sbpl.normalising import normalised

    return {name: normalised(settings.custom_profile)}


def _profile_name(settings: Settings) -> str:
    """Returns the profile file's name in the trust record, or "" when it needs no trust."""
    path = settings["sandbox_profile_file"]
    if not path:
        return ""
    scope = settings.origins["sandbox_profile_file"][-1].scope
    real, links = resolve(path)
    project = locations.project_of(settings.workspace)
    tops = {project, settings.workspace}
    inside = any(is_within(place, top) for place in (real, *links) for top in tops)
    if scope in _GIVEN_SCOPES or not (inside or scope in WORKSPACE_FILES):
        return ""
    name = str(path).removeprefix(project + "/")
    # Under its plain name, a settings file named as the profile would hide its own settings.
    return f"./{name}" if name in (*WORKSPACE_FILES.values(), JUDGE_PROMPT) else name


def _flag_values(selection: Selection) -> Values:
    values: Values = {"preset": selection.preset} if selection.preset else {}
    for assignment in selection.assignments:
        for key, value in _parse_assignment(assignment).items():
            if key in PROFILE_KEYS and value:
                values |= dict.fromkeys(PROFILE_KEYS, "")
            values[key] = TABLE[key].merged(values[key], value) if key in values else value
    return values


def _parse_assignment(assignment: str) -> Values:
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not equals or not key[:1].isalpha():
        raise SettingsError("--set", "write KEY=TOML, such as --set 'sandbox.enabled=true'.")
    kind = TABLE[key].kind if key in TABLE else "text"
    # The shell eats the quotes of --set key="value".
    takes_text = kind in ("text", "choice") and key not in SECTIONS
    if takes_text and not value.startswith(('"', "'")):
        from enclave_tui.settings.toml_text import toml_value

        value = toml_value(value)
    try:
        return parse_settings(f"{key} = {value}", "--set")
    except SettingsError as error:
        hint = ""
        if kind == "list" and '"' not in value:
            hint = f""" For a list of texts, write --set '{key}=["…"]'."""
        elif kind == "switch" and "true" not in error.problem:
            hint = " Write true or false."
        raise SettingsError(f"--set {key}", error.problem + hint) from None
