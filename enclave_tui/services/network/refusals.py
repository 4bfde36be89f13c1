"""The proxy's latest refusals, for an agent whose tool has hidden the reason."""

import re

from enclave_tui.base.recent import Recent
from enclave_tui.base.text import visible

_KEPT = 5
# What is left of a refused CONNECT in the words of curl, git, pip, uv, Go and Node.
_SIGNS = re.compile(r"\b403\b|proxy|tunnel|fetch failed", re.IGNORECASE)


class Refusals:
    def __init__(self) -> None:
        self._untold: Recent[str, str] = Recent(_KEPT)

    def add(self, host: str, message: str) -> None:
        self._untold[host] = message

    def behind(self, output: str) -> list[str]:
        """Returns the refusals that a command's output points to, each only once."""
        named = [host for host in self._untold if host in output]
        hosts = named or (list(self._untold) if _SIGNS.search(output) else [])
        return [f"The sandbox's proxy: {visible(self._untold.pop(host))}" for host in hosts]

    def forget(self) -> None:
        self._untold.clear()
