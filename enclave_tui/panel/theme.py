"""The panel's colours, and the user's choice of others."""

import os

from textual.theme import Theme

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_store, write_store

# Quiet blues and greys, so that amber always means "waiting" and red "on the host".
ENCLAVE = Theme(
    name="enclave",
    primary="#7aa7d9",
    secondary="#6fb8b0",
    accent="#b49ce0",
    warning="#e5b567",
    error="#e5737d",
    success="#8cc28a",
    foreground="#d5dae3",
    background="#14171d",
    surface="#1b1f27",
    panel="#262c37",
    variables={
        "border-blurred": "#3a4250",
        "block-cursor-background": "#33496a",
        "block-cursor-foreground": "#f0f3f8",
        "block-cursor-blurred-background": "#262c37",
        "footer-key-foreground": "#7aa7d9",
        "scrollbar": "#3a4250",
        "scrollbar-background": "#14171d",
    },
)
ENCLAVE_LIGHT = Theme(
    name="enclave-light",
    dark=False,
    primary="#2f66a3",
    secondary="#2a7f76",
    accent="#7352b8",
    warning="#a86a00",
    error="#c0392f",
    success="#2e7d3a",
    foreground="#22272f",
    background="#fbfcfd",
    surface="#f1f3f6",
    panel="#e2e6ec",
    variables={
        "border-blurred": "#b4bcc8",
        "block-cursor-background": "#c6daf2",
        "block-cursor-foreground": "#14171d",
        "block-cursor-blurred-background": "#e2e6ec",
        "footer-key-foreground": "#2f66a3",
        "scrollbar": "#b4bcc8",
        "scrollbar-background": "#fbfcfd",
    },
)


def made_legible(variables: dict[str, str], theme: Theme) -> dict[str, str]:
    # Textual's own two are "auto" colours, which come out at full strength in a span.
    for shade in ("muted", "disabled"):
        variables[f"text-{shade}"] = variables.get(f"foreground-{shade}", "ansi_default 50%")
    if "border-blurred" not in theme.variables:
        # Textual's is all but invisible, and our boxes have nothing else to show their edges.
        variables["border-blurred"] = variables["text-disabled"]
    return variables


def _path() -> str:
    return os.path.join(locations.state_folder(), "panel.json")


def saved_theme() -> str:
    try:
        return str((read_store(_path()) or {}).get("theme", ENCLAVE.name))
    except EnclaveError:
        return ENCLAVE.name


def save_theme(name: str) -> None:
    write_store(_path(), {"theme": name})
