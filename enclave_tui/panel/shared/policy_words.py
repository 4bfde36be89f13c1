"""Describes in words what a run can reach, and the review in force."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import counted, short_path, visible
from enclave_tui.decision.grants import Grant, GrantStore, of_kind
from enclave_tui.decision.kinds import CommandLine, Connection, HostCommand
from enclave_tui.decision.subject import Subject
from enclave_tui.judge.setup import judge_from
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import GRANT, Access
from enclave_tui.settings.settings import Settings

_NETWORKS = {"allowlist": "listed hosts", "open": "any host", "none": "no network"}
OPENING_KEYS = ("filesystem.allow_read", "filesystem.allow_write", "toolchains.extra_paths")
_REVIEWERS = {"on": "you approve", "auto": "a model judges"}


class Fact(NamedTuple):
    # Safe to show.
    text: str
    tone: Literal["plain", "refusal", "warning"] = "plain"
    # What it stands for, where there is room for all of it.
    members: Sequence[str] = ()


def reach_line(settings: Settings, agents: Sequence[str]) -> str:
    """Say in a line what the next run can reach. It builds no Policy, so it is quick."""
    if not settings["sandbox.enabled"]:
        return "No sandbox: all your files, and any host."
    store = GrantStore(settings.workspace)
    try:
        granted = {*store.writable_paths(), *store.readable_paths()}
    except EnclaveError as error:
        return visible(str(error))
    verb = "Writes" if settings["sandbox.workspace"] == "read-write" else "Reads"
    parts = ["Your profile's paths" if settings.custom_profile else f"{verb} this folder"]
    if others := granted.union(*(settings[key] for key in OPENING_KEYS)):
        parts.append(counted(len(others), "more path"))
    parts.append(f"home {settings['filesystem.home']}")
    mode = settings["network.mode"]
    is_open = mode == "allowlist" and "*" in settings["network.allowed_domains"]
    parts.append(_NETWORKS["open" if is_open else mode])
    parts += (f"{name}'s login" for name in dict.fromkeys((*settings["agents"], *agents)))
    return " · ".join(parts)


def file_facts(policy: Policy) -> Iterator[Fact]:
    """Describe what the mounts, or the profile's file rules, come to."""
    settings = policy.settings
    if settings.custom_profile:
        yield Fact("writes what your custom profile allows")
    else:
        verb = "writes" if policy.access(policy.workspace) is Access.WRITE else "only reads"
        yield Fact(f"{verb} {short_path(policy.workspace)}")
        yield from _each("writes {}", settings["filesystem.allow_write"])
        yield from _each("writes {}'s state", policy.agents)
    if settings["filesystem.home"] == "hidden":
        yield Fact("your home folder is hidden")
    else:
        yield Fact("reads your home folder, except listed secrets", "warning")
    yield Fact("reads the system and toolchains")
    yield from _each("reads {}", settings["filesystem.allow_read"])
    yield from _each("reads {}", settings["toolchains.extra_paths"])
    for path in dict.fromkeys(r.path for r in (*policy.writes, *policy.reads) if r.source == GRANT):
        verb = "writes" if policy.access(path) is Access.WRITE else "reads"
        yield Fact(f"{verb} {short_path(path)} (grant)")
    for verb, key in (("reads", "filesystem.deny_read"), ("writes", "filesystem.deny_write")):
        for entry in settings[key]:
            yield Fact(f"never {verb} {visible(entry[:300])}", "refusal")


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
