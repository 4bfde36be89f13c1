"""The Presets tab's keys, and its help."""

from textual.binding import Binding, BindingType

from enclave_tui.widgets.keys import in_order

BINDINGS: list[BindingType] = [
    Binding("ctrl+s", "save", "save", tooltip="Save the settings"),
    Binding("escape", "leave_field", "leave field"),
    in_order("T", "trust", "trust", "Review this workspace's files"),
    in_order("y", "try_judge", "try judge", "Try the judge on two sample commands"),
    in_order("f", "show_form", "form", "Edit the settings in a form"),
    in_order("c", "test_command", "test", "Test a command against the guard and unboxexec"),
    in_order("p", "show_presets", "presets", "Go to the list of presets"),
    in_order("t", "show_toml", "TOML", "Edit the settings as TOML"),
    in_order("s", "next_scope", "scope", "Edit the next scope"),
    in_order("N", "show_section('network')", "network", "Edit the domains and ports"),
    in_order("R", "show_section('controls')", "review", "Edit the guard's rules"),
    in_order("J", "show_section('judge')", "judge", "Set up the judge"),
    in_order("u", "discard", "discard", "Discard the unsaved edits"),
    in_order("b", "other_backend", "back end", "Preview the other back end"),
    in_order("z", "zoom", "zoom", "Let the preview fill the tab, or undo that"),
    in_order("e", "edit_outside", "$EDITOR", "Open this file in $EDITOR"),
    in_order("n", "new_preset", "new preset", "Save as a new preset"),
]

HELP = """\
## Presets

Everything here applies to the **next run**. A running command keeps what it started with.

| Key | Does |
|---|---|
| `p` `f` `t` | go to the presets, the form, the TOML; `esc` leaves a text field |
| `N` `R` `J` | go to the network, the guard's rules, the judge |
| `enter` | use the preset for now; change a value; add to a list |
| `d` `r` `x` | on a preset: make it the default, rename, delete |
| `x` | in the form: remove the entry, or this scope's value |
| `s` | edit the next scope; the further right, the stronger |
| `ctrl+s` | see the diff and save; `u` discards |
| `n` | save as a new preset |
| `c` | test a command: the guard's ruling, and that of unboxexec |
| `y` | in the judge's rows: have it rule on two sample commands |
| `e` | open the scope's file, or your preset, in `$VISUAL` or `$EDITOR` |
| `b` `z` | preview the other back end; zoom the preview |

A first click points at a row, and a second changes it. The right-hand column names the scope
that set each value. `*` is unsaved, and `≠` is overridden by a stronger scope. A dim setting
needs another one first. In the preview, `+` marks what your unsaved edits add.
"""
