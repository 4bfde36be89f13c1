"""What an agent, a toolchain or enclave itself needs from the sandbox."""

import os

from enclave_tui.base import locations
from enclave_tui.policy.rules import IfMissing


class Needs:
    """The paths and variables that one source needs. Paths are absolute, literal and unresolved."""

    def __init__(self, source: str) -> None:
        # Names the reason in profiles and in the answers of `enclave why`.
        self.source = source
        self.writable: dict[str, IfMissing] = {}
        # Stays readable when the home folder is hidden.
        self.shown: list[str] = []
        # The same, unless it is reached through a link that a sandbox could have made.
        self.offered: list[str] = []
        # Links on the way to what is shown, which are not followed again: place → text.
        self.links: dict[str, str] = {}
        self.protected: dict[str, IfMissing] = {}
        # Protected folders in whose place Linux puts an empty one that vanishes with the run.
        self.private: list[str] = []
        self.secret: list[str] = []
        # A destination that is missing at launch → the file that it starts as a copy of.
        self.copies: dict[str, str] = {}
        # A file that is missing at launch → the text that it starts with.
        self.first_files: dict[str, str] = {}
        # A link to keep in a private folder → the host's file or folder that it stands for.
        self.private_links: dict[str, str] = {}
        # Host variables to hand in; a trailing * matches any ending.
        self.passed: list[str] = []
        self.variables: dict[str, str] = {}
        self.keychain = False


def expand(template: str, **more: str) -> list[str]:
    """Returns the paths that a built-in entry stands for. It may start with ~ or a $VARIABLE.

    An unset variable gives none. An XDG folder gives its current place, then its usual one.
    """
    head, slash, rest = template.partition("/")
    name = head[1:]
    if head == "~":
        starts = [locations.home()]
    elif name in locations.XDG_DEFAULTS:
        starts = [locations.xdg(name), f"{locations.home()}/{locations.XDG_DEFAULTS[name]}"]
    elif head.startswith("$"):
        value = more.get(name) or os.environ.get(name, "")
        starts = [os.path.normpath(value)] if os.path.isabs(value) else []
    else:
        starts = [head]
    return [start + slash + rest for start in dict.fromkeys(starts)]
