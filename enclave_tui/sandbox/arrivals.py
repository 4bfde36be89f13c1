"""Notices protected paths that weren't there at launch and are now."""

import os

from enclave_tui.base.text import short_path
from enclave_tui.policy.git import GitPaths
from enclave_tui.policy.git_config import global_config
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import GIT
from enclave_tui.policy.rules import GRANT, Access, Rule


class Arrivals:
    def __init__(self, policy: Policy) -> None:
        self.awaited: dict[str, Rule] = {}
        self.expect(policy)

    def expect(self, policy: Policy) -> None:
        self._policy = policy
        rules = [rule for rule in policy.writes if not rule.allow and not rule.pattern]
        for rule in [rule for rule in rules if policy.writes.deciding(rule.path).source == GRANT]:
            rules.remove(rule)
            self.awaited.pop(rule.path, None)
        rules += [Rule(False, path, GIT, if_missing="report") for path in policy.watched]
        for rule in rules:
            missing = rule.if_missing == "report" and not os.path.lexists(rule.path)
            if (missing or rule.if_missing == "remove") and policy.could_create(rule.path):
                self.awaited[rule.path] = rule

    def check(self) -> list[str]:
        """A notice for each new arrival."""
        notices = []
        for path, rule in list(self.awaited.items()):
            if not os.path.lexists(path):
                continue
            if rule.if_missing == "remove":
                notices += self._move_aside(path)
            else:
                del self.awaited[path]
                notices.append(self._notice(path, rule.source))
        return notices

    def check_new_repositories(self) -> list[str]:
        """For the end of a run: the hooks and config of repositories made during it."""
        policy = self._policy
        return [
            self._notice(path, GIT)
            for path in GitPaths(policy.workspace, global_config()).protected
            if os.path.lexists(path)
            and path not in policy.watched
            and policy.access(os.path.realpath(path)) is Access.WRITE
        ]

    def _name(self, path: str) -> str:
        return short_path(path.removeprefix(self._policy.workspace + "/"))

    def _notice(self, path: str, source: str) -> str:
        return f"{self._name(path)} appeared during the run ({source}). Check it before you use it."

    def _move_aside(self, path: str) -> list[str]:
        folder = os.path.dirname(path)
        if os.path.realpath(folder) != folder:
            # Through a link, the file may be someone else's and legitimate.
            return []
        aside = f"{path}.enclave-{os.urandom(3).hex()}"
        try:
            os.rename(path, aside)
        except FileNotFoundError:
            return []
        except OSError as error:
            return [f"{self._name(path)} would redirect the host's config: delete it ({error})."]
        return [
            f"{self._name(path)} would redirect the host's config. It is now {self._name(aside)}."
        ]
