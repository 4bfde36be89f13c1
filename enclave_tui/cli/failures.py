"""Turns a subcommand's failures into messages and exit statuses."""

import os
import sys
from collections.abc import Callable

from enclave_tui.base.errors import OWN_FAILURE, EnclaveError
from enclave_tui.base.text import visible_lines


def guarded(main: Callable[[], int], failure: int) -> int:
    try:
        status = main()
        if sys.stdout:
            sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Keeps Python from failing again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    except EnclaveError as error:
        from enclave_tui.settings.trust import Untrusted

        problem = str(error)
        failure = OWN_FAILURE if isinstance(error, Untrusted) else failure
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    print(f"enclave: {visible_lines(problem)}", file=sys.stderr)
    return failure
