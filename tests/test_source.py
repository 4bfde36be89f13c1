"""Rules for the source as a whole, such as what a launch may import."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support import ENCLAVE, flags

from enclave_tui.base import locations
from enclave_tui.sandbox.prepare import isolated_python

PACKAGE = Path(__file__).parent.parent / "enclave_tui"
TOO_SLOW = {
    *("argparse", "asyncio", "dataclasses", "json", "re", "subprocess", "typing"),
    *("pygments", "pyghostty", "re2", "textual", "tomlkit"),
}


def imported(stderr):
    return {line.rpartition("|")[2].strip().split(".")[0] for line in stderr.splitlines()}


@pytest.mark.parametrize(
    ("settings", "needed"),
    [
        ('[network]\nallowed_domains = ["docs.python.org"]', set()),
        ('sandbox_profile = "(version 1)(allow default)"', {"re"}),
    ],
)
def test_a_run_imports_nothing_heavy(monkeypatch, settings, needed):
    # In a clone under /tmp, our own environment would be a hidden toolchain to look into.
    monkeypatch.setenv("PATH", os.environ["PATH"].partition(":")[2])
    config = Path(locations.config_folder(), "config.toml")
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(settings)
    # Without `site` and pip's script, which import `re` whatever we do.
    python, *words = isolated_python("enclave_tui.cli")
    argv = [python, "-X", "importtime", *words, "run", "--", "true"]
    # The first run also compiles: Python's bytecode, and our TOML. The second keeps the settings.
    for _ in range(2):
        subprocess.run(argv, capture_output=True, check=True)
    modules = imported(subprocess.run(argv, capture_output=True, text=True, check=True).stderr)
    assert "enclave_tui" in modules and modules & TOO_SLOW <= needed


def test_the_unboxexec_client_imports_next_to_nothing():
    script = """sed 's/ -ISc / -X importtime -ISc /' $(command -v enclave) > client
        sh client unboxexec -- true"""
    argv = [ENCLAVE, "run", *flags({"unboxexec_allowed_commands": ["true"]}), "sh", "-c", script]
    modules = imported(subprocess.run(argv, capture_output=True, text=True, check=True).stderr)
    assert "_socket" in modules and not modules & TOO_SLOW


@pytest.mark.parametrize(
    "pattern",
    [
        # Before 3.11.5, as on Debian 12, Python matches possessive groups wrongly.
        r"\)[*+?]\+",
        # Before 3.12 it can swallow a cancellation, and the run then never ends.
        r"asyncio\.wait_for",
        # Conda builds Python against a C library that is too old for these.
        r"os\.(memfd_create|pidfd_open)",
    ],
)
def test_nothing_relies_on_what_some_pythons_get_wrong(pattern):
    sources = [*PACKAGE.rglob("*.py"), *(PACKAGE / "widgets").glob("*.py")]
    assert [path.name for path in sources if re.search(pattern, path.read_text())] == []
