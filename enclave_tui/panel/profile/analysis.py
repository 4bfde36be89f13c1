"""Lints and analyses a profile for the Profile tab. All of it runs off the event loop."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.system import SYSTEM
from enclave_tui.decision.grants import Grant, GrantStore, grant_from
from enclave_tui.explain import profile_check as check
from enclave_tui.policy.policy import Policy, profile_parameters
from enclave_tui.protocol.control_client import call
from enclave_tui.protocol.directory import RunInfo, run_socket
from enclave_tui.protocol.in_force import for_seatbelt, from_description
from enclave_tui.sandbox.backends import backend_for
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.model import Finding, Profile, ProfileError, Rule
from enclave_tui.sbpl.sandbox_exec import compile_on_mac
from enclave_tui.sbpl.summary import Summary
from enclave_tui.settings.settings import Settings

_STRING = r'"(?>(?:[^"\\]|\\.)*)"'
_PARAMETER = r'\(param[ \t]+"([^"\\\n]*)"[ \t]*\)'
# Comments and strings come first, so that nothing inside one is taken for a parameter.
_SPLICE = re.compile(
    rf'(?s);[^\n]*|#\|.*?(?:\|#|\Z)|#\\.|#"[^"]*"|{_STRING}|"[^"]*\Z|(?P<single>{_PARAMETER})'
    rf"|\(string-append(?P<joined>(?>(?:[ \t]+(?:{_STRING}|{_PARAMETER}))+))[ \t]*\)"
)


class LiveRun(NamedTuple):
    policy: Policy
    # The grants that end with the run.
    grants: list[Grant]
    # How it holds commands for review.
    review: str


async def live_run(settings: Settings, run: RunInfo | None) -> LiveRun | None:
    try:
        reply = run and await call(run_socket(run.id, run.pid), {"op": "policy"})
    except EnclaveError:
        return None
    if not (run and reply):
        return None
    policy = from_description(reply["policy"])._replace(settings=settings)
    return LiveRun(policy, [grant_from(grant) for grant in reply["grants"]], run.review)


class Boundary:
    """Caches what one run's settings produce, so that no keystroke computes it again."""

    def __init__(
        self, settings: Settings, command: Sequence[str], live: LiveRun | None = None
    ) -> None:
        self.settings, self.command, self.live = settings, command, live
        self.parameters = check.default_parameters(settings.workspace)
        if live:
            self.parameters = profile_parameters(live.policy)
        self.appended_to = lru_cache(maxsize=4)(self._appended_to)

    @cached_property
    def generated(self) -> Policy:
        if self.live:
            return for_seatbelt(self.live.policy)
        return check.next_policy(self.settings, self.command, "darwin")

    @cached_property
    def appended(self) -> str:
        if self.live:
            return seatbelt.appended(for_seatbelt(self.live.policy))
        settings = check.with_profile(self.settings, "")
        return seatbelt.appended(check.next_policy(settings, self.command, "darwin"))

    def _appended_to(self, text: str) -> str:
        """Return what follows this very profile, which shows the hidden places that it writes."""
        if self.live and text == self.settings.custom_profile.replace("\r\n", "\n"):
            return self.appended
        settings = check.with_profile(self.settings, text)
        try:
            return seatbelt.appended(check.next_policy(settings, self.command, "darwin"))
        except (EnclaveError, OSError):
            return self.appended  # The check of the launch names the mistake.

    @cached_property
    def appended_rules(self) -> Sequence[Rule]:
        return check.appended_rules(self.appended, self.parameters)

    def grants(self) -> list[Grant]:
        return [
            *(self.live.grants if self.live else ()),
            *GrantStore(self.settings.workspace).all(),
        ]

    def starter(self) -> str:
        settings = check.with_profile(self.settings, None)
        return seatbelt.starter(check.next_policy(settings, self.command, SYSTEM))


class Subject(NamedTuple):
    # A custom profile gets the rest of the boundary appended; a file stands alone.
    kind: Literal["generated", "custom", "file"]
    text: str
    path: str
    parameters: Mapping[str, str]
    boundary: Boundary

    @property
    def folder(self) -> str | None:
        return os.path.dirname(self.path) if self.kind == "file" else None

    @property
    def settings(self) -> Settings:
        """The settings of a run that had this profile."""
        base = self.boundary.settings
        return base if self.kind == "generated" else check.with_profile(base, self.text)

    def whole(self, *, quick: bool = False) -> str:
        """Return the whole profile, as Seatbelt is given it, or if `quick`, as any profile ends."""
        if self.kind == "generated":
            return seatbelt.profile(self.boundary.generated)
        if self.kind == "custom":
            appended = self.boundary.appended if quick else self.boundary.appended_to(self.text)
            return self.text.rstrip("\n") + appended
        return self.text

    def evaluated(self) -> Profile:
        return evaluate(self.whole(), self.parameters, folder=self.folder)


