import os
import subprocess
from contextlib import contextmanager

import pytest

from enclave_tui.checkpoints.history import History
from enclave_tui.checkpoints.store import Limits, Store


class Project:
    """A workspace with its checkpoints, and runs that are only their first and last one."""

    def __init__(self, folder, limits=None):
        self.folder, self.limits = folder, limits or Limits()

    def limited(self, **limits):
        return Project(self.folder, Limits(**limits))

    def at(self, folder):
        return Project(folder, self.limits)

    @property
    def history(self):
        return History(str(self.folder), self.limits)

    def store(self):
        return Store(str(self.folder), self.limits)

    @contextmanager
    def run(self):
        store, run = self.store(), os.urandom(3).hex()
        first = store.take("start", "agent", run=run)
        yield lambda label="step": store.take("command", label, run=run, base=first)
        store.take("exit", "", run=run, base=first)
        store.save_cache()

    def sh(self, script):
        who = {f"GIT_{r}_{k}": "ann" for r in ("AUTHOR", "COMMITTER") for k in ("NAME", "EMAIL")}
        done = subprocess.run(
            ["sh", "-ec", script], cwd=self.folder, env=os.environ | who, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def changes(self, since=""):
        history = self.history
        base = history.find(since)
        return history.changes(base.root, history.now(base))

    def undo(self, *paths, to=""):
        history = self.history
        plan = history.plan_undo(history.find(to), paths)
        return plan, history.undo(plan)

    def state(self):
        """Every byte, mode and link."""
        found = {}
        for parent, folders, files in os.walk(self.folder):
            for path in (self.folder / parent / name for name in (*folders, *files)):
                held = (
                    os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
                )
                found[str(path.relative_to(self.folder))] = (path.lstat().st_mode, held)
        return found


@pytest.fixture
def project(workspace):
    return Project(workspace)
