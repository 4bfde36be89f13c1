"""The Network box: ports that listen inside a sandbox, and the hosts that it has contacted."""

from collections.abc import Hashable
from typing import ClassVar

from rich.filesize import decimal
from textual import work
from textual.binding import BindingType
from textual.content import Content

from enclave_tui.base.errors import EnclaveError
from enclave_tui.panel.run.card import Field, prose
from enclave_tui.panel.run.steady_list import SteadyList
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.request_text import spelled
from enclave_tui.panel.shared.runs import Host, Port
from enclave_tui.protocol import control_client as control
from enclave_tui.settings.domains import DomainEntry
from enclave_tui.widgets.fitting import shortened, spread
from enclave_tui.widgets.keys import Hint, clickable, in_order

_USUAL_PORT = 443


def _size(count: int) -> str:
    return f"{count} B" if count < 1000 else decimal(count)


def _address(host: Host) -> str:
    return host.host if host.port in (_USUAL_PORT, 0) else str(DomainEntry(host.host, host.port))


class NetworkBox(SteadyList[Host | Port]):
    NAME, KEY, KEY_ROWS = "network", "N", 1
    WHEN_EMPTY = (
        "No connections yet.\n\n"
        "Hosts reached through the allow-list show here, and ports that listen inside."
    )
    BINDINGS: ClassVar[list[BindingType]] = [in_order("p", "publish")]

    def on_mount(self) -> None:
        self.runs.changed.subscribe(self, self._on_run_event, immediate=True)

    def _on_run_event(self, event: control.Event) -> None:
        is_ours = isinstance(event, control.Updated) and event.topic in ("network", "ports")
        if is_ours or isinstance(event, control.RunDetached):
            self.source_changed()

    def source(self) -> dict[Hashable, Host | Port]:
        """List the hosts and then the ports, where new hosts don't scroll them away."""
        traffic = self.runs.traffic
        rows: dict[Hashable, Host | Port] = {}
        rows.update(traffic.hosts.items())
        for ports in traffic.ports.values():
            rows.update(((each.run.id, each.port), each) for each in ports)
        return rows

    @property
    def detail_rows(self) -> int:
        return min(super().detail_rows, 3)

    def news(self) -> Content:
        """Name the ports that only the sandbox can reach, in a few words."""
        ports = [
            p.port for each in self.runs.traffic.ports.values() for p in each if not p.published
        ]
        if not ports:
            return Content()
        what = f"port {ports[0]} listens" if len(ports) == 1 else f"{len(ports)} ports listen"
        return clickable(
            Content(f"{what} inside · {self.keys_to_focus}"), "app.show_box('network')"
        )

    def line(self, item: Host | Port, width: int) -> Content:
        if isinstance(item, Port):
            state = ("published", "$text-success") if item.published else ("inside", "$text-muted")
            port = Content.assemble((f"port {item.port} ", "bold"), spelled(item.program[:width]))
            return spread(port, Content.styled(*state), width)
        facts = []
        if item.connections:
            moved = f"×{item.connections:,} {_size(item.sent + item.received):>8}"
            facts.append(Content.styled(moved, "$text-muted"))
        if item.refused:
            facts.insert(0, Content.styled(f"{item.refused:,} refused", "$text-error"))
        right = Content(" ").join(facts)
        # The end of a name says whose it is.
        name = shortened(spelled(_address(item)), max(1, width - right.cell_length - 1), head=0)
        return spread(Content(name), right, width)

    def fields(self, item: Host | Port) -> list[Field]:
        if isinstance(item, Port):
            reach = f"localhost:{item.port}" if item.published else "only inside the sandbox"
            found = [prose("reach", reach)]
        else:
            moved = f"{_size(item.sent)} sent, {_size(item.received)} received"
            found = [Field("host", [_address(item)], "bold", quote=False), prose("data", moved)]
        return [*found, *self.place_of(item.run), self.name_of(item.run)]

    def delayed_hints(self, item: Host | Port) -> list[Hint]:
        if isinstance(item, Host) or item.run.id not in self.runs.live:
            return []
        return [("p", "withdraw" if item.published else "publish on localhost", "publish")]

    def action_publish(self) -> None:
        if isinstance(port := self.item_for_input(), Port):
            self.restart_delay()
            self.action_set_published(port.run.id, port.port, not port.published)

    @work(group="publish")
    async def action_set_published(self, run_id: str, port: int, published: bool) -> None:
        message = {"op": "ports.publish" if published else "ports.unpublish", "port": port}
        try:
            if await control.call_run(run_id, message) is None:
                raise EnclaveError("That run has ended.")
        except (EnclaveError, OSError) as error:
            report(self.app, error, "Not published" if published else "Not withdrawn")
