"""Runs every check, in the order of the report."""

from collections.abc import Generator

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.system import SYSTEM
from enclave_tui.doctor.boundary import check_boundary
from enclave_tui.doctor.check import Check, Topic
from enclave_tui.doctor.configuration import check_configuration, load
from enclave_tui.doctor.credentials import check_credentials
from enclave_tui.doctor.machine import check_agents, check_machine, check_toolchains
from enclave_tui.doctor.review import check_review
from enclave_tui.doctor.trial import bubblewrap_for
from enclave_tui.settings.scopes import Selection


def examine(selection: Selection, *, test_judge: bool = False) -> Generator[Check, None, None]:
    """Yields each check as it finishes. Closing it early removes the throwaway files."""
    loaded = load(selection)
    bubblewrap = bubblewrap_for(loaded.settings) if SYSTEM == "linux" else ""
    sections = {
        "Machine": check_machine(bubblewrap, loaded.settings),
        "Boundary": check_boundary(loaded.settings, bubblewrap),
        "Review": check_review(loaded.settings, test_judge=test_judge),
        "Settings": check_configuration(selection, loaded),
        "Credentials": check_credentials(loaded.settings),
        "Toolchains": check_toolchains(loaded.settings),
        "Agents": check_agents(),
    }
    for section, checks in sections.items():
        try:
            yield from checks
        except (EnclaveError, OSError) as error:
            yield Topic(section, "error", "Couldn't finish").found("fail", str(error))
