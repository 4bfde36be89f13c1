"""`enclave hook` with options. An agent's plain call goes straight to `agents.hook_client`."""

import argparse

from enclave_tui.agents.hook_client import hook
from enclave_tui.agents.hook_opencode import install_plugin
from enclave_tui.agents.wiring import HOOKED_AGENTS
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path, visible


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", choices=HOOKED_AGENTS, help="whose event is on standard input")
    parser.add_argument(
        "-i", "--install", action="store_true", help="install the plugin for opencode outside a run"
    )
    parser.epilog = """examples:
  enclave hook opencode --install      sandbox the commands of a plain `opencode`

A run connects its agent to this by itself. It has each command reviewed, and
passes each result to the Blocked feed.
exit status: 0 if the command may run; 2, with the reason, if not."""


def main(arguments: argparse.Namespace) -> int:
    if not arguments.install:
        return hook(arguments.agent)
    if arguments.agent != "opencode":
        agent = arguments.agent
        raise EnclaveError(f"{agent} needs nothing installed. Start it with `enclave run {agent}`.")
    print(f"The plugin is installed at {visible(short_path(install_plugin()))}")
    print("OpenCode now runs each bash command in a sandbox. Delete that file to undo this.")
    return 0
