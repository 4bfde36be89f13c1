"""Packages import one way, and the tests' folders follow the source's."""

import ast
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Each may import only those before it. A module belongs to the longest name that it starts with.
LAYERS = """
    presets base sbpl process settings settings.edit policy quarantine
    sandbox git_shim sandbox.linux sandbox.macos sandbox.backends sandbox.folder_watch
    decision credentials guard judge protocol agents explain blocked checkpoints run
    services.network services.credentials
    services.ports services.commands services.quarantine
    services.checkpoints services
    integrations doctor terminal widgets
    panel.shared panel.run panel.profile panel.presets panel.activity panel.doctor
    panel.changes panel
    cli __main__
""".split()  # noqa: SIM905
# These tests cut across the packages.
SUITES = {"boundary", "formats", "everyday", "mac_lane", "real_agents", "real_weft", "stress"}
MAX_MODULES = 26
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("enclave_tui."): path
    for folder in ("enclave_tui", "widgets")
    for path in (ROOT / folder).rglob("*.py")
    if path != ROOT / "enclave_tui/__init__.py"
}


def imports_of(path):
    """Every import in a file, also those inside functions and for type checking."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def rank(module):
    layers = [layer for layer in LAYERS if f"{module}.".startswith(f"{layer}.")]
    assert layers, f"Add the package of {module} to LAYERS."
    return LAYERS.index(max(layers, key=len))


def test_packages_import_one_way():
    upward = [
        f"{module} imports {name}"
        for module, path in SOURCES.items()
        for name in imports_of(path)
        if name.startswith("enclave_tui.") and name != "enclave_tui.__version__"
        if rank(name.removeprefix("enclave_tui.")) > rank(module)
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("library", "packages"), [("textual", {"panel", "widgets"}), ("pyghostty", {"terminal"})]
)
def test_a_library_stays_in_its_packages(library, packages):
    users = {
        module.partition(".")[0]
        for module, path in SOURCES.items()
        if any(name.startswith(library) for name in imports_of(path))
    }
    assert users == packages


def test_a_package_imports_nothing_by_itself():
    """An import in an __init__.py would slow down every launch that touches the package."""
    packages = [name for name in SOURCES if name.endswith("__init__") and name != "cli.__init__"]
    assert [name for name in packages if any(imports_of(SOURCES[name]))] == []


def test_no_folder_is_crowded():
    counts = Counter(path.parent for path in SOURCES.values() if path.stem != "__init__")
    del counts[ROOT / "enclave_tui/cli"]
    assert {folder: count for folder, count in counts.items() if count > MAX_MODULES} == {}


def test_the_tests_mirror_the_source():
    folders = {
        path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/*/**/test_*.py")
    }
    strays = [
        folder
        for folder in folders
        if folder.parts[0] not in SUITES and not (ROOT / "enclave_tui" / folder).is_dir()
    ]
    assert strays == []
