"""Creates what a launch needs on disk."""

import os
import sys

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import write_atomically
from enclave_tui.base.system import SYSTEM
from enclave_tui.policy import installation
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Rule

# The package's parent may be the workspace, so it stays on the path for this one import only.
IMPORT_US = (
    f"import sys; sys.path.append({os.path.dirname(installation.PACKAGE_FOLDER)!a}); "
    "import enclave_tui; sys.path.pop()"
)


def isolated_python(module: str) -> list[str]:
    """Runs a module's main() where no variable and no folder can supply the code."""
    code = (
        f"{IMPORT_US}; sys.path += {installation.libraries()!a}; "
        f"from {module} import main; sys.exit(main())"
    )
    return [sys.executable, "-ISc", code]


def write_launchers() -> None:
    """Writes our programs for a run's PATH. They skip `site`, half of Python's start-up."""
    browser = "open" if SYSTEM == "darwin" else "xdg-open"
    programs = {
        f"{installation.launcher_folder()}/enclave": "cli",
        f"{installation.browser_folder()}/xdg-open": "protocol.login_client",
        f"{installation.browser_folder()}/{browser}": "protocol.login_client",
        f"{installation.pnpm_folder()}/pnpm": "protocol.pnpm_client",
    }
    for path, module in programs.items():
        if not os.path.exists(path):
            write_launcher(path, module)


def write_launcher(path: str, module: str) -> None:
    import shlex
    from importlib import import_module

    script = f'#!/bin/sh\nexec {shlex.join(isolated_python(f"enclave_tui.{module}"))} "$@"\n'
    write_atomically(path, os.fsencode(script), mode=0o700)
    # uv installs no bytecode, and a sandbox can't save any for what only it imports.
    for needed in (module, "cli.unboxexec", "agents.hook_client"):
        import_module(f"enclave_tui.{needed}")
    if SYSTEM == "linux":
        import_module("enclave_tui.sandbox.linux.init")


def create_missing(policy: Policy) -> None:
    rules = [rule for rule in policy.writes if policy.is_created(rule)]
    for rule in rules:
        if rule.allow and not os.path.lexists(rule.path):
            _create(rule)

    def write(path: str, content: bytes) -> None:
        # What goes with the run is not worth waiting for the disk.
        durable = not path.startswith(f"{policy.run_folder}/")
        write_atomically(path, content, follow_links=False, durable=durable)

    for path, content in policy.fresh_files.items():
        write(path, content)
    for new, old in policy.copies.items():
        if not os.path.lexists(new) and os.path.isfile(old):
            with open(old, "rb") as original:
                write(new, original.read())
    for rule in rules:
        if not rule.allow and not os.path.lexists(rule.path):
            _create(rule)
    for path, text in policy.first_files.items():
        if not os.path.lexists(path) and not policy.can_influence(path):
            write_atomically(path, text.encode())
    for place, target in policy.private_links.items():
        wanted = target if os.path.exists(target) and not _is_denied(policy, target) else ""
        if wanted != (os.readlink(place) if os.path.islink(place) else ""):
            _link(place, wanted, locations.project_cache(policy.workspace))


def _is_denied(policy: Policy, path: str) -> bool:
    """Tells whether the user hides a path, so that a link to it would only be in the way."""
    rule = policy.reads.deciding(path)
    return not rule.allow and rule.source == "filesystem.deny_read"


def _link(place: str, target: str, root: str) -> None:
    """Makes, changes or removes a link in a sandbox's own folder, following no link on the way."""
    *folders, name = os.path.relpath(place, root).split("/")
    descriptors = []
    try:
        descriptors.append(os.open(root, os.O_RDONLY | os.O_DIRECTORY))
        for folder in folders:
            if not os.access(folder, os.F_OK, dir_fd=descriptors[-1]):
                os.mkdir(folder, dir_fd=descriptors[-1])
            flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
            descriptors.append(os.open(folder, flags, dir_fd=descriptors[-1]))
        if os.path.islink(place):
            os.unlink(name, dir_fd=descriptors[-1])
        if target:
            os.symlink(target, name, dir_fd=descriptors[-1])
    except OSError:
        # The folder is the sandbox's own: if it has made a mess of it, only it does without.
        return
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _create(rule: Rule) -> None:
    try:
        if rule.if_missing == "folder":
            mode = 0o777 if rule.source == "filesystem.allow_write" else 0o700
            os.makedirs(rule.path, mode, exist_ok=True)
            return
        os.makedirs(os.path.dirname(rule.path), exist_ok=True)
        with open(rule.path, "x") as file:
            file.write("{}\n" if rule.path.endswith(".json") and not rule.allow else "")
    except FileExistsError:
        return
    except OSError as error:
        raise EnclaveError(f"Can't create {rule.path} ({rule.source}): {error.strerror}.") from None
