"""Finds the secrets, and files that the host runs, which a grant for their folder must not open."""

import os
from functools import cached_property
from itertools import islice

from enclave_tui.base import data
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.paths import ends_with, is_within, lineage, resolve, same_path
from enclave_tui.policy.git import GitPaths
from enclave_tui.policy.git_config import GitConfig, global_config
from enclave_tui.policy.links import links_out_of
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import GIT, HOST_WOULD_RUN, protections
from enclave_tui.policy.rules import SECRETS, IfMissing

START_UP = "files that the host runs by itself"
# A rule hides a secret if its source ends in one of these.
SECRET = (SECRETS, "'s login and history")


class _Known(NamedTuple):
    source: str
    path: str
    real: str
    # The links on the way from `path` to `real`.
    links: tuple[str, ...] = ()


class Hazards:
    """The hazards under one Policy. It reads the disk once for any number of grants."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._protected: list[str] = data.load("builtin/paths")["protected"]
        self._repositories: dict[str, dict[str, IfMissing] | None] = {}

    def source_at(self, path: str) -> str:
        """Says why a real path is a hazard or lies in one, or returns ""."""
        names = (".git", *self._protected)
        if any(ends_with(place, name) for place in lineage(path) for name in names):
            return HOST_WOULD_RUN
        if any(is_within(path, resolve(each)[0]) for each in self._repository_around(path)):
            return GIT
        return next((each.source for each in self._known if is_within(path, each.real)), "")

    def inside(self, root: str) -> list[Needs]:
        """Returns what stays read-only in a granted folder."""
        below = f"{root}/"
        found: dict[str, Needs] = {}

        def protect(source: str, path: str, if_missing: IfMissing = "report") -> None:
            found.setdefault(source, Needs(source)).protected[path] = if_missing

        for source, path, real, links in self._known:
            leads_in = any(is_within(place, root) for place in (real, *links))
            if leads_in and not same_path(real, root):
                protect(source, path)
        for path, if_missing in self._repository_around(root).items():
            if is_within(real := resolve(path)[0], root) and not same_path(real, root):
                protect(GIT, path, if_missing)
        # The root may be a project's .vscode, which holds its settings.json.
        for name in self._protected:
            folder, _, file = name.rpartition("/")
            if folder and ends_with(root, folder):
                protect(HOST_WOULD_RUN, below + file)
            elif "/" in folder and ends_with(root, name.partition("/")[0]):
                protect(HOST_WOULD_RUN, below + name.partition("/")[2])
        return [*found.values(), *protections(root, GitPaths(root, self._git_config))]

    @cached_property
    def _git_config(self) -> GitConfig:
        return global_config()

    def _repository_around(self, path: str) -> dict[str, IfMissing]:
        """Returns the hooks and config of the nearest repository above the path."""
        for folder in islice(lineage(path), 1, None):
            if folder not in self._repositories:
                self._repositories[folder] = self._repository_at(folder)
            if (protected := self._repositories[folder]) is not None:
                return protected
        return {}

    def _repository_at(self, folder: str) -> dict[str, IfMissing] | None:
        if os.path.lexists(f"{folder}/.git"):
            # From there, the work tree isn't searched for other repositories.
            return GitPaths(f"{folder}/.git", self._git_config, use_enclosing=True).protected
        if os.path.lexists(f"{folder}/HEAD") and os.path.isdir(f"{folder}/objects"):
            return GitPaths(folder, self._git_config).protected
        return None

    @cached_property
    def _known(self) -> list[_Known]:
        """Lists the hazards, secrets first. A missing secret counts, as a sandbox could make it."""
        hidden = [r for r in self._policy.reads if not r.allow and r.source.endswith(SECRET)]
        known = [_Known(r.source, r.path, r.path) for r in hidden if not os.path.lexists(r.path)]
        known += [_Known(r.source, *link) for r in hidden for link in links_out_of(r.path)]
        listed = [path for each in data.load("builtin/paths")["start_up"] for path in expand(each)]
        listed += filter(os.path.isabs, os.environ.get("PATH", "").split(":"))
        for path in dict.fromkeys(listed):
            real, links = resolve(path)
            known.append(_Known(START_UP, path, real, tuple(links)))
            if is_within(path, self._policy.home):
                known += [_Known(START_UP, *link) for link in links_out_of(real)]
        return known
