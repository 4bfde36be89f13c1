"""Turns a Weft task's options into an `enclave run`. It imports nothing of Weft's."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.paths import lineage
from enclave_tui.base.system import SYSTEM
from enclave_tui.base.text import did_you_mean, quoted
from enclave_tui.base.workspaces import workspace_at
from enclave_tui.sandbox.macos.backend import SANDBOX_EXEC
from enclave_tui.settings.globs import escape_glob
from enclave_tui.settings.scopes import Selection
from enclave_tui.settings.toml_text import toml_document, toml_value
from enclave_tui.settings.validate import OWNED_VARIABLES, parse_settings, problem_with

OPTIONS = ("profile", "env_passthrough", "sandbox_binary", "preset", "settings")
# Weft reports the task as sandboxed, whatever a preset or a file prefers.
_FIXED = {"sandbox.enabled": True, "sandbox.availability": "required"}
# Linux starts no program with a variable of 128 KiB.
_MAX_SETTINGS_BYTES = 120 << 10
_SOURCE = "spec.runner.options"

# A setting's key and its value. Lists and tables under one key add up.
Assignment = tuple[str, Any]


class WeftFiles(NamedTuple):
    """Weft's own files. Whoever can write to them can queue a task that runs on the host."""

    folder_name: str
    # Absolute, or relative to a project's root.
    database: str


class Launch(NamedTuple):
    selection: Selection
    # The environment of `enclave run` itself, not of its command.
    environment: dict[str, str]


def task_settings(options: Mapping[str, Any], env: Mapping[str, str]) -> list[Assignment]:
    """Turns a task's options into settings. It reads no file, and raises at the first fault."""
    for name in options:
        if name not in OPTIONS:
            problem = f"{quoted(name)} is not an option. {did_you_mean(name, OPTIONS)}"
            raise SettingsError(_SOURCE, problem)
    given = {name: value for name, value in options.items() if value is not None}
    for name in ("profile", "sandbox_binary", "preset"):
        if name in given and not (isinstance(given[name], str) and given[name].strip()):
            raise SettingsError(_SOURCE, f"{name} must be text, and not blank.")
    if os.path.basename(given.get("sandbox_binary", "bwrap")) not in ("sandbox-exec", "bwrap"):
        raise SettingsError(_SOURCE, "sandbox_binary must name sandbox-exec or bwrap.")
    names, settings = given.get("env_passthrough", ()), given.get("settings", {})
    if not _is_list(names) or not all(isinstance(n, str) and "*" not in n for n in names):
        raise SettingsError(_SOURCE, "env_passthrough must be a list of variables' names.")
    if not isinstance(settings, Mapping):
        raise SettingsError(_SOURCE, 'settings must be an object: {"network.mode": "none"}.')
    for key, value in _FIXED.items():
        if settings.get(key, value) != value:
            raise SettingsError(_SOURCE, f"settings can't change {key}. Use Weft's host runner.")

    found = [_checked(f"{_SOURCE}.settings", *each) for each in settings.items()]
    passed = [name for name in map(str.strip, names) if name not in OWNED_VARIABLES]
    found.append(_checked(f"{_SOURCE}.env_passthrough", "env.pass", passed))
    for name, key in (("profile", "sandbox_profile_file"), ("preset", "preset")):
        if name in given:
            found.append(_checked(f"{_SOURCE}.{name}", key, given[name]))
    return [*found, _checked("spec.env", "env.set", env), *_FIXED.items()]


def plan_launch(
    options: Mapping[str, Any],
    env: Mapping[str, str],
    working_dir: str | None,
    bundle_root: str | None,
    weft: WeftFiles,
) -> Launch:
    workspace = workspace_at(os.path.expanduser(working_dir or "."))
    if not os.path.isdir(workspace):
        raise SettingsError("spec.working_dir", f"{quoted(workspace)} is not a folder.")
    inherited = os.environ.get("ENCLAVE_SETTINGS", "").removeprefix("\ufeff")
    private = parse_settings(inherited, "$ENCLAVE_SETTINGS")
    flags = []
    for key, value in (*task_settings(options, env), *_guarding(weft, workspace, bundle_root)):
        if key == "env.set":
            # Not as flags, which every user can read. Nor as the run's own variables, where an
            # LD_PRELOAD would act on the host.
            private[key] = private.get(key, {}) | value
        else:
            flags.append(f"{key}={toml_value(value)}")
    text = toml_document(private)
    if len(text.encode()) > _MAX_SETTINGS_BYTES:
        raise EnclaveError("spec.env is larger than the limit of 120 KiB. Put the data in a file.")
    environment = {**os.environ, "ENCLAVE_SETTINGS": text}
    if folder := _backend_folder(options.get("sandbox_binary") or "sandbox-exec"):
        environment["PATH"] = f"{folder}:{environment.get('PATH', os.defpath)}"
    return Launch(Selection(workspace, assignments=tuple(flags)), environment)


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _checked(source: str, key: str, value: Any) -> Assignment:
    # Weft freezes a spec in containers of its own.
    if isinstance(value, Mapping):
        value = dict(value)
    elif _is_list(value):
        value = tuple(value)
    if problem := problem_with(key, value):
        raise SettingsError(source, problem)
    return key, value


def _guarding(weft: WeftFiles, workspace: str, bundle_root: str | None) -> Iterator[Assignment]:
    """Protects and hides Weft's files, which hold other tasks' variables and output."""
    roots = dict.fromkeys((*lineage(workspace), *lineage(os.getcwd())))
    folders = [os.path.join(root, weft.folder_name) for root in roots]
    databases = (os.path.join(root, weft.database) for root in roots)
    paths = [*filter(os.path.lexists, folders), f"**/{escape_glob(weft.folder_name)}"]
    for database in dict.fromkeys(filter(os.path.lexists, databases)):
        if os.path.dirname(database) not in folders:
            paths += [database + ending for ending in ("", "-wal", "-shm", "-journal")]
    yield "filesystem.deny_read", paths
    yield "filesystem.deny_write", paths
    if bundle_root and weft.folder_name in os.path.dirname(bundle_root).split("/"):
        yield "filesystem.allow_read", [bundle_root]


def _backend_folder(binary: str) -> str:
    """Returns where to look for bubblewrap first. Naming the other system's program is fine."""
    name = os.path.basename(binary)
    if name == binary or name != ("sandbox-exec" if SYSTEM == "darwin" else "bwrap"):
        return ""
    if name == "sandbox-exec":
        if os.path.realpath(binary) == SANDBOX_EXEC:
            return ""
        raise SettingsError(_SOURCE, f"on macOS, sandbox_binary can only be {SANDBOX_EXEC}.")
    if not (found := shutil.which(os.path.expanduser(binary))):
        raise SettingsError(_SOURCE, f"sandbox_binary, {quoted(binary)}, is not a program.")
    return os.path.dirname(os.path.abspath(found))
