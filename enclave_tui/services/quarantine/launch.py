"""Starts a run's quarantine, and ends it with a last check."""

import os

from enclave_tui.base.errors import EnclaveError
from enclave_tui.git_shim.launch import write_shim
from enclave_tui.policy.environment import prepended_options
from enclave_tui.policy.git_config import GIT_OPTIONS
from enclave_tui.process.channel import receive, send
from enclave_tui.process.forks import fork_quiet_helper
from enclave_tui.quarantine.file_modes import pin_file_modes
from enclave_tui.quarantine.scope import LiveRuns, scope_of
from enclave_tui.quarantine.stand_ins import WAKE, make_stand_ins, stand_in_folder
from enclave_tui.quarantine.store import Store
from enclave_tui.run.notices import say
from enclave_tui.run.plan import Plan, ServiceSocket
from enclave_tui.run.supervisor import Run

HOW_TO_RESTORE = "`enclave quarantine` lists what was set aside, and --restore PATH puts it back."


def add_quarantine(plan: Plan) -> None:
    policy = plan.policy
    workspace, store = policy.workspace, Store(policy.workspace)
    live = LiveRuns(store)
    if any(live.is_abandoned(name) for name in store.names_in("live") if "." not in name):
        plan.notes += _recover(workspace)
    if not policy.sandboxed:
        return
    scope = scope_of(policy, os.path.basename(policy.run_folder).removeprefix("run-"))
    try:
        record = live.add(scope)
    except OSError:
        # On a full disk the watcher still works, by renaming files where they are.
        record = None

    plan.policy, stand_ins = make_stand_ins(policy)
    search_path = plan.environment.get("PATH", policy.environment["PATH"])
    plan.environment |= write_shim(
        policy, {each.real: each.copy for each in stand_ins}, search_path
    )
    if policy.has_mounts:
        pins = prepended_options(policy, {GIT_OPTIONS: " ".join(pin_file_modes(stand_ins))})
        # In the Policy, since review distrusts any other variable that names the workspace.
        plan.policy = plan.policy._replace(environment={**policy.environment, **pins})

    wake = f"{stand_in_folder(policy)}/configs/{WAKE}"
    if policy.system == "linux":
        # The checkpoints' helper watches every folder that it covers, so we need not.
        plan.prepared["quarantine"] = wake = f"{policy.run_folder}/{WAKE}"

    def main(channel: int) -> None:
        from enclave_tui.services.quarantine.watcher import watch

        watch(channel, workspace, scope, stand_ins, wake)

    channel = fork_quiet_helper(main)

    def search_first(run: Run) -> None:
        """Searches before the command starts, unless a checkpoint can tell the user's files."""
        if not run.plan.prepared.get("checkpoints"):
            send(channel, "check")
            # A failure closes the channel, and the service then ends the run.
            while (message := receive(channel)) not in ((), ("checked",)):
                run.notices.give(message[-1])

    def finish(run: Run) -> None:
        send(channel, "finish")
        notices = [m[-1] for m in iter(lambda: receive(channel), ()) if m[0] != "checked"]
        if record is not None:
            os.close(record)
        # The record stays if the watcher did not get through its last check.
        if live.is_abandoned(scope.run):
            notices += _recover(workspace)
        run.notices.add_late(notices)
        if store.names_in("items") and any(item.run == run.id for item in store.items()):
            say(HOW_TO_RESTORE)

    plan.sockets.append(ServiceSocket("quarantine", channel))
    plan.subscriptions += [("host_command", "quarantine"), ("widened", "quarantine")]
    plan.before_command.append(search_first)
    plan.at_exit.append(finish)


def _recover(workspace: str) -> list[str]:
    from enclave_tui.quarantine.inspector import recover

    try:
        return [each.notice for each in recover(workspace)]
    except (EnclaveError, OSError) as error:
        return [f"The check for files that the host would run failed: {error}"]
