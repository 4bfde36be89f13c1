"""Runs commands whose every execve is held for review."""

from contextlib import contextmanager

from support import (
    background,
    enclave,
    flags,
    follower,
    logged,
)

PYTHON = "/usr/bin/python3"


def unattended(*command, preset="protected", allowed=(), denied=(), **options):
    """With nobody to ask, whatever would raise a card is refused."""
    rules = {"guard.allowed_commands": list(allowed), "guard.denied_commands": list(denied)}
    return enclave("run", "-p", preset, *flags(rules), "--", *command, **options)


def script(text, **options):
    return unattended("bash", "-c", text, **options)


def refused(result):
    lines = (result.stdout + result.stderr).splitlines()
    return [line.split(": ")[1] for line in lines if line.startswith("enclave: ")]


def summaries(event):
    return [entry["summary"] for entry in logged(event=event)]


def waiting():
    return enclave("requests", "--json").stdout.splitlines()


@contextmanager
def attended(text, preset="protected", settings=None):
    argv = ("run", "-p", preset, *flags(settings), "--", "bash", "-c", text)
    with follower() as next_request, background(*argv) as process:
        yield next_request, process


def approve(request, *more):
    assert enclave("approve", request["id"], *more).returncode == 0
