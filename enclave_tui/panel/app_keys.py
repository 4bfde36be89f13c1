"""The keys that work on every tab, and their help."""

from textual.binding import Binding, BindingType

from enclave_tui.panel.tabs import TABS
from enclave_tui.widgets.keys import PANEL_KEY, in_order

DISABLED_IN_DIALOGS = (
    *("switch_focus", "show_tab", "switch_preset", "palette", "slash", "help", "quit"),
    *("plus", "new_pane", "next_pane", "next_in_need", "close_pane"),
)
# Textual doesn't know these keys' characters, so it wouldn't leave them to a text field. Their
# actions have the keys' names.
UNKNOWN_CHARACTERS = {"slash": "/", "plus": "+"}

BINDINGS: list[BindingType] = [
    # One key under several names, so that the footer says where it leads.
    *(
        in_order(PANEL_KEY, f"switch_focus('{place}')", place, f"Go to the {place}")
        for place in ("panel", "pane", "queue", "blocked", "launcher")
    ),
    *(
        in_order(str(number), f"show_tab('{name}')", tooltip=f"Go to {name.title()}")
        for number, name in enumerate(TABS, 1)
    ),
    in_order("P,alt+s", "switch_preset", "preset", "Switch the preset"),
    Binding("plus", "plus", show=False, priority=True),
    in_order("right_square_bracket", "next_pane(1)", tooltip="Next pane"),
    in_order("left_square_bracket", "next_pane(-1)", tooltip="Previous pane"),
    in_order("exclamation_mark", "next_in_need", "next for you", "Next pane that needs you"),
    in_order("X", "close_pane", tooltip="Close this pane"),
    Binding("q", "quit", "quit"),
    Binding("slash", "slash", "commands", priority=True, system=True),
    in_order("ctrl+p", "palette"),
    in_order("question_mark", "help", "help"),
    in_order("f1", "help"),
]

HELP = f"""
## Everywhere

| Key | Does |
|---|---|
| `1` to `{len(TABS)}` | {", ".join(map(str.title, TABS))} |
| `ctrl+]` `F12` | Move between the pane and the panel |
| `/` `ctrl+p` | Every command, by name |
| `+` `X` | Open a new pane, or close this one |
| `[` `]` | Go to the previous or the next pane |
| `!` | Go to the next pane that needs you, or else to one that has finished |
| `P` | Switch the preset for the next run |
| `q` | Quit |
"""
