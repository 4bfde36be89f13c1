"""Applies granted ports to the settings, so that all that reads those sees the grants too."""

from collections.abc import Collection

from enclave_tui.settings.settings import Settings


def with_ports(settings: Settings, ports: Collection[int | None]) -> Settings:
    """Return settings that admit these ports of the host. None stands for every free one."""
    if not ports:
        return settings
    import copy

    # A published port would lead back to itself.
    new = [port for port in ports if port and port not in settings["network.publish_ports"]]
    widened = copy.copy(settings)
    widened.values = settings.values | {
        "network.host_ports": tuple(dict.fromkeys([*settings["network.host_ports"], *new])),
        "network.loopback": "all" if None in ports else settings["network.loopback"],
    }
    return widened
