"""Checks the user's settings, trust and workspace by the steps that a launch takes."""

import os
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.files import read_text
from enclave_tui.base.paths import lineage
from enclave_tui.base.system import SYSTEM
from enclave_tui.base.text import command_line, quoted, short_path
from enclave_tui.decision.grants import GrantStore
from enclave_tui.doctor.check import Check, Status, Topic
from enclave_tui.integrations.importers import waiting_import
from enclave_tui.policy.build import BadWorkspace, workspace_problem
from enclave_tui.policy.policy import Policy
from enclave_tui.sandbox.availability import Unavailable, cause_and_fix, is_in_sandbox, nested
from enclave_tui.settings import scopes
from enclave_tui.settings.scopes import WORKSPACE_FILES, Selection, load_settings
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.table import TABLE
from enclave_tui.settings.toml_text import toml_value
from enclave_tui.settings.trust import Untrusted
from enclave_tui.settings.validate import parse_settings

_SECTION = "Settings"
_CONFIG = Topic(_SECTION, "config", "Config", "Every file that a run here reads.")
_ENFORCED = Topic(_SECTION, "unenforced", "Can't be enforced", "A run refuses to start with it.")
_PRESET = Topic(_SECTION, "preset", "Preset", "What the next run here would use.")
_CHANGED = Topic(
    _SECTION, "changed", "Changed settings", "Values that may hold a secret are left out."
)
_TRUST = Topic(_SECTION, "trust", "Trust", "A workspace's own settings act only once trusted.")
_IMPORT = Topic(_SECTION, "import", "Waiting for import", "enclave doesn't read this file.")
_WORKSPACE = Topic(_SECTION, "workspace", "Workspace", "The folder that a run here can write.")
_POLICY = Topic(
    _SECTION, "policy", "Rules", "Your settings, grants and custom profile, built as at a launch."
)
_STORES = Topic(_SECTION, "stores", "Own folders", "Where enclave keeps logs, grants and caches.")


class Loaded(NamedTuple):
    # The settings without untrusted files, or the defaults when nothing loads.
    settings: Settings
    untrusted: Untrusted | None = None
    problem: EnclaveError | None = None


def load(selection: Selection) -> Loaded:
    try:
        try:
            return Loaded(load_settings(selection._replace(ignore_untrusted=False)))
        except EnclaveError as error:
            if not (isinstance(error, Untrusted) or selection.ignore_untrusted):
                raise
            settings = load_settings(selection._replace(ignore_untrusted=True))
            return Loaded(settings, error if isinstance(error, Untrusted) else None)
    except EnclaveError as error:
        return Loaded(Settings(selection.workspace, ()), problem=error)


def check_configuration(selection: Selection, loaded: Loaded) -> Iterator[Check]:
    settings = loaded.settings
    if loaded.problem:
        problems = {str(each): each for each in (loaded.problem, *_broken_files(selection))}
        yield from (_failure(_CONFIG, problem) for problem in problems.values())
        for topic in (_TRUST, _POLICY):
            yield topic.found("skip", "not tried: the settings don't load")
    else:
        sources = [short_path(layer.source) for layer in settings.layers if layer.values]
        yield _CONFIG.found("ok", f"from {', '.join(sources) or 'the defaults alone'}")
        yield from (_failure(_ENFORCED, error) for error in settings.unenforced())
        yield _preset(settings)
        yield _CHANGED.found("info", "\n".join(_changes(settings)) or "none")
        yield _trust(selection, loaded)
        yield from _workspace_and_policy(settings)
    if path := waiting_import(selection.workspace):
        name = os.path.relpath(path, selection.workspace)
        fix = command_line(["enclave", "import", name])
        target = WORKSPACE_FILES["local" if "local" in name else "project"]
        if not os.path.lexists(os.path.join(selection.workspace, target)):
            fix += f" > {target}"
        yield _IMPORT.found("warn", f"{name} has settings that aren't in force.", fix)
    yield from _unwritable_stores()


def _failure(topic: Topic, error: EnclaveError | OSError) -> Check:
    # The message may quote a workspace, so no part of it is offered as a command to copy.
    fix = ""
    if isinstance(error, SettingsError) and os.path.isfile(error.source):
        line = f"+{error.line} " if error.line else ""
        fix = f"${{EDITOR:-vi}} {line}{quoted(error.source)}"
    if isinstance(error, SettingsError):
        key, quotes, _ = error.problem.partition(' has "')
        if quotes and key in TABLE and _may_hold_secret(key):
            problem = f"{key} has a wrong entry. It may hold a secret, so see `enclave config`."
            error = SettingsError(error.source, problem, error.line)
    return topic.found("fail", str(error), fix)


