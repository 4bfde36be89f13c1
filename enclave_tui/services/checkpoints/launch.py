"""Starts a run's checkpoints beside its sandbox, and takes the last one at its end."""

import os
import select
from collections.abc import Callable
from contextlib import suppress

from enclave_tui.base import locations
from enclave_tui.base.fast_imports import TYPE_CHECKING, Any, signal
from enclave_tui.base.paths import is_within
from enclave_tui.base.text import command_summary, counted
from enclave_tui.base.workspaces import worktree_flag
from enclave_tui.process.channel import receive, send
from enclave_tui.process.forks import fork_helper
from enclave_tui.run.notices import say
from enclave_tui.run.plan import Plan
from enclave_tui.settings.settings import Settings

if TYPE_CHECKING:
    from enclave_tui.run.supervisor import Run

# A checkpoint that takes longer than this shows its progress.
PATIENCE_SECONDS = 0.7


def fork_recorder(settings: Settings) -> "Recorder | None":
    """Lets the helper load and look at the workspace while the run is still busy on one core."""
    if settings["checkpoints.enabled"] and not is_within(locations.home(), settings.workspace):
        return Recorder(settings)
    return None


def add_checkpoints(plan: Plan) -> None:
    recorder: Recorder | None = plan.prepared["checkpoints"]
    if not plan.policy.takes_checkpoints:
        plan.prepared["checkpoints"] = None
        if recorder:
            recorder.abandon()
        return
    if not recorder:
        plan.notes.append("No checkpoints are taken of a whole home folder: undo won't work.")
        return
    plan.beside_start.append(recorder.start)
    plan.before_command.append(recorder.await_first)
    plan.at_exit.append(recorder.finish)
    # First, so that no other service counts our time as a part of a host command's.
    plan.subscriptions.insert(0, ("host_command", "checkpoints"))
    plan.subscriptions += [("watched", "checkpoints"), ("command", "checkpoints")]


class Recorder:
    """The run's end of the channel to the helper that takes its checkpoints."""

    def __init__(self, settings: Settings) -> None:
        # What the panels are told. It is empty if the run has no checkpoints.
        self.state: dict[str, Any] = {}
        self.is_working = False
        self.on_state: Callable[[], None] = lambda: None
        # One callback for each checkpoint that has been asked for, oldest first.
        self._waiting: list[Callable[[], None]] = []

        def main(channel: int) -> None:
            from enclave_tui.checkpoints.store import Store, limits_of
            from enclave_tui.services.checkpoints.helper import Helper

            store = Store(settings.workspace, limits_of(settings))
            store.look_ahead()
            if message := receive(channel):
                run, wake, first_run, label, on_terminal = message
                Helper(channel, store, run, wake).run(first_run, label, on_terminal=on_terminal)

        with open(os.devnull, "r+b") as nothing:
            self.pid, self.channel = fork_helper(main, [nothing.fileno()] * 3)

    def start(self, run: "Run") -> None:
        self._run, wake = run, run.plan.prepared.get("quarantine", "")
        first_run = run.handover and run.handover.first_id
        send(self.channel, run.id, wake, first_run, command_summary(run.command), os.isatty(2))

    def await_first(self, run: "Run") -> None:
        """Returns once the first checkpoint is whole, or the user has chosen to do without."""
        message: tuple[Any, ...] | None = ("progress", 0, 0)
        if select.select([self.channel], [], [], PATIENCE_SECONDS)[0]:
            message = receive(self.channel)
        if message is not None and message[:1] != ("ready",):
            from enclave_tui.services.checkpoints.waiting import await_first

            message = await_first(self, run.signals, message)
        if message is None:
            run.record("notice", "This run has no checkpoints, so it can't be undone.")
            return
        _, self.state, notes = message
        self.is_working = True
        run.readers[self.channel] = self._on_message
        for note in notes:
            run.record("notice", note)
            say(note)

    def abandon(self) -> None:
        """Kills the helper and its workers, which the store is made to survive."""
        os.kill(self.pid, signal.SIGKILL)
        with suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)

    def ask(self, kind: str, label: str, when_taken: Callable[[], None]) -> None:
        self._waiting.append(when_taken)
        send(self.channel, "take", kind, label)

    def _on_message(self) -> None:
        match receive(self.channel):
            case ("taken",):
                self._waiting.pop(0)()
            case ("state", state):
                self.state = state
                self.on_state()
            case ("notice", text):
                self._run.notices.give(text)
            case _:
                self.is_working = False
                # In its place goes a pipe that never has anything to read.
                os.dup2(os.pipe()[0], self.channel, inheritable=False)
                kept = f"Undo can still go back to checkpoint {self.state['latest']}"
                self._run.notices.give(f"The process that takes checkpoints has ended. {kept}.")
                while self._waiting:
                    self._waiting.pop(0)()

    def finish(self, run: "Run") -> None:
        if not self.is_working:
            return
        self._waiting.append(lambda: None)
        send(self.channel, "finish")
        while self._waiting:
            if not select.select([self.channel], [], [], PATIENCE_SECONDS)[0]:
                from enclave_tui.services.checkpoints.waiting import await_last

                if not await_last(self, run.signals):
                    return
            self._on_message()
        self.is_working = False
        changed = sum(self.state[kind] for kind in ("added", "modified", "deleted"))
        if changed and os.isatty(2) and not (run.is_watched or run.restarting):
            warnings = "; ".join(self.state["warnings"][:2])
            count = counted(changed, "change")
            what = f"{count} ({warnings})" if warnings else count
            flag = worktree_flag(run.policy.workspace)
            say(f"{what}. See `enclave changes{flag}`, or go back with `enclave undo{flag}`.")
