"""Runs the command through sandbox-exec."""

import os
from collections.abc import Sequence

from enclave_tui.base.errors import EnclaveError
from enclave_tui.policy.policy import Policy
from enclave_tui.process.channel import receive
from enclave_tui.process.forks import fork_quiet_helper, fork_reaper
from enclave_tui.quarantine.arrivals import Arrivals
from enclave_tui.sandbox import availability
from enclave_tui.sandbox.anchors import Anchors
from enclave_tui.sandbox.backend import Backend, Launched, trial
from enclave_tui.sandbox.macos import seatbelt

SANDBOX_EXEC = "/usr/bin/sandbox-exec"


class Seatbelt(Backend):
    can_hold_commands = False
    # Seatbelt refuses most arrivals outright, so the rest can be looked for at leisure.
    poll_seconds = 0.5

    def render(self, policy: Policy) -> str:
        return seatbelt.profile(policy)

    def watch_refusals(self, policy: Policy, *, trace: bool) -> int:
        def main(channel: int) -> None:
            from enclave_tui.sandbox.macos.system_log import follow

            follow(seatbelt.log_tag(policy), channel, patient=trace)

        channel = fork_quiet_helper(main)
        # Only a trace is worth delaying the launch for, until the log is being read.
        if trace and (reply := receive(channel)) != ("ready",):
            raise EnclaveError(reply[1] if reply else "The system log's reader died. Try again.")
        return channel

    def start(self, policy: Policy, arrivals: Arrivals, ports: Sequence[int]) -> Launched:
        if policy.shares_loopback:
            from enclave_tui.sandbox.macos.listeners import listening_ports

            admitted = {policy.proxy_port, *seatbelt.listed_ports(policy)}
            self.closed_ports = sorted(listening_ports() - admitted)
        self._arrivals, wrapper = arrivals, seatbelt_wrapper(policy, self.closed_ports)
        if self.closed_ports:
            from enclave_tui.sandbox.macos.listeners import prove_closed

            prove_closed(wrapper, self.closed_ports)
        self._anchors = Anchors(policy)
        return Launched(*fork_reaper(), wrapper=wrapper)

    def host_servers(self) -> dict[int, str]:
        from enclave_tui.sandbox.macos.listeners import host_servers

        return host_servers()

    def maintain(self) -> list[str]:
        self._anchors.check()
        return self._arrivals.check()


def seatbelt_wrapper(policy: Policy, closed_ports: Sequence[int] = ()) -> list[str]:
    if policy.settings.custom_profile:
        from enclave_tui.sandbox.macos.seatbelt_proof import prove_boundary

        prove_boundary(policy, closed_ports)
    if not os.access(SANDBOX_EXEC, os.X_OK):
        raise availability.Unavailable(f"{SANDBOX_EXEC} is missing.", "reinstall macOS's tools")
    wrapper = [SANDBOX_EXEC, *seatbelt.arguments(policy, closed_ports)]
    # sandbox-exec becomes the command, so only a trial tells its failures from the command's.
    status, complaint = trial([*wrapper, "/usr/bin/true"])
    if "sandbox_apply" in complaint:
        raise availability.nested()
    if status and "execvp()" not in complaint:
        raise EnclaveError(
            f"Seatbelt refused the profile: {complaint or f'status {status}'}\n"
            "`enclave profile --lint` may say more."
        )
    return wrapper
