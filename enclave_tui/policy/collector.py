"""Turns paths as they are written into rules on real paths."""

import os
from collections.abc import Iterable

from enclave_tui.base.errors import SettingsError
from enclave_tui.base.paths import is_device, is_within
from enclave_tui.policy.needs import Needs
from enclave_tui.policy.resolver import Resolver
from enclave_tui.policy.rules import IfMissing, Rule, file_or_folder
from enclave_tui.settings import globs
from enclave_tui.settings.braces import expand_braces
from enclave_tui.settings.settings import Settings

_GLOBBED = tuple(
    f"filesystem.{verb}_{what}" for verb in ("allow", "deny") for what in ("read", "write")
)


class Collector:
    def __init__(self, settings: Settings, system: str) -> None:
        self._system = system
        self._settings = settings
        self.shown_links: dict[str, str] = {}
        self.pinned: dict[str, str] = {}
        self.resolver = Resolver()
        # The globs behind each match that allows.
        self.globs_of: dict[Rule, list[Rule]] = {}
        entries = (
            each for key in _GLOBBED for entry in settings[key] for each in expand_braces(entry)
        )
        self._finder = globs.Finder(filter(globs.has_glob, entries), self.resolver.seen)
        # The links that led to each rule's path.
        self._routes: dict[Rule, dict[str, str]] = {}

    def rules(
        self, allow: bool, path: str, source: str, if_missing: IfMissing = "", pattern: str = ""
    ) -> list[Rule]:
        """Returns the rule for an absolute path, then one for each match of its pattern."""
        real, links = self.resolver.resolve(path)
        if not allow and is_device(real):
            # A history file or a hooks folder that was switched off by a link to /dev/null.
            return []
        (self.shown_links if allow else self.pinned).update(links)
        rule = Rule(allow, real, source, pattern, if_missing)
        self._routes[rule] = links
        if not pattern:
            return [rule]
        matches = self._finder.matches(real, pattern, with_closed=not allow)
        if allow:
            # Whoever can plant a link among the matches must not gain its target.
            direct = (match for match in matches if os.path.realpath(match) == match)
            rules = [Rule(True, match, source, matched=True) for match in direct]
            for each in rules:
                self.globs_of.setdefault(each, []).append(rule)
            # A mount can open only what is there.
            return rules if self._system == "linux" else [rule, *rules]
        found = (each for match in matches for each in self.rules(False, match, source))
        return [rule, *(each._replace(matched=rule.covers(each.path)) for each in found)]

    def all(self, allow: bool, paths: Iterable[str], source: str) -> list[Rule]:
        return [rule for path in paths for rule in self.rules(allow, path, source)]

    def protecting(self, needs: Iterable[Needs]) -> list[Rule]:
        return [
            rule
            for each in needs
            for path, if_missing in each.protected.items()
            for rule in self.rules(False, path, each.source, if_missing)
        ]

    def from_setting(self, allow: bool, key: str) -> list[Rule]:
        rules = []
        for entry in self._settings[key]:
            alternatives = expand_braces(entry)
            if alternatives != [entry] and os.path.lexists(self._absolute(entry)):
                alternatives = [entry] if allow else [entry, *alternatives]
            for each in alternatives:
                rules += self._from_entry(allow, key, each)
        return rules

    def _from_entry(self, allow: bool, key: str, entry: str) -> list[Rule]:
        base, pattern = globs.split_glob(entry)
        if_missing: IfMissing = "report" if key.endswith("deny_write") else ""
        if key.endswith("allow_write") and not pattern:
            if_missing = file_or_folder(base)
        rules = []
        # A real name such as app/[id] means itself.
        if pattern and os.path.lexists(self._absolute(entry)):
            rules = self.rules(allow, self._absolute(entry), key, if_missing)
            if allow:
                return rules
        return rules + self.rules(allow, self._absolute(base), key, if_missing, pattern)

    def _absolute(self, entry: str) -> str:
        return os.path.join(self._settings.workspace, os.path.expanduser(entry))

    def planted_link(self, rule: Rule, writable: Iterable[str], *, strict: bool = False) -> str:
        """Returns a link on the way to the rule's path that an earlier run could have redirected.

        One that stays inside its writable folder gains nothing, unless the rule is `strict`
        because it lifts a denial.
        """
        for link in self._routes.get(rule, ()):
            for folder in writable:
                if is_within(link, folder) and (strict or not is_within(rule.path, folder)):
                    return link
        return ""

    def refuse_planted_links(self, rules: list[Rule], writable: list[str], *, strict: bool) -> None:
        for rule in rules:
            if link := self.planted_link(rule, writable, strict=strict):
                raise SettingsError(
                    rule.source,
                    f"{link} is a link that a sandbox could have made, and it leads to "
                    f"{rule.path}. If you mean that place, name it directly.",
                )
