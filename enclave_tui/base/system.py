"""The operating system that we run on, chosen once.

Test `sys.platform` only where mypy must see it, around a call that one system lacks.
"""

import sys

from enclave_tui.base.fast_imports import Literal

System = Literal["linux", "darwin"]
# Any other system keeps its own name, so that it passes for neither and gets no sandbox.
SYSTEM: System = sys.platform  # type: ignore[assignment]
