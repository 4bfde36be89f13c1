"""The network and the review in force, in words. No profile shows either."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.decision.grants import Grant, of_kind
from enclave_tui.decision.kinds import CommandLine, Connection, HostCommand
from enclave_tui.decision.subject import Subject
from enclave_tui.judge.setup import judge_from
from enclave_tui.panel.shared.wording import counted
from enclave_tui.policy.policy import Policy
from enclave_tui.settings.settings import Settings

_REVIEWERS = {"on": "you approve", "auto": "a model judges"}


class Fact(NamedTuple):
    # Safe to show.
    text: str
    tone: Literal["plain", "refusal", "warning"] = "plain"
    # What it stands for, where there is room for all of it.
    members: Sequence[str] = ()


def network_facts(policy: Policy, grants: Sequence[Grant]) -> Iterator[Fact]:
    settings = policy.settings
    if not policy.sandboxed:
        yield Fact("every address: this runs on the host", "warning")
        return
    if policy.network == "open":
        yield Fact("every address, this machine's too", "warning")
        return
    if policy.network == "allowlist":
        yield from _allow_list(policy, grants)
    elif settings["network.mode"] == "none":
        yield Fact("no network")
    else:
        yield Fact("no network: the custom profile allows too little", "warning")
    yield from _each("the host's port {}", settings["network.host_ports"])
    if policy.system == "darwin" and settings["network.loopback"] == "all":
        yield Fact("every local port that is free at launch", "warning")
    yield from _each("port {} is published", settings["network.publish_ports"])


def _allow_list(policy: Policy, grants: Sequence[Grant]) -> Iterator[Fact]:
    settings = policy.settings
    if "*" in settings["network.allowed_domains"]:
        yield Fact("every domain, as * is listed", "warning")
    else:
        yield Fact("allow-list; others ask")
    yield from _each("{}", (x for x in settings["network.allowed_domains"] if x != "*"))
    hosts = (host for table in settings["credentials"].values() for host in table["hosts"])
    yield from _each("{}, with a credential", hosts)
    yield from _each("{} (grant)", (each.entry for _, each in of_kind(grants, Connection)))
    for entry in settings["network.denied_domains"]:
        yield Fact(f"never {visible(entry)}", "refusal")
    defaults = (
        data.load("builtin/domains")["allowed"] if settings["network.default_domains"] else ()
    )
    for kind, domains in (("agent", policy.domains), ("default", defaults)):
        if domains:
            yield Fact(counted(len(domains), f"{kind} domain"), members=domains)


def review_facts(policy: Policy, grants: Sequence[Grant], means: str = "") -> Iterator[Fact]:
    """Describe the review in force. `means` is a live run's `RunInfo.review`."""
    settings = policy.settings
    mode, denied = settings["guard.mode"], settings["guard.denied_commands"]
    if means == "unavailable":
        yield Fact("none: this run can't be reviewed", "warning")
    else:
        yield Fact(_REVIEWERS.get(mode, "deny rules only" if denied else "no review"))
        if policy.reviews and policy.system == "darwin" and not means:
            yield Fact("on a Mac, only for agents with hooks", "warning")
        if mode == "auto":
            yield judge_fact(settings)
        yield from (Fact(f"never {visible(entry[:300])}", "refusal") for entry in denied)
        if mode != "off":
            yield from _each("allow {}", settings["guard.allowed_commands"])
            yield from _granted(grants, CommandLine, "command grant")
    if policy.sandboxed:
        patterns = settings["unboxexec_allowed_commands"]
        yield Fact("unlisted host commands ask" if patterns else "host commands ask")
        yield from _each("host: {}", patterns)
        yield from _granted(grants, HostCommand, "host command grant")


def judge_fact(settings: Settings) -> Fact:
    try:
        return Fact(f"judge: {judge_from(settings).name}")
    except EnclaveError:
        return Fact("no judge is set up, so you are asked", "warning")


def judge_problem(settings: Settings) -> str:
    try:
        judge_from(settings)
    except EnclaveError as error:
        return visible(str(error))
    return ""


def _each(wording: str, entries: Iterable[object]) -> Iterator[Fact]:
    return (Fact(wording.format(visible(str(entry)[:300]))) for entry in entries)


def _granted(grants: Sequence[Grant], kind: type[Subject], noun: str) -> Iterator[Fact]:
    if summaries := [grant.summary[:300] for grant, _ in of_kind(grants, kind)]:
        yield Fact(counted(len(summaries), noun), members=summaries)
