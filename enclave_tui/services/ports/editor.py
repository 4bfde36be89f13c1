"""Says at launch that an editor's link to its agent is closed. A launch imports this."""

from enclave_tui.base import data
from enclave_tui.run.plan import Plan


def add_editor_note(plan: Plan) -> None:
    # It isn't opened unasked, because an editor shows its files and can run code.
    policy = plan.policy
    for agent in policy.agents if policy.network != "open" else ():
        port = policy.environment.get(data.agents()[agent].get("editor_port", ""), "")
        if port.isdecimal() and port not in map(str, policy.settings["network.host_ports"]):
            plan.notes.append(
                f"{agent} can't reach your editor, whose port isn't in network.host_ports. "
                f"Allow it in the panel's Blocked box, or with `enclave allow --port {port}`."
            )
