"""Names the places where a Mac's applications keep their data, such as mail and messages."""

from enclave_tui.base import locations
from enclave_tui.settings.settings import Settings

APPLICATIONS = "applications' data"
# These aren't listed as secrets: toolchains live in some, and looking inside others makes macOS
# ask the user.
_IN_LIBRARY = (
    *("Accounts", "Application Support", "Calendars", "Containers", "Group Containers"),
    *("HTTPStorages", "Mail", "Messages", "WebKit"),
)


def application_folders(settings: Settings, system: str) -> list[str]:
    """Returns the folders that stay hidden although the home folder is readable."""
    if system != "darwin" or settings["filesystem.home"] == "hidden":
        return []
    return [f"{locations.home()}/Library/{name}" for name in _IN_LIBRARY]
