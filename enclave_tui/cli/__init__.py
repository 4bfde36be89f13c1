"""The command line: one module per subcommand, loaded on demand.

Each has `describe(parser)`, which adds its arguments, and `main(arguments)`, which returns the
exit status.
"""

import os
import sys

# A subcommand → its module and its line in --help.
COMMANDS = {
    "run": ("run", "run a command in the sandbox, in this terminal"),
    "ps": ("ps", "list the live runs"),
    "stop": ("stop", "end a live run"),
    "unboxexec": ("unboxexec", "from inside a run, ask to run a command on the host"),
    "requests": ("requests", "list the requests that are waiting"),
    "approve": ("approve", "allow a waiting request"),
    "deny": ("deny", "refuse a waiting request"),
    "allow": ("allow", "widen this workspace's live runs"),
    "grants": ("grants", "list or revoke remembered answers"),
    "quarantine": ("quarantine", "list, restore or discard what was set aside"),
    "changes": ("changes", "show what a run has changed"),
    "undo": ("undo", "put back what a run has changed"),
    "checkpoint": ("checkpoint", "take a checkpoint, or list them"),
    "prune": ("prune", "show the disk in use, and free that of vanished workspaces"),
    "log": ("log", "show what a run asked and what came of it"),
    "why": ("why", "say whether something is allowed, and by what"),
    "profile": ("profile", "print or lint the sandbox profile"),
    "config": ("config", "print the settings in force"),
    "trust": ("trust", "review, trust or distrust this workspace's files"),
    "doctor": ("doctor", "check this machine and prove the boundary"),
    "init": ("init", "create enclave.toml"),
    "init-local": ("init", "create enclave.local.toml"),
    "init-user": ("init", "create your user config"),
    "import": ("import_", "convert another sandbox's settings"),
    "skill": ("skill", "print or install the skill that teaches an agent about enclave"),
    "hook": ("hook", "answer an agent's hook, or install the plugin for OpenCode"),
    "completion": ("completion", "print a shell's completion script"),
    "version": ("version", "print the version"),
}


def main() -> int:
    _refuse_windows()
    words = sys.argv[1:]
    if words[:2] == ["unboxexec", "--"] and words[2:]:
        # An agent's usual call has no options, and argparse would double its time.
        from enclave_tui.protocol.unboxexec_client import unboxexec

        return unboxexec(words[2:])
    if words[:1] == ["hook"] and len(words) == 2:
        from enclave_tui.agents.dialects import EVENTS
        from enclave_tui.agents.hook_client import hook

        if words[1] in EVENTS:
            return hook(words[1])
    _ignore_workspace_modules()
    if words[:1] == ["run"]:
        import gc

        # Collections during the imports find nothing and take 3 ms. The servers turn it back on.
        gc.disable()
        _fill_closed_streams()
        _pin_code()
        from enclave_tui.credentials.anchor import start_anchor_if_likely

        start_anchor_if_likely(words[1:])
        if words[1:] and (words[1] == "--" or not words[1].startswith("-")):
            from enclave_tui.cli.run import main_without_options

            return main_without_options(words[2:] if words[1] == "--" else words[1:])
    from enclave_tui.cli.dispatch import dispatch

    return dispatch(words)


def panel_main() -> int:
    _refuse_windows()
    _ignore_workspace_modules()
    _pin_code()
    from enclave_tui.cli.dispatch import dispatch_panel

    return dispatch_panel(sys.argv[1:])


def _fill_closed_streams() -> None:
    """Open the closed streams, or one of our own channels would take a stream's number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _pin_code() -> None:
    from enclave_tui.base.pinning import pin_code

    pin_code()


def _refuse_windows() -> None:
    if sys.platform in ("win32", "cygwin"):
        sys.exit("enclave needs macOS or Linux. On Windows, install it inside WSL 2.")


def _ignore_workspace_modules() -> None:
    """Drops the workspace from sys.path, where a sandbox could plant a module for us."""
    search_path = os.environ.get("PYTHONPATH")
    if search_path is None:
        return
    from enclave_tui.base.paths import is_within

    named = {os.path.abspath(entry) for entry in search_path.split(":")}
    here = os.path.realpath(".")
    sys.path[:] = [
        entry
        for entry in sys.path
        if not (os.path.abspath(entry) in named and is_within(os.path.realpath(entry), here))
    ]
