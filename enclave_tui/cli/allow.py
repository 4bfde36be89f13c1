"""`enclave allow` widens the live runs of a workspace."""

import argparse
import os
import sys
from typing import Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within, real_path
from enclave_tui.base.text import counted, short_path
from enclave_tui.cli.options import add_danger_option, current_workspace, refuse_inside_a_run
from enclave_tui.decision.port import Port, port_in, port_subject
from enclave_tui.policy.widening import danger_of, real_path_inside
from enclave_tui.protocol.query_client import ask_run
from enclave_tui.settings.domains import parse_entry

_STATES = {"read": "readable", "write": "writable"}


class _Once(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        chosen: argparse.Namespace,
        value: Any,
        flag: Any = None,
    ) -> None:
        if getattr(chosen, self.dest) is not None:
            parser.error(f"{flag} takes one value. Run the command again for the next.")
        setattr(chosen, self.dest, value)


def describe(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "--write", action=_Once, metavar="PATH", help="make this file or folder writable"
    )
    what.add_argument(
        "--read", action=_Once, metavar="PATH", help="show this hidden file or folder"
    )
    what.add_argument(
        "--domain", action=_Once, metavar="HOST", help="admit this host, *.domain or HOST:PORT"
    )
    about = "admit this port of the host's localhost; on macOS, `all` admits every free one"
    what.add_argument("--port", action=_Once, metavar="N", help=about)
    parser.add_argument("--always", action="store_true", help="also for this project's later runs")
    add_danger_option(parser)
    parser.add_argument(
        "--restart", action="store_true", help="restart a run that can't be widened, without asking"
    )
    parser.epilog = """examples:
  enclave allow --write ~/notes
  enclave allow --write ../shared --always
  enclave allow --read ~/src/other
  enclave allow --port 5432
  enclave allow --domain '*.example.com'

From inside a run, it asks you in the panel."""


def main(arguments: argparse.Namespace) -> int:
    if wanted := _named_port(arguments):
        return _allow_port(wanted, arguments)
    if not (arguments.write or arguments.read or arguments.domain):
        raise EnclaveError("Name a path after --write or --read, or a host after --domain.")
    inside = bool(os.environ.get("ENCLAVE_SANDBOX"))
    if not inside:
        refuse_inside_a_run()
    if arguments.domain:
        entry = str(parse_entry(arguments.domain))
        if not inside:
            return _allow_domain(entry, always=arguments.always)
        ask_run(query="network.allow", host=entry)
        print(f"{entry} is allowed now.")
        return 0
    kind = "read" if arguments.read else "write"
    path = os.path.join(current_workspace(), os.path.expanduser(arguments.read or arguments.write))
    if not inside:
        # Whatever reads through a link needs the link too.
        keeps_link = kind == "read" and real_path(os.path.normpath(path)) == real_path(path)
        path = os.path.normpath(path) if keeps_link else real_path(path)
        return _allow_path(
            kind,
            path,
            always=arguments.always,
            confirmed=arguments.danger,
            restart=arguments.restart,
        )
    path = real_path_inside(path)
    ask_run(query=f"{kind}s.allow", path=path)
    print(f"{short_path(path)} is {_STATES[kind]} now. If you are in it, cd into it again.")
    return 0


def _named_port(arguments: argparse.Namespace) -> Port | None:
    """Return the port after --port, or after a --domain that is this machine."""
    if (text := arguments.port) is not None:
        is_number = text.isdecimal() and len(text) < 6
        return port_subject(None if text == "all" else int(text) if is_number else text)
    if not arguments.domain:
        return None
    entry = parse_entry(arguments.domain)
    if not entry.port and port_in(f"{entry}:80"):
        raise EnclaveError(f"{entry} is this machine. Name its port: enclave allow --port N")
    return port_in(str(entry))


def _allow_port(wanted: Port, arguments: argparse.Namespace) -> int:
    what = f"{wanted.summary().capitalize()} is allowed"
    if os.environ.get("ENCLAVE_SANDBOX"):
        ask_run(query="host_ports.allow", port=wanted.port)
        print(f"{what} now.")
        return 0
    refuse_inside_a_run()
    from enclave_tui.cli.granting import grant_to
    from enclave_tui.decision.port_grants import save_port

    (workspace, runs), always, confirmed = _project(), arguments.always, arguments.danger
    if not confirmed and sys.stdin and sys.stdin.isatty():
        confirmed = _confirm(wanted.danger)
    if always:
        save_port(workspace, wanted, confirmed=confirmed)
        print(f"{what} in {_later_runs(workspace)}.")
    message = {"port": wanted.port, "always": always, "confirmed": confirmed}
    grant_to(runs, {"op": "host_ports.allow", **message}, what, restart=arguments.restart)
    return 0


def _allow_domain(entry: str, *, always: bool) -> int:
    from enclave_tui.decision.allowing import save_domain

    workspace, runs = _project()
    if always:
        save_domain(workspace, entry)
        print(f"{entry} is allowed in {_later_runs(workspace)}.")
    replies = _tell(runs, {"op": "network.allow", "entry": entry}, saved=always)
    _count(f"{entry} is allowed", len(replies))
    return 0


def _allow_path(kind: str, path: str, *, always: bool, confirmed: bool, restart: bool) -> int:
    from enclave_tui.cli.granting import grant_to
    from enclave_tui.decision.allowing import sandboxed_policy, save_path
    from enclave_tui.policy.home.reading import read_danger

    (workspace, runs), name = _project(), short_path(path)
    if not confirmed and sys.stdin and sys.stdin.isatty():
        find_danger = read_danger if kind == "read" else danger_of
        confirmed = _confirm(find_danger(sandboxed_policy(workspace), path))
    if always:
        save_path(workspace, kind, path, confirmed=confirmed)
        print(f"{name} is {_STATES[kind]} in {_later_runs(workspace)}.")
    message = {"op": f"{kind}s.allow", "path": path, "always": always, "confirmed": confirmed}
    grant_to(runs, message, f"{name} is {_STATES[kind]}", restart=restart)
    return 0


def _confirm(danger: str) -> bool:
    if not danger:
        return False
    print(f"DANGER: {danger}\nType yes to allow it: ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() != "yes":
        raise EnclaveError("Nothing was allowed.")
    return True


def _project() -> tuple[str, list[str]]:
    """Find the nearest workspace around this folder that has live sandboxes, and their ids."""
    import asyncio

    from enclave_tui.protocol.control_client import call_all

    here = current_workspace()
    runs = [reply["run"] for reply in asyncio.run(call_all({"op": "status"}))]
    around = [r for r in runs if is_within(here, r["workspace"]) and r["backend"] != "host"]
    workspace = max((run["workspace"] for run in around), key=len, default=here)
    return workspace, [run["id"] for run in around if run["workspace"] == workspace]


def _tell(runs: list[str], message: dict[str, Any], *, saved: bool) -> list[dict[str, Any]]:
    import asyncio

    from enclave_tui.cli.granting import NO_RUN
    from enclave_tui.protocol.control_client import call_run

    replies = [reply for run in runs if (reply := asyncio.run(call_run(run, message))) is not None]
    if not replies and not saved:
        raise EnclaveError(NO_RUN)
    return replies


def _later_runs(workspace: str) -> str:
    if workspace == current_workspace():
        return "this project's later runs"
    return f"later runs in {short_path(workspace)}"


def _count(what: str, runs: int) -> None:
    if runs:
        print(f"{what} in {counted(runs, 'live run')}.")
