"""Works out exactly what a host command would run, and decides whether it may."""

import os
from collections.abc import Iterable
from hashlib import sha256

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_program, programs_named, real_path
from enclave_tui.base.text import quoted, visible
from enclave_tui.decision.decision import Decision, decide
from enclave_tui.decision.grants import Grant, of_kind
from enclave_tui.decision.kinds import HostCommand
from enclave_tui.guard.workspace_code import workspace_code
from enclave_tui.policy.policy import Policy

_MAX_HASHED_BYTES = 16 << 20


def decide_command(policy: Policy, grants: Iterable[Grant], command: HostCommand) -> Decision:
    denied = None
    if policy.settings["guard.denied_commands"]:
        from enclave_tui.guard.rules import denial

        # It is checked by its real name too, so that a link can't dodge a rule.
        spellings = (command.argv, [command.program, *command.argv[1:]])
        denied = next(filter(None, (denial(policy.settings, argv) for argv in spellings)), None)
    granted = of_kind(grants, HostCommand)
    grant = next((g for g, each in granted if each.covers(command, prefix=g.prefix)), None)
    return decide(denied, grant, None, _by_patterns(policy, command))


def _by_patterns(policy: Policy, command: HostCommand) -> Decision:
    if not policy.sandboxed:
        return Decision("allow", "this run is on the host already")
    pattern = None
    if patterns := policy.settings["unboxexec_allowed_commands"]:
        # This is late because RE2 would add 2 MB to every run that a panel watches.
        from enclave_tui.settings.patterns import first_match

        pattern = first_match(patterns, command.argv)
    if pattern is None:
        fix = "add a pattern that matches it from the start to unboxexec_allowed_commands"
        return Decision("ask", "matches no rule", fix)
    unlisted = sorted(command.env.keys() - set(policy.settings["unboxexec_allowed_env"]))
    if unlisted:
        names = visible(", ".join(unlisted)[:80])
        return Decision("ask", f"sets {names}", f"add {names} to unboxexec_allowed_env")
    if command.digest:
        fix = "name a program outside what the sandbox can write, or answer it with always"
        return Decision("ask", "the sandbox can change this program", fix)
    return Decision("allow", f"matches {visible(pattern)} in unboxexec_allowed_commands")


def resolve_command(
    policy: Policy, argv: list[str], folder: str, env: dict[str, str], timeout: float
) -> HostCommand:
    folder = real_path(os.path.join(policy.workspace, folder))
    if not os.path.isdir(folder):
        raise EnclaveError(
            f"{quoted(folder[:300])} is not a folder on the host. "
            "The sandbox shares $TMPDIR with the host, but not /tmp."
        )
    found = find_program(argv[0], folder)
    program = real_path(found)
    # With a relative path or .., the words that a pattern sees don't say what would run.
    roundabout = "/" in argv[0] and (argv[0][0] != "/" or ".." in argv[0].split("/"))
    digest = _digest(program) if roundabout or policy.can_influence(found) else ""
    return HostCommand(
        argv, program, folder, env, timeout, digest, workspace_code(policy, argv, folder)
    )


def find_program(name: str, folder: str) -> str:
    """Look a program up on the host's PATH. One that the request sets plays no part."""
    if "/" not in name:
        found = next(programs_named(name), None)
        if not found:
            raise EnclaveError(f"{quoted(name[:300])} is not on the host's PATH.")
        return found
    path = os.path.join(folder, name)
    if not is_program(path):
        raise EnclaveError(f"{quoted(name[:300])} is not an executable file on the host.")
    return path


def _digest(program: str) -> str:
    try:
        with open(os.open(program, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size > _MAX_HASHED_BYTES:
                return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"
            return sha256(file.read(_MAX_HASHED_BYTES) or b"").hexdigest()
    except OSError as error:
        raise EnclaveError(f"Can't read {quoted(program)}: {error.strerror}.") from None
