"""The table of tabs, from which the tab bar, the digit keys, the help and the palette are made."""

from pkgutil import resolve_name
from typing import NamedTuple

from enclave_tui.panel.shared.tab import Tab


class TabSpec(NamedTuple):
    # The class's module and name within the panel. It is imported when the tab is first shown.
    location: str
    # For the palette: each command's /name, its title, and the section that it shows.
    commands: tuple[tuple[str, str, str], ...] = ()

    def load(self) -> type[Tab]:
        kind: type[Tab] = resolve_name(f"enclave_tui.panel.{self.location}")
        return kind


_SETTINGS_COMMANDS = (
    ("/settings/controls", "Edit command review", "controls"),
    ("/settings/sandbox", "Edit the sandbox's settings", "sandbox"),
    ("/settings/network", "Edit the domains and ports", "network"),
    ("/settings/judge", "Set up the judge", "judge"),
)
_DOCTOR_COMMAND = ("/doctor", "Check this machine and prove the boundary", "")
_CHANGES_COMMAND = ("/undo", "See what changed, and undo it", "")
TABS = {
    "run": TabSpec("run.tab:RunTab"),
    "profile": TabSpec("profile.tab:ProfileTab"),
    "presets": TabSpec("presets.tab:PresetsTab", _SETTINGS_COMMANDS),
    "activity": TabSpec("activity.tab:ActivityTab"),
    "doctor": TabSpec("doctor.tab:DoctorTab", (_DOCTOR_COMMAND,)),
    "changes": TabSpec("changes.tab:ChangesTab", (_CHANGES_COMMAND,)),
}
