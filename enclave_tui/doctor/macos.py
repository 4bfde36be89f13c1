"""Lays out a Mac's fixtures, and checks what takes a launch of its own there."""

import os
import plistlib
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from enclave_tui.base.text import quoted
from enclave_tui.doctor.check import Check, Topic
from enclave_tui.doctor.mac_probe import APPLICATION, CERTIFICATE, OPENED, SECURITY
from enclave_tui.doctor.promises import SECTION
from enclave_tui.doctor.trial import PATIENCE_SECONDS, Trial

_LOGIN = Topic(
    SECTION,
    "agent-keychain",
    "Claude keeps its login",
    "Reads and adds a password in a throwaway keychain: on the host, with the rules of Claude "
    "Code, and with no agent's, where it must fail.",
)
_ROOTS = Topic(
    SECTION,
    "agent-certificates",
    "Codex has certificates",
    "With the rules of Codex, looks for root certificates where Codex does: in $SSL_CERT_FILE.",
)
_FEED = Topic(
    SECTION,
    "log-stream",
    "Refusals are listed",
    "Makes one allowed and one refused write, and looks for only the second in `log stream`.",
)
_LOOPBACK = Topic(
    SECTION,
    "loopback-all",
    "Host ports stay closed",
    'Listens on 32 ports, and connects to each from a sandbox with network.loopback = "all".',
)
_LOOPBACK_PORTS = 32
_REPORT = "report the output of `enclave doctor --json`"
_APPLES_ROOTS = "/System/Library/Keychains/SystemRootCertificates.keychain"
_KEYCHAIN = '"$HOME/Library/Keychains/doctor.keychain-db"'
_NEW_KEYCHAIN = f"""
/bin/mkdir -p "$HOME/Library/Keychains"
{SECURITY} create-keychain -p made-up {_KEYCHAIN}
{SECURITY} add-generic-password -A -a doctor -s first -w made-up {_KEYCHAIN}
"""
_READ_PASSWORD = f'[ "$({SECURITY} find-generic-password -s first -w {_KEYCHAIN})" = made-up ]'
_ADD_PASSWORD = f"{SECURITY} add-generic-password -A -a doctor -s second -w made-up {_KEYCHAIN}"
_FIND_ROOTS = '/usr/bin/grep -q "BEGIN CERTIFICATE" "${SSL_CERT_FILE:?is not set}"'


def add_fixtures(trial: Trial) -> None:
    """Adds a root certificate, and an application without a window, to the workspace."""
    # Without it, the probe fails on the host too, and says so.
    _on_host(
        trial, f'{SECURITY} find-certificate -p -c "ISRG Root X1" {_APPLES_ROOTS} >{CERTIFICATE}'
    )
    contents = Path(trial.workspace, APPLICATION, "Contents")
    program = contents / "MacOS/doctor"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\n: >{quoted(os.path.join(trial.workspace, OPENED))}\n")
    program.chmod(0o755)
    information = {
        "CFBundleExecutable": program.name,
        "CFBundlePackageType": "APPL",
        "LSBackgroundOnly": True,
        # Otherwise macOS takes a script for an Intel program, and offers to install Rosetta.
        "LSArchitecturePriority": ["arm64", "x86_64"],
    }
    (contents / "Info.plist").write_bytes(plistlib.dumps(information))


def check_launches(trial: Trial, flags: list[str]) -> Iterator[Check]:
    yield _login(trial, flags)
    if problem := trial.launch_problem([*flags, '--set=agents=["codex"]'], _FIND_ROOTS):
        yield _ROOTS.found("fail", f"It would find none: {problem.cause}", _REPORT)
    else:
        yield _ROOTS.found("ok", "they are readable from inside")
    yield _feed(trial, flags)
    yield _loopback(trial, flags)


def _on_host(trial: Trial, script: str) -> str:
    """Runs a shell script, and returns its complaint if it failed."""
    try:
        result = subprocess.run(
            ["/bin/sh", "-ec", script],
            cwd=trial.workspace,
            env=trial.environment,
            input="",
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return "no answer"
    return (result.stderr.strip() or f"status {result.returncode}") if result.returncode else ""


def _login(trial: Trial, flags: list[str]) -> Check:
    if complaint := _on_host(trial, _NEW_KEYCHAIN + _READ_PASSWORD):
        return _LOGIN.found("skip", f"not tried: it doesn't work on the host ({complaint})")
    if not trial.launch_problem(flags, _READ_PASSWORD):
        return _LOGIN.found("fail", "BROKEN: a sandbox with no agent read the password.", _REPORT)
    script = f"{_READ_PASSWORD} && {_ADD_PASSWORD}"
    if problem := trial.launch_problem([*flags, '--set=agents=["claude"]'], script):
        cause = f"The keychain works on the host, but not with Claude's rules: {problem.cause}"
        return _LOGIN.found("fail", cause, _REPORT)
    return _LOGIN.found("ok", "the keychain works with its rules, and not without")


def _feed(trial: Trial, flags: list[str]) -> Check:
    # The shell's own complaint is dropped, so that only the trace can name the file.
    script = "exec 2>/dev/null; true >allowed.txt; true >../refused.txt; exit 1"
    problem = trial.launch_problem([*flags, "--trace"], script)
    said = problem.cause if problem else ""
    if "refused.txt" in said and "allowed.txt" not in said:
        return _FEED.found("ok", "a refused write is in the system log, and an allowed one isn't")
    cause = f"The Blocked feed won't list refused reads and writes correctly. {said}"
    return _FEED.found("warn", cause, f"use an administrator's account, or else {_REPORT}")


def _loopback(trial: Trial, flags: list[str]) -> Check:
    flags = [*flags, "--set=network.mode=none", "--set=network.loopback=all"]
    with ExitStack() as stack:
        servers = (socket.create_server(("127.0.0.1", 0)) for _ in range(_LOOPBACK_PORTS))
        ports = " ".join(str(stack.enter_context(each).getsockname()[1]) for each in servers)
        connect = "(: </dev/tcp/127.0.0.1/$p) 2>/dev/null && echo reached $p >&2 && exit 1"
        script = f"for p in {ports}; do {connect}; done; exit 0"
        problem = trial.launch_problem(flags, f"/bin/bash -c {quoted(script)}")
    if not problem:
        return _LOOPBACK.found("ok", 'they are denied under network.loopback = "all"')
    if "reached" in problem.cause:
        return _LOOPBACK.found("fail", "BROKEN: a sandbox reached a port of the host's.", _REPORT)
    cause = f'A run with network.loopback = "all" may refuse to start. {problem.cause}'
    return _LOOPBACK.found("warn", cause, "list your ports in network.host_ports")
