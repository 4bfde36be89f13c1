"""`enclave init`, `init-local` and `init-user` create a settings file."""

import argparse
import os

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.cli.options import current_workspace
from enclave_tui.settings.edit.template import template
from enclave_tui.settings.scopes import Selection, scope_files

_SCOPES = {"init": "project", "init-local": "local", "init-user": "user"}


def describe(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """The new file lists the settings as comments. An existing file is left alone.

examples:
  enclave init          ./enclave.toml, for everyone on this project
  enclave init-local    ./enclave.local.toml, for you on this project
  enclave init-user     ~/.config/enclave/config.toml, for you everywhere"""


def main(arguments: argparse.Namespace) -> int:
    scope = _SCOPES[arguments.subcommand]
    path = scope_files(Selection(current_workspace()))[scope]
    os.makedirs(os.path.dirname(path), exist_ok=True)
    # The personal files may come to hold secrets in env.set.
    mode = 0o666 if scope == "project" else 0o600
    try:
        # O_EXCL also refuses a link, even one that leads nowhere.
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except FileExistsError:
        raise EnclaveError(f"{path} already exists. Edit it, or move it away first.") from None
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(template(scope))
    print(f"Created {visible(path)}")
    if scope == "local":
        print("Add it to .gitignore.")
    return 0
