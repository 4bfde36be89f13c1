"""What `enclave run` becomes when it restarts in place. It is no subcommand."""

from enclave_tui.base import pinning
from enclave_tui.base.errors import OWN_FAILURE
from enclave_tui.cli.failures import guarded
from enclave_tui.cli.run import carry_on
from enclave_tui.run.restart import take_over


def main() -> int:
    pinning.hold()
    return guarded(lambda: carry_on(take_over()), OWN_FAILURE)
