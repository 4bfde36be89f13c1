"""The Policy: everything that a back end enforces, with nothing left to decide."""

import os
from collections.abc import Mapping

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.paths import is_within, lineage, resolve
from enclave_tui.policy.rules import Access, Rule, Rules
from enclave_tui.settings.settings import Settings

# Below the ports that the kernel hands out.
USUAL_PROXY_PORT = 31128


class Policy(NamedTuple):
    settings: Settings
    # "linux" or "darwin"
    system: str
    workspace: str
    home: str
    run_folder: str
    sandboxed: bool
    agents: tuple[str, ...]
    environment: Mapping[str, str]
    reads: Rules
    # The write rules apply only where reading is allowed.
    writes: Rules
    # Whether the sandbox's private /tmp can be written; a custom profile may say no.
    tmp_writable: bool = True
    # "allowlist", "open" or "none"
    network: str = "open"
    # The running agents' own entries for the allow-list.
    domains: tuple[str, ...] = ()
    # Where the proxy listens, on the loopback that the command sees.
    proxy_port: int = 0
    # Real paths of the host sockets that may be reached, or of folders that hold them.
    sockets: tuple[str, ...] = ()
    keychain: bool = False
    # Links that lead to something shown, so must exist even in a hidden folder: place → text.
    shown_links: Mapping[str, str] = {}
    # What must not be renamed or replaced, such as a link that leads to something denied.
    pinned: tuple[str, ...] = ()
    # Paths that may be created, but that the user should hear of.
    watched: tuple[str, ...] = ()
    # A file to create at launch → the file that it starts as a copy of.
    copies: Mapping[str, str] = {}
    # A file to create at launch → the text that it starts with.
    first_files: Mapping[str, str] = {}
    # A file of ours that is out of date → what the launch replaces it with.
    fresh_files: Mapping[str, bytes] = {}
    # A link to keep in a private folder → what it stands for. It goes if that doesn't exist.
    private_links: Mapping[str, str] = {}
    # A read-only place of git's → the run's private link or folder that Linux mounts over it.
    stand_ins: Mapping[str, str] = {}
    # What the user should be told at launch.
    notes: tuple[str, ...] = ()

    @property
    def has_mounts(self) -> bool:
        """Whether mounts make the sandbox, so that it can show one file in another's place."""
        return self.sandboxed and self.system == "linux"

    @property
    def shares_loopback(self) -> bool:
        """Whether a closed network still admits the host's loopback, as only Seatbelt's can."""
        is_asked = self.network != "open" and self.settings["network.loopback"] == "all"
        return is_asked and self.system == "darwin"

    @property
    def runs_custom_profile(self) -> bool:
        """Whether Seatbelt gets a custom profile as it is, so that the rules here lack its own."""
        return self.sandboxed and self.system == "darwin" and bool(self.settings.custom_profile)

    @property
    def reviews(self) -> bool:
        """Whether the commands that the command starts need a ruling."""
        return self.settings["guard.mode"] != "off" or bool(self.settings["guard.denied_commands"])

    @property
    def takes_checkpoints(self) -> bool:
        """Whether they are on, and the command can change anything in the workspace."""
        settings = self.settings
        if not settings["checkpoints.enabled"]:
            return False
        if settings["sandbox.workspace"] == "read-write" or not self.sandboxed:
            return True
        return any(r.allow and is_within(r.path, self.workspace) for r in self.writes.effective())

    def explain(self, real_path: str) -> tuple[Access, Rule]:
        """Returns what the command can do with a path, and the rule that settles it."""
        read, write = self.reads.deciding(real_path), self.writes.deciding(real_path)
        if read.allow:
            return Access.WRITE if write.allow else Access.READ, write
        return Access.PRIVATE if read.private else Access.HIDDEN, read

    def access(self, real_path: str) -> Access:
        return self.explain(real_path)[0]

    def could_create(self, real_path: str) -> bool:
        """Returns whether the folder above the path is writable."""
        return self.access(real_path.rpartition("/")[0] or "/") is Access.WRITE

    def is_created(self, rule: Rule) -> bool:
        """Whether the launch creates a write rule's path when it is missing."""
        if rule.if_missing not in ("folder", "file"):
            return False
        if not rule.allow:
            return self.could_create(rule.path)
        # In a writable folder the command can make it, and no placeholder is left if it doesn't.
        left_to_command = rule.source == "filesystem.allow_write" and self.could_create(rule.path)
        return self.access(rule.path) is Access.WRITE and not left_to_command

    def can_influence(self, path: str) -> bool:
        """Whether the sandbox could change what an absolute path leads to, or its contents."""
        real, links = resolve(path)
        # A writable folder has other names too: in another case on a Mac, or by a bind mount.
        roots = {file_identity(rule.path): rule.path for rule in self.writes if rule.allow}
        places = [real, *links]
        places += [
            root + place[len(folder) :]
            for place in list(places)
            for folder in list(lineage(place))[1:-1]
            if (identity := file_identity(folder)) and (root := roots.get(identity))
        ]
        return self.sandboxed and any(self.access(place) is Access.WRITE for place in places)

    def may_run_on_host(self, program: str) -> bool:
        """Returns whether we may run a tool of ours from here. PATH can lead into the workspace."""
        # A custom profile may make all of / writable, and then no copy is safer than another.
        planted = self.can_influence(program) and self.access("/") is not Access.WRITE
        return not planted and not is_within(os.path.realpath(program), self.workspace)


def file_identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def profile_parameters(policy: Policy) -> dict[str, str]:
    """Returns the values that `(param …)` gives in a Seatbelt profile."""
    places = {"WORKDIR": policy.workspace, "HOME": policy.home, "RUNDIR": policy.run_folder}
    return places | {"PROXY_PORT": str(policy.proxy_port)}
