"""The services of every run, and what each does before the command starts."""

import select

from enclave_tui.agents.wiring import wire
from enclave_tui.base.errors import EnclaveError
from enclave_tui.process.channel import receive, send
from enclave_tui.run.plan import Plan, Registry, ServiceSocket, ServiceSpec
from enclave_tui.run.supervisor import Run
from enclave_tui.sandbox.backends import has_own_loopback
from enclave_tui.services.checkpoints.launch import add_checkpoints, fork_recorder
from enclave_tui.services.credentials.launch import add_credentials
from enclave_tui.services.network.launch import add_proxy
from enclave_tui.services.ports.editor import add_editor_note
from enclave_tui.services.quarantine.launch import add_quarantine

_NO_REVIEW = (
    "macOS can review only Claude Code, Codex, Copilot, Gemini and OpenCode, at their hooks"
)


def _prepare_agents(plan: Plan) -> None:
    from enclave_tui.agents.admin_policy import check_admin_policies
    from enclave_tui.sandbox.config_copies import refresh_copies

    plan.notes += check_admin_policies(plan.policy)
    # By then a first copy has been made.
    plan.before_command.append(lambda run: refresh_copies(run.policy))
    if "claude" in plan.policy.agents:
        from enclave_tui.agents.claude_key import answer_key_question

        plan.before_command.append(lambda run: answer_key_question(run.policy))


def _import_holding() -> None:
    """Imports what the command's own execve will wait for."""
    import enclave_tui.services.commands.launch  # noqa: F401


def _hold_commands(run: Run, listener: int) -> None:
    from enclave_tui.services.commands.launch import hold_commands

    hold_commands(run, listener)


def _add_review(plan: Plan) -> None:
    policy = plan.policy
    if policy.agents:
        _prepare_agents(plan)
    wiring = wire(policy, plan.argv)
    plan.argv, plan.hooked = list(wiring.argv), wiring.hooked
    plan.environment |= wiring.environment
    plan.notes += wiring.notes
    plan.at_exit.append(lambda _: wiring.finish())
    if not policy.reviews:
        return
    if not policy.sandboxed:
        # The guard lets the unboxexec client through, so that must not be a way around it.
        plan.subscriptions.append(("host_command", "review"))
    if wiring.hooked:
        plan.review = "hooks"
    elif plan.backend.can_hold_commands:
        plan.review, plan.holder = "execve", "review"
        plan.on_holding, plan.backend.while_starting = _hold_commands, _import_holding
    elif policy.sandboxed:
        plan.review = "unavailable"
        plan.notes.append(f"Commands are NOT reviewed: {_NO_REVIEW}.")
    else:
        raise EnclaveError(
            f"This run would be on the host with no review: {_NO_REVIEW}.\n"
            "Fix: start one of those directly, with its hooks on, or choose a sandboxed preset"
        )


def _add_ports(plan: Plan) -> None:
    policy = plan.policy
    if has_own_loopback(policy):
        plan.inner_ports |= dict.fromkeys(policy.settings["network.host_ports"], "ports")
        plan.subscriptions.append(("watched", "ports"))
    if policy.network != "open" and policy.settings["network.publish_ports"]:
        from enclave_tui.services.ports.launch import host_listeners

        for descriptor, port in host_listeners(policy):
            plan.sockets.append(ServiceSocket("ports", descriptor, f"publish:{port}"))


def _watch_resets(run: Run) -> None:
    readers = run.launched.reset_readers
    run.plan.sockets += [ServiceSocket("blocked", each, "resets") for each in readers]

    def read_the_rest(run: Run) -> None:
        poller = select.poll()
        for each in readers:
            poller.register(each, select.POLLIN)
        if poller.poll(0):
            run.services().named("blocked").on_messages([("resets", None)])

    if readers:
        run.plan.at_exit.append(read_the_rest)


def _add_feed(plan: Plan) -> None:
    plan.before_command.append(_watch_resets)
    plan.subscriptions.append(("refused", "blocked"))
    channel = plan.backend.watch_refusals(plan.policy, trace=plan.trace)
    if channel is None:
        return

    def read_the_rest(run: Run) -> None:
        send(channel, "finish")
        if rest := list(iter(lambda: receive(channel), ())):
            run.services().named("blocked").on_messages(rest)

    plan.sockets.append(ServiceSocket("blocked", channel))
    plan.at_exit.append(read_the_rest)


SERVICES: Registry = {
    "network": ServiceSpec("enclave_tui.services.network.service:Network", add_proxy),
    "credentials": ServiceSpec(
        "enclave_tui.services.credentials.service:Credentials", add_credentials
    ),
    "review": ServiceSpec("enclave_tui.services.commands.service:Review", _add_review),
    "ports": ServiceSpec("enclave_tui.services.ports.service:Ports", _add_ports),
    "host_ports": ServiceSpec("enclave_tui.services.ports.host_ports:HostPorts", add_editor_note),
    "blocked": ServiceSpec("enclave_tui.services.blocked:Blocked", _add_feed),
    "conversation": ServiceSpec("enclave_tui.services.conversation:Conversations"),
    "status": ServiceSpec("enclave_tui.services.status:PaneStatus"),
    "reads": ServiceSpec("enclave_tui.services.reads:Reads"),
    "writes": ServiceSpec("enclave_tui.services.writes:Writes"),
    "quarantine": ServiceSpec("enclave_tui.services.quarantine.service:Quarantine", add_quarantine),
    # Last, so that a run's last checkpoint holds what the others leave behind.
    "checkpoints": ServiceSpec(
        "enclave_tui.services.checkpoints.service:Checkpoints", add_checkpoints, fork_recorder
    ),
}
