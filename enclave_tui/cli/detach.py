"""`enclave run --detach`. It is no subcommand."""

import os
import re
import select
import sys
import time

from enclave_tui.base.errors import OWN_FAILURE
from enclave_tui.base.text import visible_lines
from enclave_tui.cli import options
from enclave_tui.process.channel import receive, send
from enclave_tui.protocol import directory
from enclave_tui.protocol.pane_records import new_record, remove
from enclave_tui.settings.scopes import Selection, load_settings
from enclave_tui.settings.trust import Untrusted
from enclave_tui.terminal.connection import run_command, start_pane_server

_SIZE = (120, 40)
# A command that can't be run ends within this time of its run's start.
_FAILING_SECONDS = 0.15
_OWN_LINE = re.compile(r"^enclave: .*", re.MULTILINE | re.DOTALL)


def detach(selection: Selection, command: list[str], *, trace: bool) -> int:
    options.refuse_inside_a_run()
    options.trusted_settings(selection)
    try:
        load_settings(selection)
    except Untrusted:
        # The user has just chosen to go on without those files.
        selection = selection._replace(ignore_untrusted=True)
    record = new_record(command, selection)._replace(detached=True)
    argv = run_command([*selection.flags(), *(["--trace"] if trace else [])], command)
    pid, server = start_pane_server(argv, selection.workspace, os.environ, _SIZE, record)
    status, output = _await_start(server, directory.run_socket(record.id, pid))
    if OWN_FAILURE <= status <= 127 and (said := _OWN_LINE.search(output.replace("\r", ""))):
        print(visible_lines(said[0].rstrip()), file=sys.stderr)
        remove(record.workspace, record.id)
        return status
    print(record.id)
    return 0


def _await_start(server: int, socket_path: str) -> tuple[int, str]:
    """Return the status of a run that ends at once, or else 0, and its first output."""
    output, started_at = b"", None
    while started_at is None or time.monotonic() < started_at + _FAILING_SECONDS:
        if started_at is None and os.path.exists(socket_path):
            started_at = time.monotonic()
        if select.select([server], [], [], 0.01)[0]:
            match receive(server):
                case ("ended", int(status)):
                    return status, output.decode(errors="replace")
                case ("ended", _) | ():
                    break
                case ("output", _, data):
                    output += data
            # At position 0, so that the next viewer answers all the queries.
            send(server, "more", 0, 4096 if len(output) < 1 << 16 else 0)
    return 0, ""
