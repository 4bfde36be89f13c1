"""The operating system that we run on, chosen once.

Test `sys.platform` only where mypy must see it, around a call that one system lacks.
"""

import sys

from enclave_tui.base.fast_imports import Literal

System = Literal["linux", "darwin"]
# `enclave_tui.cli.main` and the launch refuse any other system.
SYSTEM: System = "darwin" if sys.platform == "darwin" else "linux"
