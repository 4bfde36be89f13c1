"""Runs git on the host, in a repository that sandboxes write, without running what they wrote."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within, programs_named, safe_search_path
from enclave_tui.base.text import shortened, visible, visible_lines

MAX_SECONDS = 600
# Even the user's own hook or filter may start a script in the work tree.
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
    "merge.autoStash": "false",
    "merge.verifySignatures": "false",
}
_DISARMED = {"clean": "", "smudge": "", "process": "", "required": "false", "driver": "false"}
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
}
_KEPT = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")
# We write in none of these.
_MAY_BE_LINKS = ("hooks", "config", "info", "modules", "lfs", "annex")


class Git:
    def __init__(self, project: str, tree: str = "", own_folder: str = "") -> None:
        """Works in the project's main checkout, or in a worktree with its own git folder."""
        self.common, self.tree = f"{project}/.git", tree or project
        writable = (project, locations.worktrees_folder(), locations.cache_folder())
        path = safe_search_path(lambda place: any(is_within(place, each) for each in writable))
        self._program = next(programs_named("git", path), "")
        if not self._program:
            raise EnclaveError("Worktrees need git. Install it outside the project.")
        # Git is told its folders, so it follows no pointer that a sandbox has left.
        places = {"GIT_DIR": own_folder or self.common, "GIT_WORK_TREE": self.tree}
        own = {k: v for k, v in os.environ.items() if k[:4] != "GIT_" or k.startswith(_KEPT)}
        self._variables = own | _VARIABLES | places | {"PATH": path}
        if os.path.lexists(pointer := f"{self.common}/commondir"):
            raise EnclaveError(f"{visible(pointer)} leads git to other settings. Remove it.")
        self._settings = dict(_SETTINGS)
        keys = [key for key in self.names("config", "-z", "--list", "--name-only") if "." in key]
        for key in keys:
            section, last = key.partition(".")[0], key.rpartition(".")[2]
            if section in ("filter", "merge") and last in _DISARMED:
                self._settings[key] = _DISARMED[last]
        self._filters = {key[7:].rpartition(".")[0] for key in keys if key.startswith("filter.")}

    def attempt(
        self, *words: str, given: Iterable[str] = (), variables: Mapping[str, str] = {}
    ) -> subprocess.CompletedProcess[bytes]:
        """Runs one command, with the names in `given` as its input."""
        environment = self._variables | {"GIT_CONFIG_COUNT": str(len(self._settings)), **variables}
        for number, (key, value) in enumerate(self._settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        try:
            return subprocess.run(
                # Git before 2.31 doesn't read settings from variables, and refuses this option.
                [self._program, "--config-env=core.hooksPath=GIT_CONFIG_VALUE_0", *words],
                input=os.fsencode("".join(f"{name}\0" for name in given)),
                capture_output=True,
                check=False,
                cwd=self.tree,
                env=environment,
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise EnclaveError(f"`git {words[0]}` took over {MAX_SECONDS} seconds.") from None

    def output(
        self, *words: str, given: Iterable[str] = (), variables: Mapping[str, str] = {}
    ) -> bytes:
        done = self.attempt(*words, given=given, variables=variables)
        if done.returncode:
            said = shortened(os.fsdecode(done.stderr).strip().expandtabs(2), 1000)
            raise EnclaveError(f"`git {words[0]}` failed: {visible_lines(said)}")
        return done.stdout

    def line(self, *words: str, variables: Mapping[str, str] = {}) -> str:
        return os.fsdecode(self.output(*words, variables=variables)).strip()

    def names(self, *words: str, given: Iterable[str] = ()) -> list[str]:
        return os.fsdecode(self.output(*words, given=given)).split("\0")[:-1]

    def commit_at(self, name: str) -> str:
        """Returns the commit that a ref names, or "" if there is none."""
        return (
            self.attempt("rev-parse", "-q", "--verify", f"{name}^{{commit}}")
            .stdout.decode()
            .strip()
        )

    def branch(self) -> str:
        """Returns the branch that is checked out, or "" if there is none."""
        head = os.fsdecode(self.attempt("symbolic-ref", "-q", "HEAD").stdout).strip()
        return head.removeprefix("refs/heads/")

    def filtered(self, paths: Iterable[str]) -> list[str]:
        """Returns the paths that need a filter, such as Git LFS's, which we don't run."""
        if not self._filters:
            return []
        found = self.names("check-attr", "-z", "--stdin", "filter", given=paths)
        return [p for p, name in zip(found[::3], found[2::3], strict=True) if name in self._filters]

    def refuse_links(self) -> None:
        """Call this before git writes, since it would write through a link in its folder."""
        if link := next(_links_in(self.common, _MAY_BE_LINKS), ""):
            raise EnclaveError(
                f"{visible(link)} is a link, which git would write through. Remove it."
            )


def _links_in(top: str, skipped: Iterable[str]) -> Iterator[str]:
    pending, left_out = [top], {f"{top}/{name}" for name in skipped}
    while pending:
        with os.scandir(folder := pending.pop()) as entries:
            for entry in entries:
                if entry.path in left_out:
                    continue
                if entry.is_symlink():
                    yield entry.path
                elif entry.is_dir() and folder != f"{top}/objects":
                    pending.append(entry.path)
