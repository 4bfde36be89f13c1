"""Replacing the installed copy leaves live runs and panels working."""

import os
import subprocess
import sys
import zipfile

from pane_support import listed
from panel_support import SHELL
from support import LiveShell, Terminal, flags, wait_for
from test_install import TOOLS, checkout, run, wheel_from  # noqa: F401


def next_release(wheel, folder):
    """A wheel none of whose modules can be imported beside one of the release before."""
    folder.mkdir()
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(folder / wheel.name, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name == "enclave_tui/__init__.py":
                data += b"\nIS_NEXT = True\n"
            elif name.endswith(".py"):
                data += b"\nfrom enclave_tui import IS_NEXT\n"
            new.writestr(name, data)
    return folder / wheel.name


def test_an_upgrade_under_a_live_run_and_panel(checkout, scratch, home, workspace):  # noqa: F811
    wheel, tool = wheel_from(checkout, scratch), home / ".local/share/tool"
    install = (TOOLS / "uv", "pip", "install", "--offline", "--no-deps", "--python", tool)
    run(TOOLS / "uv", "venv", "--offline", "--python", sys.executable, tool)
    run(*install, wheel)
    (libraries,) = tool.glob("lib/*/site-packages")
    (libraries / "locked.pth").write_text(next(p for p in sys.path if p.endswith("site-packages")))
    allowed = flags({"unboxexec_allowed_commands": ["expr"]})
    wide = flags({"filesystem.allow_write": ["~/.local"]})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with (
        subprocess.Popen(
            [tool / "bin/enclave", "run", *allowed, *wide, "sh"], text=True, **pipes
        ) as live,
        Terminal(str(tool / "bin/enclave-tui"), *allowed, "--", *SHELL) as panel,
    ):
        shell = LiveShell(live)
        assert shell("true").returncode == 0
        panel.resize(30, 120)
        panel.expect("ready>")
        (first_copy,) = (home / ".local/state/enclave/code").iterdir()
        for path in ("enclave_tui/__init__.py", "enclave_tui/new.py", "new.py", "../new"):
            assert shell(f"echo '# planted' >>{first_copy}/{path}").returncode

        run(*install, "--reinstall", next_release(wheel, scratch / "next"))
        assert "IS_NEXT" in (libraries / "enclave_tui/run/queue.py").read_text()

        assert shell("enclave unboxexec -- expr 40 + 2").stdout == "42\n"
        panel.type("enclave unboxexec -- expr 4000 + 242\r")
        panel.expect("4242")
        # Each tab is imported when it is first shown.
        panel.type("\x1d4")
        panel.expect("Grants")
        panel.type("3")
        panel.expect("Next run")
        shell.finish()
        assert live.returncode == 0
    # The new release shows the old one's pane.
    with Terminal(str(tool / "bin/enclave-tui")) as panel:
        panel.resize(30, 120)
        panel.expect("4242")
        panel.type("exit 7\r")
        panel.expect("exited 7")
    wait_for(lambda: not listed())
    # The next launch removes the copy that nothing uses any longer.
    os.utime(first_copy, (0, 0))
    wait_for(
        lambda: subprocess.run([tool / "bin/enclave", "run", "true"]) and not first_copy.exists()
    )
    assert len(list(first_copy.parent.iterdir())) == 1
