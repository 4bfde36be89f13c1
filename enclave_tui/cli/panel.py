"""`enclave-tui`: opens the panel."""

import argparse
import gc
import os
import select
import sys
import threading
import time
from contextlib import suppress

from enclave_tui import __version__
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.system import SYSTEM
from enclave_tui.base.workspaces import workspace_at
from enclave_tui.cli.command_argument import add_command
from enclave_tui.cli.options import add_settings_options, current_workspace, selection_from

_EXAMPLES = """examples:
  enclave-tui                          pick an agent or your shell
  enclave-tui -C ~/src/shop claude     an agent, in that workspace
  enclave-tui --set network.mode=none -- npm test"""


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-v", "--version", action="version", version=f"enclave-tui {__version__}")
    add_settings_options(parser)
    parser.add_argument("-C", "--dir", help="the workspace; the current folder by default")
    add_command(parser)
    parser.epilog = _EXAMPLES


def main(arguments: argparse.Namespace) -> int:
    workspace = workspace_at(os.path.expanduser(arguments.dir or current_workspace()))
    if not os.path.isdir(workspace):
        raise EnclaveError(f"{arguments.dir} is not a folder. Give -C a project's folder.")
    if not (os.isatty(0) and os.isatty(2)):
        raise EnclaveError("The panel needs a terminal. In a script, use `enclave run`.")
    # Modules never become garbage: looking through them slows the start and stalls later frames.
    gc.disable()
    from enclave_tui.panel.app import PanelApp

    gc.freeze()
    gc.enable()
    # Linting in a thread makes many short-lived objects, and must not hold the keys up.
    gc.set_threshold(50_000)
    sys.setswitchinterval(0.0005)
    app = PanelApp(selection_from(arguments, workspace), arguments.command)
    threading.Thread(target=_exit_on_hangup, name="hangup", daemon=True).start()
    try:
        app.run()
    finally:
        if not os.isatty(0):
            # The terminal has hung up, and Textual's input thread would spin on it for ever.
            os._exit(129)
    return app.return_code or 0


def _exit_on_hangup() -> None:
    """Exit once the terminal has gone. A process under make or nohup may get no SIGHUP.

    Textual would spin on its input and block on its output, so there is no orderly way out.
    """
    hangup = select.poll()
    hangup.register(2, select.POLLHUP)
    with suppress(OSError):
        while True:
            if SYSTEM == "linux":
                hangup.poll()
            time.sleep(0.5)
            # Writing nothing fails on both systems, where macOS can't poll a terminal.
            with suppress(BlockingIOError):
                os.write(2, b"")
    os._exit(129)
