"""Notices denied paths that weren't there at launch and are now, so that they can be locked."""

import os

from enclave_tui.base.text import short_path
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import GRANT, Rule
from enclave_tui.quarantine.scope import is_quarantined


class Arrivals:
    def __init__(self, policy: Policy) -> None:
        self.awaited: dict[str, Rule] = {}
        # The quarantine deals with these. They stay unlocked, so that a checkout applies whole.
        self._left_open: set[str] = set()
        self.expect(policy)

    def expect(self, policy: Policy) -> None:
        self._policy = policy
        rules = [rule for rule in policy.writes if not rule.allow and not rule.pattern]
        for rule in [rule for rule in rules if policy.writes.deciding(rule.path).source == GRANT]:
            rules.remove(rule)
            self.awaited.pop(rule.path, None)
        reported: set[str] = set()
        for rule in rules:
            missing = rule.if_missing == "report" and not os.path.lexists(rule.path)
            if (missing or rule.if_missing == "remove") and policy.could_create(rule.path):
                self.awaited[rule.path] = rule
                (self._left_open if is_quarantined(rule) else reported).add(rule.path)
        self._left_open -= reported

    def check(self) -> list[str]:
        """Returns a notice for each new arrival."""
        notices = []
        for path, rule in list(self.awaited.items()):
            if path not in self._left_open and os.path.lexists(path):
                del self.awaited[path]
                if not is_quarantined(rule):
                    name = short_path(path.removeprefix(self._policy.workspace + "/"))
                    notices.append(
                        f"{name} appeared during the run ({rule.source}). "
                        "Check it before you use it."
                    )
        return notices
