"""What `?` says on the Run tab."""

_PARTS = {
    "panes": """
## Panes

A pane runs an agent, a shell or any command in a sandbox. What it asks for, and what was blocked,
comes to this panel for you to allow. A running pane takes every key but `ctrl+]` and `F12`, which
lead out of it and back.

Each pane has its own folder and preset, and runs on out of sight. In the strip above it, `●` counts
its waiting requests.

| Key | Does |
|---|---|
| `z` | Zoom it |
| `x` | Stop its command |
| `r` `n` | Once the command has ended: run it again, or go back to the launcher |
| `f` | In the launcher: choose the folder |
| `T` | In the launcher: trace the run, to list even refusals that a program hides |
| `esc` | Go back to it |
""",
    "queue": """
## Answering a request

| Key | Does |
|---|---|
| `a` | Allow it once |
| `s` | Allow it for the rest of that run |
| `A` | Allow it always, in that project |
| `d` | Deny it |
| `D` | Deny it with a message that the command prints |
| `w` | Widen `s` and `A` to a host's `*.domain`, or to a command's first words |
| `enter` | See all of it |
| `↑` `↓` | Select another |

These keys wake a moment after a card appears. On a card, `↳` continues the word above, `␣` is a
space and `↵` ends a line.
""",
    "blocked": """
## Blocked: `b`

What a sandbox refused, with warnings and denied requests. The list holds still while you are in it.

| Key | Does |
|---|---|
| `a` | Allow the folder or host shown, for the rest of that run |
| `A` | Allow it always, in that project. This works after the run has ended |
| `enter` | See all of the row |
| `h` | Show or hide harmless noise |
| `g` | Suggest the settings that would have let that run through |
""",
    "network": """
## Network: `N`

Hosts contacted, and ports that listen inside. `p` publishes the selected port on this machine's
localhost, or withdraws it.
""",
}


def run_help(first: str) -> str:
    return "".join(_PARTS[name] for name in dict.fromkeys([first, *_PARTS]))