def _broken_files(selection: Selection) -> Iterator[EnclaveError]:
    """Yields the error of every settings file, where a launch would stop at the first."""
    for scope, path in scopes.scope_files(selection).items():
        try:
            parse_settings(read_text(path) or "", path, in_workspace=scope in WORKSPACE_FILES)
        except EnclaveError as error:
            yield error


def _preset(settings: Settings) -> Check:
    if not settings["sandbox.enabled"]:
        cause = f"{settings.label}: commands run on the host, NOT sandboxed. No promise applies."
        return _PRESET.found("warn", cause, "enclave run -p isolated …")
    state = f"{settings.label}: home {settings['filesystem.home']}, network "
    state += settings["network.mode"]
    if settings["sandbox.availability"] == "optional":
        return _PRESET.found("info", f"{state}; on the host if this machine has no sandbox")
    return _PRESET.found("ok", state)


def _changes(settings: Settings) -> Iterator[str]:
    """Yields the settings that differ from the defaults, fit for a public bug report."""
    for key, setting in TABLE.items():
        if settings[key] != setting.default:
            hidden = _may_hold_secret(key)
            yield f"{key} is set" if hidden else f"{key} = {toml_value(settings[key])}"


def _may_hold_secret(key: str) -> bool:
    """Tells whether a setting's value could hold a secret.

    People put tokens in command lines, and paste a key where its variable's name belongs.
    """
    is_code = key == "sandbox_profile" or TABLE[key].item in ("command", "pattern", "variable")
    return is_code or not TABLE[key].visible


def _trust(selection: Selection, loaded: Loaded) -> Check:
    if loaded.untrusted:
        status: Status = "warn" if selection.ignore_untrusted else "fail"
        return _TRUST.found(status, str(loaded.untrusted), "enclave trust")
    names = ", ".join(scopes.workspace_contents(selection, loaded.settings))
    return _TRUST.found("ok", f"trusted: {names}" if names else "no workspace file needs it")


def _workspace_and_policy(settings: Settings) -> Iterator[Check]:
    workspace = settings.workspace
    if not settings["sandbox.enabled"]:
        return
    if (problem := workspace_problem(workspace)) and os.path.isdir(workspace):
        # People run the doctor from their home folder. The rules are still worth a look.
        yield _WORKSPACE.found("info", problem)
        with tempfile.TemporaryDirectory(prefix="enclave-trial-") as empty:
            moved = Settings(os.path.realpath(empty), settings.layers, settings.profile_text)
            yield from (each for each in _policy(moved) if each.id != _WORKSPACE.id)
    else:
        yield from _policy(settings)


def _policy(settings: Settings) -> Iterator[Check]:
    try:
        policy = GrantStore(settings.workspace).policy(settings)
    except BadWorkspace as error:
        yield _failure(_WORKSPACE, error)
        return
    except (EnclaveError, OSError) as error:
        yield _failure(_POLICY, error)
        return
    yield _workspace(policy)
    try:
        if SYSTEM == "darwin":
            from enclave_tui.sandbox.macos.backend import seatbelt_wrapper

            seatbelt_wrapper(policy)
    except Unavailable:
        yield _POLICY.found("skip", "not tried: no sandbox starts")
    except EnclaveError as error:
        yield _failure(_POLICY, error)
    else:
        if policy.notes:
            yield _POLICY.found("warn", "\n".join(policy.notes), "enclave profile --lint")
        else:
            kind = "your custom profile" if settings.custom_profile else "the generated profile"
            yield _POLICY.found("ok", f"they build, with {kind}")


def _workspace(policy: Policy) -> Check:
    if SYSTEM == "linux":
        from enclave_tui.sandbox.linux.start import check_owner

        try:
            check_owner(policy)
        except EnclaveError as error:
            return _WORKSPACE.found("fail", *cause_and_fix(str(error)))
    access = policy.settings["sandbox.workspace"]
    return _WORKSPACE.found("ok", f"{short_path(policy.workspace)}, {access}")


def _unwritable_stores() -> Iterator[Check]:
    if os.environ.get("ENCLAVE_SANDBOX"):
        return  # The launch has said why.
    stores = (locations.state_folder(), locations.cache_folder())
    for folder in dict.fromkeys(next(filter(os.path.exists, lineage(each))) for each in stores):
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
            if is_in_sandbox():
                yield _STORES.found("fail", *cause_and_fix(str(nested())))
                return
            cause = f"{folder} is not a folder that you can write, so a run can't keep its files."
            fix = f"sudo chown -R {os.getuid()} {quoted(folder)} && chmod u+rwx {quoted(folder)}"
            ours = os.path.basename(folder) == "enclave" and os.path.isdir(folder)
            yield _STORES.found("fail", cause, fix if ours else f"ls -ld {quoted(folder)}")
