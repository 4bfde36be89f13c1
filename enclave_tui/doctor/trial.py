"""A throwaway home and workspace, in which the real `enclave run` starts."""

import glob
import os
import site
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Self

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within, programs_named, resolve
from enclave_tui.policy.build import build_policy, workspace_problem
from enclave_tui.protocol import directory, folder
from enclave_tui.sandbox.availability import Unavailable, cause_and_fix
from enclave_tui.settings.settings import Layer, Settings

ENCLAVE_RUN = (sys.executable, "-P", "-m", "enclave_tui", "run")
PATIENCE_SECONDS = 20
_BASES = ("/var/tmp", "~")
# What Python or the launch's own diagnosis needs. Nothing else of the user's goes in.
_KEPT = ("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH", "PYTHONHOME", "ENCLAVE_SANDBOX")


def bubblewrap_for(settings: Settings) -> str:
    """Finds the bubblewrap that these settings would use, which their sandbox can't write.

    A trial has another workspace, so by itself it would trust one planted in the user's.
    """
    found = list(programs_named("bwrap"))
    workspace = settings.workspace
    if not found or workspace_problem(workspace):
        return next(iter(found), "")
    layers = [*settings.layers, Layer("flags", "", {"sandbox.enabled": True})]
    try:
        from enclave_tui.sandbox.linux.start import find_bubblewrap

        return find_bubblewrap(build_policy(Settings(workspace, layers, settings.profile_text)))
    except Unavailable:
        return ""
    except (EnclaveError, OSError):
        return next((program for program in found if not _leads_into(program, workspace)), "")


def _leads_into(path: str, workspace: str) -> bool:
    real, links = resolve(path)
    return any(is_within(each, workspace) for each in (real, *links))


def _can_hold_fixtures(base: str) -> bool:
    """Tells whether a folder is outside temporary space, and lets a launcher run from it."""
    if is_within(base, os.path.realpath("/tmp")) or not os.access(base, os.W_OK):
        return False
    return not os.statvfs(base).f_flag & getattr(os, "ST_NOEXEC", 0)


class Trial:
    def __init__(self, bubblewrap: str) -> None:
        bases = (os.path.realpath(os.path.expanduser(base)) for base in _BASES)
        base = next(filter(_can_hold_fixtures, bases), None)
        # In temporary space a launch can still be tried, but a refusal wouldn't prove a rule.
        self.conclusive = base is not None
        self.root = os.path.realpath(tempfile.mkdtemp(prefix="enclave-trial-", dir=base))
        self.home = f"{self.root}/home"
        self.workspace = f"{self.home}/project"
        self.control_folder = f"{self.root}/enclave"
        self.environment = {
            **{name: os.environ[name] for name in _KEPT if name in os.environ},
            "HOME": self.home,
            "XDG_RUNTIME_DIR": self.root,
            "PATH": os.path.dirname(bubblewrap) or self.root,
            # So that Python still finds us after `pip install --user`.
            "PYTHONUSERBASE": site.getuserbase(),
        }
        named = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(":")))
        if still_used := [entry for entry in named if entry in sys.path]:
            self.environment["PYTHONPATH"] = ":".join(still_used)

    def __enter__(self) -> Self:
        os.makedirs(self.workspace)
        os.mkdir(self.control_folder, 0o700)
        return self

    def __exit__(self, *_: object) -> None:
        # A run that was killed leaves its socket, which names its folder.
        for name in glob.glob("*.run", root_dir=self.control_folder):
            folder.remove(locations.run_folder(directory.run_of(name)[0]))
        folder.remove(self.root)

    def launch_problem(self, flags: Sequence[str] = (), script: str = ":") -> Unavailable | None:
        """Runs a shell script with `enclave run`, and returns why it failed, if it did."""
        try:
            attempt = subprocess.run(
                [*ENCLAVE_RUN, *flags, "--", "/bin/sh", "-c", script],
                cwd=self.workspace,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                start_new_session=True,
                timeout=PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return launch_failure(f"The sandbox didn't start within {PATIENCE_SECONDS} seconds.")
        return launch_failure(attempt.stderr) if attempt.returncode else None


def launch_failure(stderr: str) -> Unavailable:
    cause, fix = cause_and_fix(stderr.strip().removeprefix("enclave: "))
    return Unavailable(cause or "The run ended, and gave no reason.", fix or "enclave run -- true")


def sandbox_problem(settings: Settings | None = None) -> Unavailable | None:
    """Tries a real launch on throwaway folders, so it can't disagree with one.

    The settings, by default those of the current folder, say which bubblewrap may be trusted.
    """
    try:
        with Trial(bubblewrap_for(settings or Settings(os.getcwd(), ()))) as trial:
            return trial.launch_problem()
    except OSError as error:
        return Unavailable(f"No sandbox could be tried: {error}.", "enclave doctor")
