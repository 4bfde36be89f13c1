"""The Profile tab's keys, and its help."""

from textual.binding import Binding, BindingType

from enclave_tui.widgets.keys import in_order

BINDINGS: list[BindingType] = [
    Binding("escape", "leave_field", "done"),
    Binding("ctrl+s", "save", "save", tooltip="Save the profile"),
    in_order("a", "ask", "ask", "Ask what the profile allows"),
    in_order("e", "edit", "edit", "Edit the profile"),
    in_order("e", "start_custom", "customise", "Start a custom profile from the generated one"),
    in_order("i", "in_force", "in force", "Show the profile in force"),
    in_order("r", "other_run", "other run", "Show the live run's profile, or the next run's"),
    in_order("f", "finding(1)", "finding", "Go to the next finding"),
    Binding("f8", "finding(1)", "finding"),
    in_order("F", "finding(-1)", tooltip="Go to the previous finding"),
    in_order("v", "values", "values", "Show parameters or their values"),
    in_order("b", "backend", "back end", "Show Seatbelt or bubblewrap"),
    in_order("o", "open", "open", "Open a profile file"),
    in_order("w", "whole", "whole", "Show or hide what is appended to the custom profile"),
    in_order("x", "export", "export", "Export what is shown to a file"),
    in_order("D", "define", "parameter", "Set a parameter"),
    in_order("S", "save_to_scope", "to scope", "Save to a scope, as the custom profile"),
    in_order("u", "discard", "discard", "Discard the unsaved edit"),
    in_order("s", "summary", "summary", "Go to the summary"),
    in_order("l", "findings", tooltip="Go to the list of findings"),
    in_order("G", "drop_custom", tooltip="Go back to a generated profile"),
    in_order("z", "zoom", "zoom", "Let the editor fill the tab, or undo that"),
]

HELP = """\
## Profile

What Seatbelt is given on a Mac, and what Linux makes of it. Edits apply to the **next run**.

| Key | Does |
|---|---|
| `a` | ask: `write ~/notes`, `connect example.com`, `run git push` |
| `e` `esc` | edit; stop. On the generated profile, `e` starts a custom one |
| `v` `b` | parameters or their values; Seatbelt or bubblewrap |
| `w` | a custom profile with the rest of the boundary appended |
| `f` `F` | go to the next finding, the previous one; `f8` while editing |
| `s` `l` | go to the summary, the findings; `enter` goes to an entry's line |
| `o` `i` | open a `.sb` file; go back to the profile in force |
| `r` | the live run's profile or the next run's, when they differ |
| `D` | set a parameter of an opened file |
| `ctrl+s` | save; `u` discards the edit |
| `S` `x` | save to a scope, as the custom profile; export what is shown |
| `G` `z` | go back to a generated profile; let the editor fill the tab |

In the margin, `✗` is an error, `!` a warning, and `▶` the rule that decides. Domains
and commands are in no profile: the allow-list and the guard answer for them, grants included.
"""
