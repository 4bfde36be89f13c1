"""Finds the arguments that a grant for the start of a command must not let through."""

import os

from enclave_tui.base import data


def forcing_argument(argv: list[str], granted: int) -> str:
    """Returns the first word like --force among those after the first `granted`, or ""."""
    lists = data.load("builtin/host_commands")["forcing"]
    # A wrapper such as `env` or `sh -c` may come before the program.
    programs = {os.path.basename(word) for each in argv for word in each.split()}
    letters = {letter for name in programs for letter in lists["letters"].get(name, "")}
    is_push = {"git", "push"} <= programs
    is_script = argv[0].endswith("sh")
    for word in (w for each in argv[granted:] for w in (each.split() if is_script else [each])):
        name = word.partition("=")[0]
        if name.startswith("--"):
            # Git takes any start of an option that no other shares.
            options = lists["options"].split()
            forces = name.startswith("--force") or any(
                option == name or ("git" in programs and name[2:] and option.startswith(name))
                for option in options
            )
        elif name.startswith("-"):
            forces = not letters.isdisjoint(name)
        else:
            forces = is_push and name.startswith(("+", ":"))
        if forces:
            return word
    return ""
