"""What a run adds to its command: a way to the proxy, hooks, review and a watch on refusals."""

import os
from collections.abc import Sequence

from enclave_tui.agents.wiring import wire
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import TYPE_CHECKING, NamedTuple
from enclave_tui.base.paths import is_program
from enclave_tui.policy.policy import Policy
from enclave_tui.process.loopback import listen_on
from enclave_tui.run.job_control import JobControl
from enclave_tui.services.network.launch import proxy_variables

if TYPE_CHECKING:
    from enclave_tui.process.reaper import Job

_NO_REVIEW = "macOS can review only Claude Code and OpenCode, through their hooks"


class ServiceSocket(NamedTuple):
    """A descriptor for the service that it names, which is loaded once it is readable."""

    service: str
    descriptor: int
    label: str = ""


class Plan:
    """Needs the run's folder to exist."""

    def __init__(self, policy: Policy, command: Sequence[str], *, trace: bool) -> None:
        self.handed: list[ServiceSocket] = []
        self.policy = self._with_proxy(policy) if policy.network == "allowlist" else policy
        self._wiring = wire(self.policy, command)
        # As in RunInfo.
        self.review = self._review_method()
        self.notes = list(policy.notes)
        if self.review == "unavailable":
            self.notes.append(f"Commands are NOT reviewed: {_NO_REVIEW}.")
        if policy.network != "open" and policy.settings["network.publish_ports"]:
            self._publish_ports()
        # Goes before bubblewrap's own words.
        self.tracer: Sequence[str] = ()
        if policy.sandboxed and (trace or policy.system == "darwin"):
            self._watch_refusals(trace)

    def _with_proxy(self, policy: Policy) -> Policy:
        if policy.system == "darwin":
            listener = listen_on(0)
            policy = policy._replace(proxy_port=listener.getsockname()[1])
            self.handed.append(ServiceSocket("network", listener.detach()))
        return policy._replace(environment={**policy.environment, **proxy_variables(policy)})

    def _review_method(self) -> str:
        if not self.policy.reviews:
            return ""
        if self._wiring.hooked:
            return "hooks"
        if self.policy.system == "linux":
            return "execve"
        if not self.policy.sandboxed:
            raise EnclaveError(
                f"This run would be on the host with no review: {_NO_REVIEW}.\n"
                "Fix: start one of those directly, with its hooks on, or choose a sandboxed preset"
            )
        return "unavailable"

    def _publish_ports(self) -> None:
        from enclave_tui.services.ports.launch import host_listeners

        for descriptor, port in host_listeners(self.policy):
            self.handed.append(ServiceSocket("ports", descriptor, f"publish:{port}"))

    def _watch_refusals(self, trace: bool) -> None:
        from enclave_tui.sandbox.refusal_watch import watch

        self.tracer, descriptor = watch(self.policy, trace)
        if descriptor is not None:
            self.handed.append(ServiceSocket("blocked", descriptor))

    def job(self, wrapper: Sequence[str], jobs: JobControl) -> "Job":
        argv = self._wiring.argv
        environment, name = {**self.policy.environment, **self._wiring.environment}, argv[0]
        search_path = environment["PATH"].split(":")
        programs = [name] if "/" in name else [os.path.join(each, name) for each in search_path]
        # A command that can't be run goes unwrapped to the reaper, which says why: 126 or 127.
        if wrapper and any(map(is_program, programs)):
            argv = [*wrapper, *argv]
            programs = argv[:1]
        elif wrapper:
            programs = [os.devnull] if any(map(os.path.lexists, programs)) else []
        return {
            "programs": programs,
            "argv": argv,
            "environment": environment,
            "folder": self.policy.workspace,
            "foreground": jobs.should_lend(),
            "ignored_signals": jobs.ignored,
            "spare_helpers": False,
            "hold": self.review == "execve",
        }
