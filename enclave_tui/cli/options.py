"""Arguments that several subcommands share."""

import os

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import TYPE_CHECKING
from enclave_tui.base.locations import project_of, project_state
from enclave_tui.base.paths import lineage
from enclave_tui.base.text import short_path, warn
from enclave_tui.base.workspaces import workspace_at
from enclave_tui.settings.scopes import Selection, load_settings
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.trust import Untrusted

if TYPE_CHECKING:
    import argparse


def add_settings_options(parser: "argparse.ArgumentParser") -> None:
    parser.add_argument("-p", "--preset", help="the preset to build on")
    parser.add_argument(
        "-c", "--config", metavar="FILE", help="read this instead of the user and workspace files"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=TOML", help="override one setting"
    )
    parser.add_argument(
        "--ignore-untrusted", action="store_true", help="go on without untrusted workspace files"
    )


def add_danger_option(parser: "argparse.ArgumentParser") -> None:
    parser.add_argument(
        "--danger", action="store_true", help="even if it uncovers a secret or a protected path"
    )


def add_json_option(parser: "argparse.ArgumentParser") -> None:
    parser.add_argument("--json", action="store_true", help="one JSON object a line")


def current_workspace() -> str:
    try:
        return workspace_at(os.getcwd())
    except FileNotFoundError:
        raise EnclaveError("The current folder no longer exists. Change to another.") from None


def refuse_inside_a_run() -> None:
    from enclave_tui.protocol.peers import is_inside_a_run

    if is_inside_a_run():
        raise EnclaveError("This doesn't work from inside a run. Use a terminal outside it.")


def selection_from(arguments: "argparse.Namespace", workspace: str | None = None) -> Selection:
    config = arguments.config and os.path.abspath(os.path.expanduser(arguments.config))
    return Selection(
        workspace or current_workspace(),
        arguments.preset,
        config,
        tuple(arguments.set),
        arguments.ignore_untrusted,
    )


def trusted_settings(selection: Selection) -> Settings:
    """Loads the settings. On a terminal it asks about untrusted files instead of failing."""
    try:
        return load_settings(selection)
    except Untrusted as untrusted:
        if not (os.isatty(0) and os.isatty(2)) or os.environ.get("ENCLAVE_SANDBOX"):
            raise
        from enclave_tui.cli.trust import ask_about

        return load_settings(selection._replace(ignore_untrusted=not ask_about(untrusted)))


def warn_of_unenforced(settings: Settings) -> None:
    for error in settings.unenforced():
        warn(str(error))


def point_to_enclosing_workspace() -> None:
    """Says so if nothing is stored for this folder, but something is for one around it."""
    here = current_workspace()
    stored = (each for each in lineage(here) if os.path.isdir(project_state(each)))
    if project_of(here) == here and (workspace := next(stored, here)) != here:
        warn(f"This folder lies in the workspace {short_path(workspace)}. For that one, go there.")