class Linted(NamedTuple):
    subject: Subject
    whole: str
    findings: list[Finding]
    # Why the settings give no profile.
    trouble: str = ""


def linted(subject: Subject) -> Linted:
    """Lint the profile. This is quick enough to run after each keystroke."""
    try:
        if subject.kind == "generated":
            findings = check.check_generated(subject.boundary.generated, subject.parameters)
        elif subject.kind == "custom":
            appended = subject.boundary.appended_rules
            findings = check.check_custom(subject.text, appended, subject.parameters)
        else:
            findings = check.check_file(subject.text, subject.parameters, subject.folder)
        return Linted(subject, subject.whole(quick=True), findings)
    except (EnclaveError, OSError) as error:
        return Linted(subject, subject.text, [], str(error))


class ProfileAnalysis:
    """Computes the slower results when typing pauses. `saved` is the text before the edit."""

    def __init__(
        self, lint: Linted, saved: str, on_linux: bool, last: "ProfileAnalysis | None"
    ) -> None:
        self.subject = subject = lint.subject
        # Why there is no summary and no verdict.
        self.trouble, self.whole = lint.trouble, lint.whole
        self.decider: Decider | None = None
        self.summary: Summary | None = None
        self.changes: list[str] = []
        self.findings: list[Finding] = []
        # What a launch would enforce here, or on Linux if that was asked for.
        self.policy: Policy | None = None
        self.mounts = ""
        self._before: tuple[Subject, Summary] | None = last._before if last else None
        errors = [each for each in lint.findings if each.severity == "error"]
        if errors:
            self.trouble = f"line {errors[0].line}: {errors[0].message}"
        if not self.trouble:
            self.whole = subject.whole()
            self._evaluate(self.whole, saved)
        if self.trouble:
            self.mounts = f"# Nothing would start.\n# {self.trouble}\n"
        elif on_linux or subject.kind != "file":
            self._launch("linux" if on_linux else SYSTEM)

    def _evaluate(self, whole: str, saved: str) -> None:
        subject = self.subject
        try:
            profile = evaluate(whole, subject.parameters, folder=subject.folder)
            self.decider = Decider(profile)
            self.findings += compile_on_mac(whole, subject.parameters)
            self.summary = Summary(profile)
        except ProfileError as error:
            self.trouble = f"line {error.line}: {error.message}"
            return
        if subject.kind == "generated":
            return
        before = subject._replace(text=saved)
        try:
            if saved == subject.text:
                self._before = before, self.summary
                return
            if not self._before or self._before[0] != before:
                self._before = before, Summary(before.evaluated())
            self.changes = self.summary.changes_from(self._before[1])
        except ProfileError:
            self.changes = ["the saved profile has an error, so there is nothing to compare with"]

    def _launch(self, system: str) -> None:
        subject = self.subject
        live, started_with = subject.boundary.live, subject.boundary.settings.custom_profile
        is_live = subject.kind == "generated" or subject.text == started_with.replace("\r\n", "\n")
        if live and is_live and live.policy.system == system:
            self.policy, found = live.policy, check.dropped(live.policy)
        else:
            self.policy, found = check.launch(subject.settings, subject.boundary.command, system)
        self.findings += found
        if system != "linux":
            return
        notes = "".join(f"# line {each.line}: {each.message}\n" for each in found)
        if self.policy is None:
            self.mounts = f"# Nothing would start.\n{notes}"
        else:
            mounts = backend_for(self.policy).render(self.policy)
            self.mounts = f"{notes}\n{mounts}" if notes else mounts


def with_values(text: str, parameters: Mapping[str, str]) -> str:
    """Replace each parameter that is set with its value. Every line stays where it is."""

    def inner(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0][1:-1]
        return seatbelt.string(parameters[found[1]])[1:-1].replace("\n", "\\n")

    def spliced(found: re.Match[str]) -> str:
        parts = list(
            re.finditer(f"(?s){_STRING}|{_PARAMETER}", found["single"] or found["joined"] or "")
        )
        names = [part[1] for part in parts if part[1] is not None]
        if not names or not parameters.keys() >= set(names):
            return found[0]
        return f'"{"".join(map(inner, parts))}"'

    return _SPLICE.sub(spliced, text)
