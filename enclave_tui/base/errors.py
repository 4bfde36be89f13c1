"""Failures that the user can fix. They reach the user as text, never as a traceback."""

# The exit status of `enclave run` when enclave, and not the command, has failed.
OWN_FAILURE = 125


class EnclaveError(Exception):
    """A failure whose message names the cause and the fix."""


class SettingsError(EnclaveError):
    def __init__(self, source: str, problem: str, line: int | None = None) -> None:
        super().__init__(f"{source}, line {line}: {problem}" if line else f"{source}: {problem}")
        self.source = source
        self.problem = problem
        self.line = line


def reason_of(error: Exception) -> str:
    """Returns what went wrong, without an OSError's number and path, and without a full stop."""
    return (isinstance(error, OSError) and error.strerror) or str(error).removesuffix(".")
