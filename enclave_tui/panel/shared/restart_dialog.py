"""The question before a restart that the user hasn't been told of, or that loses work."""

from enclave_tui.panel.shared.guarded_dialog import GuardedDialog
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.restarts import restart_notice
from enclave_tui.widgets.dialogs import Option


def restart_dialog(run: RunInfo, *, always: bool) -> GuardedDialog:
    """Return a dialog whose answer is "y" to restart."""
    body = f"This sandbox can't be widened while it runs. {restart_notice(run)}"
    later = Option("n", "only save it" if always else "don't allow")
    return GuardedDialog("Restart?", body, [Option("y", "restart"), later])
