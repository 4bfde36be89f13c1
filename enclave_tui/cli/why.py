"""`enclave why` says why something would be allowed or refused."""

import argparse
import json
import os
import shlex
from collections.abc import Iterator
from typing import Any

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.system import SYSTEM
from enclave_tui.base.text import visible
from enclave_tui.cli.options import (
    current_workspace,
    selection_from,
    trusted_settings,
    warn_of_unenforced,
)
from enclave_tui.cli.profile_options import add_profile_options, is_about_this_run
from enclave_tui.decision.grants import GrantStore
from enclave_tui.explain import why
from enclave_tui.explain.profile_check import default_parameters, next_policy, read_profile
from enclave_tui.explain.why_run import explain_in_run, explain_line
from enclave_tui.policy.policy import profile_parameters
from enclave_tui.protocol.in_force import for_seatbelt, policy_in_force
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sbpl.decide import Decider, Verdict
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.model import ProfileError
from enclave_tui.settings.settings import Settings


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "operation", metavar="OPERATION", help="read, write, connect, run or a Seatbelt operation"
    )
    target = parser.add_argument(
        "target", metavar="TARGET", nargs="+", default=[], help="a path, an address or a command"
    )
    # With nargs="*", argparse would refuse a flag between the operation and its target.
    target.required = False
    parser.add_argument("--json", action="store_true", help="print the verdict and reason as JSON")
    add_profile_options(parser)
    parser.epilog = """Inside a run, it answers for that run.

examples:
  enclave why write ~/notes/todo.md
  enclave why connect https://example.com
  enclave why run 'git add -A && git push'   quote the whole line
  enclave why file-read-data /Users/me/.ssh/id_rsa -f my.sb -D HOME=/Users/me"""


def main(arguments: argparse.Namespace) -> int:
    operation, words = arguments.operation, arguments.target
    if words[1:] and operation != "run":
        raise EnclaveError(f"{operation} takes one target. Quote it if it holds spaces.")
    target = shlex.join(words) if words[1:] else "".join(words)
    why.check_question(operation, target)
    if operation == "connect" and target.isdecimal():
        target = f"localhost:{target}"
    needs_settings = not (arguments.file or is_about_this_run(arguments))
    settings = trusted_settings(selection_from(arguments)) if needs_settings else None
    if operation == "run" and not arguments.file:
        told = _about_command(settings, target)
    else:
        verdict, reason, line = _answer(arguments, settings, target)
        told = {"verdict": verdict, "reason": reason} | ({"line": line} if line else {})
    if settings:
        # Only now, because a question about the network fails with the same words.
        warn_of_unenforced(settings)
    print(json.dumps(told) if arguments.json else "\n".join(map(visible, _lines(told))))
    return 0


def _lines(told: dict[str, Any]) -> Iterator[str]:
    yield f"{told['verdict']}: {told['reason']}"
    parts = told.get("parts", [])
    width = min(max((len(part["text"]) for part in parts), default=0), 40)
    for part in parts if len(parts) > 1 else ():
        yield f"  {part['verdict']:5}  {part['text']:{width}}  {part['reason']}"
    if on_host := told.get("unboxexec"):
        yield f"{on_host['verdict']}: {on_host['reason']}"


def _about_command(settings: Settings | None, line: str) -> dict[str, Any]:
    here = current_workspace()
    if not settings:
        return explain_in_run(policy_in_force(), line, here)
    policy = next_policy(settings, (), SYSTEM)
    return explain_line(policy, GrantStore(here).all(), line, here)


def _answer(arguments: argparse.Namespace, settings: Settings | None, target: str) -> Verdict:
    operation, here = arguments.operation, current_workspace()
    if arguments.file:
        text, parameters = read_profile(arguments.file), default_parameters(here)
        return _ask_profile(arguments, arguments.file, text, parameters, target)

    plain = operation in why.PLAIN_OPERATIONS
    if not settings:
        policy = policy_in_force()
    else:
        policy = next_policy(settings, (), SYSTEM if plain else "darwin")
    if plain and (why.is_proxied(policy, operation, target) or not policy.runs_custom_profile):
        return why.ask_policy(policy, operation, target, here, inside=not settings)
    if plain:
        target = why.resolved(operation, target, here)
    name = policy.settings["sandbox_profile_file"] or "sandbox_profile"
    text = seatbelt.profile(for_seatbelt(policy))
    return _ask_profile(arguments, name, text, profile_parameters(policy), target)


def _ask_profile(
    arguments: argparse.Namespace, name: str, text: str, parameters: dict[str, str], target: str
) -> Verdict:
    parameters = parameters | dict(arguments.defined)
    folder = arguments.file and os.path.dirname(os.path.abspath(arguments.file))
    try:
        decider = Decider(evaluate(text, parameters, folder=folder))
        asked = why.for_profile(parameters, arguments.operation, target, os.getcwd())
        return why.ask_profile(decider, *asked)
    except ProfileError as error:
        raise SettingsError(name, error.message, error.line) from None
