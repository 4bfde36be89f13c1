"""`enclave profile` prints or lints the sandbox profile."""

import argparse
import os
import sys

from enclave_tui.base.system import SYSTEM
from enclave_tui.base.text import visible, visible_lines, warn
from enclave_tui.cli.command_argument import add_command
from enclave_tui.cli.options import current_workspace
from enclave_tui.cli.profile_options import add_profile_options, is_about_this_run, next_settings
from enclave_tui.explain import profile_check as check
from enclave_tui.policy.policy import Policy, profile_parameters
from enclave_tui.protocol.in_force import for_seatbelt, policy_in_force
from enclave_tui.sandbox.backends import backend_for
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sbpl.model import Finding
from enclave_tui.sbpl.sandbox_exec import compile_on_mac


def describe(parser: argparse.ArgumentParser) -> None:
    backends = ("seatbelt", "bubblewrap")
    parser.add_argument("--backend", choices=backends, default="seatbelt", help="default: seatbelt")
    parser.add_argument("--lint", action="store_true", help="list mistakes; exit 1 on an error")
    add_profile_options(parser)
    add_command(parser)
    parser.epilog = """Inside a run, it shows that run's profile.

examples:
  enclave profile claude               the profile that `enclave run claude` gets
  enclave profile --backend bubblewrap
  enclave profile --lint -f my.sb -D HOME=/Users/me
  enclave profile --backend bubblewrap -f my.sb     what Linux makes of it"""


def main(arguments: argparse.Namespace) -> int:
    if arguments.lint:
        name, findings = _lint_file(arguments) if arguments.file else _lint_in_force(arguments)
        for line, column, severity, _, message in sorted(findings):
            print(visible(f"{name}:{line}:{column}: {severity}: {message}"))
        if not findings and sys.stdout.isatty():
            print("No findings.")
        return int(check.has_errors(findings))
    if arguments.backend == "bubblewrap":
        policy = _policy(arguments, "linux")
        for note in policy.notes:
            warn(note)
        _show(backend_for(policy).render(policy), arguments.backend)
    elif arguments.file:
        _show(check.read_profile(arguments.file), arguments.backend)
    else:
        _show(seatbelt.profile(for_seatbelt(_policy(arguments, "darwin"))), arguments.backend)
    return 0


def _policy(arguments: argparse.Namespace, system: str) -> Policy:
    if is_about_this_run(arguments):
        return policy_in_force()
    settings = next_settings(arguments)
    if arguments.file:
        settings = check.with_profile(settings, check.read_profile(arguments.file))
    return check.next_policy(settings, arguments.command, system)


def _lint_file(arguments: argparse.Namespace) -> tuple[str, list[Finding]]:
    text = check.read_profile(arguments.file)
    parameters = check.default_parameters(current_workspace()) | dict(arguments.defined)
    findings = check.check_file(text, parameters, os.path.dirname(os.path.abspath(arguments.file)))
    # Apple's compiler would only repeat these, or stumble on the parameter.
    if not any(each.severity == "error" or each.code == "unset-parameter" for each in findings):
        findings += compile_on_mac(text, parameters)
    if arguments.backend == "bubblewrap" and not check.has_errors(findings):
        settings = check.with_profile(next_settings(arguments), text)
        findings += check.launch(settings, arguments.command, "linux")[1]
    return arguments.file, findings


def _lint_in_force(arguments: argparse.Namespace) -> tuple[str, list[Finding]]:
    in_force = _policy(arguments, "darwin")
    policy, settings = for_seatbelt(in_force), in_force.settings
    parameters = profile_parameters(policy) | dict(arguments.defined)
    is_custom = policy.sandboxed and bool(settings.custom_profile)
    if is_custom:
        appended = check.appended_rules(seatbelt.appended(policy), parameters)
        findings = check.check_custom(settings.custom_profile, appended, parameters)
    else:
        findings = check.check_generated(policy, parameters)
    if is_about_this_run(arguments):
        findings += check.dropped(in_force)
    elif policy.sandboxed and not check.has_errors(findings):
        findings += compile_on_mac(seatbelt.profile(policy), parameters)
        if is_custom:
            system = "linux" if arguments.backend == "bubblewrap" else SYSTEM
            findings += check.launch(settings, arguments.command, system)[1]
    name = settings["sandbox_profile_file"] or "sandbox_profile"
    return name if is_custom else "generated", findings


def _show(text: str, backend: str) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
        return
    shown = visible_lines(text.replace("\r\n", "\n").expandtabs(4)).rstrip("\n") + "\n"
    if not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        shown = _highlighted(shown, backend)
    sys.stdout.write(shown)


def _highlighted(text: str, backend: str) -> str:
    from pygments import highlight
    from pygments.formatters.terminal import TerminalFormatter
    from pygments.lexers.shell import BashLexer
    from pygments.token import Comment, Error, Keyword, Name, Number, String, Token

    from enclave_tui.sbpl import lexer

    # The terminal's own palette, which suits its background, light or dark.
    colours = {
        Token: "",
        lexer.ALLOW: "*green*",
        lexer.DENY: "*red*",
        lexer.OPERATION: "blue",
        lexer.FILTER: "magenta",
        lexer.PARAMETER: "yellow",
        Comment: "faint",
        Error: "_red_",
        Keyword: "*magenta*",
        Name.Builtin: "magenta",
        Number: "yellow",
        String: "cyan",
    }
    formatter = TerminalFormatter(colorscheme={kind: (c, c) for kind, c in colours.items()})
    reader = lexer.SeatbeltLexer if backend == "seatbelt" else BashLexer
    return highlight(text, reader(stripnl=False), formatter)
