"""Every test gets a scratch home, a workspace in it and a clean environment."""

import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from cleanup_support import end_processes, remove
from hypothesis import settings
from pane_support import end_panes

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Started with & or nohup, we would hand ignored signals down to every program under test.
for name in ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTSTP", "SIGTTIN", "SIGTTOU"):
    if signal.getsignal(signal.Signals[name]) == signal.SIG_IGN:
        signal.signal(signal.Signals[name], signal.SIG_DFL)

# pytest imports readline, which exports these without telling `os.environ`.
for name in ("COLUMNS", "LINES"):
    os.unsetenv(name)

HOST_ENVIRONMENT = dict(os.environ)
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/opt/homebrew/bin"


@pytest.fixture
def host_environment():
    """The environment that pytest started with, for tests that need the package index."""
    return dict(HOST_ENVIRONMENT)


@pytest.fixture
def scratch():
    """A folder outside /tmp, which is private in a sandbox, with room for socket names."""
    folder = Path(tempfile.mkdtemp(prefix="et-", dir="/var/tmp")).resolve()
    yield folder
    end_processes(folder)
    remove(folder)


@pytest.fixture(autouse=True)
def home(scratch, monkeypatch):
    folder = scratch / "home"
    folder.mkdir()
    (scratch / "run").mkdir(mode=0o700)
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in {
        "HOME": str(folder),
        "LANG": "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8",
        "PATH": f"{Path(sys.executable).parent}:{SYSTEM_PATH}",
        "SHELL": "/bin/bash",
        "TERM": "xterm-256color",
        "USER": "ann",
        "XDG_RUNTIME_DIR": str(scratch / "run"),
    }.items():
        monkeypatch.setenv(name, value)
    yield folder
    # Panes outlive their panel, but not their test.
    end_panes(scratch / "run/enclave")


@pytest.fixture(autouse=True)
def workspace(home, monkeypatch):
    folder = home / "src" / "shop"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def readable_home(home, monkeypatch):
    """For tests of the rules that apply inside a home folder that isn't hidden."""
    monkeypatch.setenv("ENCLAVE_SETTINGS", 'filesystem.home = "readable"')
