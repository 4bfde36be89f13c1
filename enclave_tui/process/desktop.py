"""Names each system's programs for opening a link and for showing a notification."""

import html
import os

_SCRIPT = ("on run argv", 'display notification (item 1 of argv) with title "enclave"', "end run")


def link_openers(system: str) -> list[str]:
    """Return the programs that may open a link on this desktop, best first."""
    if system == "darwin":
        return ["/usr/bin/open"]
    has_desktop = os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"}
    return ["xdg-open", "/usr/bin/xdg-open", "wslview"] if has_desktop else []


def notifier_command(system: str, line: str) -> list[str]:
    """Return a command that shows the line as it is, and never as an option, script or markup."""
    if system == "darwin":
        return ["osascript", *(word for step in _SCRIPT for word in ("-e", step)), "--", line]
    # notify-send expands backslashes in a body, and the desktop then reads it as markup.
    body = html.escape(line, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=enclave", "--", "enclave", body]
