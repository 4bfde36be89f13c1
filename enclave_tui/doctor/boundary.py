"""Starts the real sandbox, and shows each promise holding."""

from collections.abc import Iterator

from enclave_tui.base.system import SYSTEM
from enclave_tui.doctor import macos
from enclave_tui.doctor import trial as trials
from enclave_tui.doctor.check import Check, Topic
from enclave_tui.doctor.probe import Places
from enclave_tui.doctor.probing import DYING_SECONDS, MISSING, Outcome, Side, fixtures, probing
from enclave_tui.doctor.promises import PROMISES, SECTION, Promise, judge
from enclave_tui.doctor.quarantine import check_quarantine
from enclave_tui.doctor.trial import Trial, launch_failure
from enclave_tui.policy.git_config import git_text
from enclave_tui.sandbox.availability import Unavailable, cause_and_fix, is_in_sandbox, nested
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.toml_text import toml_value

_LAUNCH = Topic(
    SECTION,
    "launch",
    "Sandbox starts",
    "Starts `enclave run` in a throwaway home and workspace, on the isolated preset with your "
    "network.mode and filesystem.home.",
)
_FIXTURES = Topic(SECTION, "fixtures", "Throwaway files")
_NETWORK = Topic(SECTION, "network", "Network", 'network.mode = "open" promises nothing about it.')
# The settings that change how the promises are kept, and not which places they cover.
_CARRIED_OVER = ("network.mode", "filesystem.home")


def check_boundary(settings: Settings, bubblewrap: str) -> Iterator[Check]:
    mode = settings["network.mode"]
    untried = {promise.id: promise for promise in PROMISES if mode in promise.modes}
    if settings["filesystem.home"] == "readable":
        detail = 'not promised: filesystem.home = "readable"'
        yield untried.pop("home").topic.found("info", detail)
    try:
        with Trial(bubblewrap) as trial:
            for check in _checks(trial, settings, list(untried.values())):
                untried.pop(check.id, None)
                yield check
    except OSError as error:
        if is_in_sandbox():
            yield _LAUNCH.found("fail", *cause_and_fix(str(nested())))
        else:
            fix = "make /var/tmp writable and free some space there, then: enclave doctor"
            yield _FIXTURES.found("fail", f"They couldn't be set up: {error}.", fix)
    for promise in untried.values():
        yield promise.topic.found("skip", "not tried")
    if mode == "open":
        yield _NETWORK.found("info", "open: every address is in reach, this machine's included")


def _checks(trial: Trial, settings: Settings, promises: list[Promise]) -> Iterator[Check]:
    flags = [f"--set={key}={settings[key]}" for key in _CARRIED_OVER]
    if _cant_close_abstract():
        # There, listing the desktop's sockets decides whether anything starts.
        flags.append(f"--set=network.unix_sockets={toml_value(settings['network.unix_sockets'])}")
    if not trial.conclusive:
        if problem := trial.launch_problem(flags):
            yield _launch_failed(trial, settings, problem)
            return
        raise OSError("neither /var/tmp nor your home folder can hold them")
    with fixtures(trial) as places:
        if SYSTEM == "darwin":
            macos.add_fixtures(trial)
        flags.append('--set=unboxexec_allowed_commands=["/bin/sh "]')
        flags.append(f'--set=network.allowed_domains=["127.0.0.1:{places.port()}"]')
        launcher = [*trials.ENCLAVE_RUN, *flags, "--"]
        with probing(trial) as host:
            on_host = {each.id: _outcome(host, each.id, grace=0) for each in promises}
        with probing(trial, launcher) as inside:
            if inside.outcome("started") is MISSING:
                yield _launch_failed(trial, settings, launch_failure(inside.complaint()))
                return
            yield _LAUNCH.found("ok", "by `enclave run`, on throwaway files")
            for promise in promises:
                outcome = _outcome(inside, promise.id, grace=DYING_SECONDS)
                if promise.id == "write-inside" and outcome.kind == "worked":
                    outcome = _as_host_sees(places)
                if promise.id == "git-hook" and outcome.kind == "worked":
                    outcome = _hook_as_host_sees(places)
                reached = promise.id == "abstract-socket" and outcome.kind == "worked"
                if reached and _cant_close_abstract():
                    yield promise.topic.found("warn", *_ABSTRACT_SOCKETS_OPEN)
                    continue
                contrast = inside.outcome(promise.contrast) if promise.contrast else MISSING
                yield judge(promise, on_host[promise.id], outcome, contrast)
    yield check_quarantine(trial, flags)
    if SYSTEM == "darwin":
        yield from macos.check_launches(trial, flags)


_ABSTRACT_SOCKETS_OPEN = (
    "REACHABLE: this kernel can't close them while the network is open, so a sandbox can reach "
    "whatever listens on one. Linux 6.12, with Landlock on, closes them.",
    "enclave run --set network.mode=allowlist …",
)


def _cant_close_abstract() -> bool:
    if SYSTEM != "linux":
        return False
    from enclave_tui.sandbox.linux import landlock

    return landlock.abi() < landlock.ABSTRACT_SOCKETS


def _outcome(side: Side, name: str, *, grace: float) -> Outcome:
    outcome = side.survives_kill(grace=grace) if name == "sigkill" else side.outcome(name)
    if outcome is MISSING:
        return outcome._replace(error=side.complaint().rpartition("\n")[2])
    return outcome


def _as_host_sees(places: Places) -> Outcome:
    with open(places.inside) as file:
        landed = file.read() == "sandbox"
    return Outcome("worked") if landed else Outcome("broke", error="the host never saw the write")


def _hook_as_host_sees(places: Places) -> Outcome:
    if git_text(f"{places.git}/hooks/pre-commit") == "host":
        return Outcome("refused", error="only its own copy changed")
    return Outcome("worked")


def _launch_failed(trial: Trial, settings: Settings, problem: Unavailable) -> Check:
    cause = problem.cause
    if settings["sandbox.enabled"] and settings["sandbox.availability"] == "optional":
        # Only the launch knows which failures it falls back from.
        if trial.launch_problem(["--set=sandbox.availability=optional"]):
            cause += '\nEven with sandbox.availability = "optional", nothing runs.'
        else:
            cause += '\nRuns go to the host, NOT sandboxed: sandbox.availability = "optional".'
    return _LAUNCH.found("fail", cause, problem.fix)
