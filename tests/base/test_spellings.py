"""Paths are compared as their volume compares them, on one that ignores case and on others."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unicodedata import normalize

import pytest
from support import enclave, sandboxed, write

from enclave_tui.base import locations
from enclave_tui.base.paths import PathSet, ends_with, is_within, real_path, same_path
from enclave_tui.base.workspaces import workspace_at
from enclave_tui.decision.grants import GrantStore, new_grant
from enclave_tui.decision.kinds import HostCommand, Write
from enclave_tui.quarantine.rules import kind_of
from enclave_tui.settings import globs, trust

COMPOSED, DECOMPOSED = (normalize(form, "café") for form in ("NFC", "NFD"))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs a volume that minds case")


@pytest.fixture
def drive(scratch):
    """A folder on a real volume that ignores case: a Mac's own, or NTFS through FUSE."""
    folder, image = scratch / "drive", scratch / "drive.img"
    folder.mkdir()
    if (scratch / "DRIVE").exists():
        yield folder
        return
    make = shutil.which("mkntfs", path="/usr/sbin:/sbin:/usr/bin")
    if not (make and os.geteuid() == 0 and os.path.exists("/dev/fuse")):
        pytest.skip("needs root, FUSE and ntfs-3g")
    with open(image, "wb") as file:
        file.truncate(8 << 20)
    subprocess.run([make, "-qFf", image], check=True, capture_output=True)
    if subprocess.run(["lowntfs-3g", "-o", "ignore_case,permissions", image, folder]).returncode:
        pytest.skip("can't mount through FUSE")
    yield folder
    subprocess.run(["umount", "-l", folder], check=True)


@pytest.fixture
def shop(drive, monkeypatch):
    """The workspace, in a home folder on that volume."""
    folder = drive / "ann/shop"
    folder.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.chdir(folder)
    return folder


def test_every_spelling_of_a_file_is_one_path(drive):
    write(drive / f"src/{COMPOSED}")
    (drive / "link").symlink_to("SRC")
    assert real_path(f"{drive}/LINK/{COMPOSED.upper()}/New") == f"{drive}/src/{COMPOSED}/New"
    assert is_within(f"{drive}/SRC/NEW/file", f"{drive}/src/new")
    assert ends_with(f"{drive}/src/.GIT/Hooks", ".git/hooks")
    assert f"{drive}/Src" in PathSet([f"{drive}/src"])
    assert PathSet([f"{drive}/src"]).covers(f"{drive}/SRC/new")
    assert not PathSet([f"{drive}/src"]).covers(f"{drive}/SRC2")
    assert not is_within(f"{drive}/SRC2", f"{drive}/src")
    assert globs.Finder().matches(str(drive), "**/CAF*") == [f"{drive}/src/{COMPOSED}"]
    assert globs.matches("*.pem", "KEY.PEM", str(drive))


@on_linux
def test_names_that_the_volume_tells_apart_stay_apart(drive, workspace):
    assert not same_path(f"{drive}/{COMPOSED}", f"{drive}/{DECOMPOSED}")
    for name in ("one", "ONE", "alone", COMPOSED, DECOMPOSED):
        write(workspace / name)
    os.link(workspace / "alone", workspace / "aLONE")
    pairs = [("one", "ONE"), ("alone", "ALONE"), ("alone", "aLONE"), ("new", "NEW")]
    for pair in (*pairs, (COMPOSED, DECOMPOSED), (COMPOSED, COMPOSED.upper())):
        paths = [f"{workspace}/{name}" for name in pair]
        assert not same_path(*paths)
        assert list(map(real_path, paths)) == paths
    assert not globs.matches("*.pem", "KEY.PEM", str(workspace))


def test_a_mac_ignores_unicode_form_even_where_it_minds_case(workspace, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        assert is_within(f"{workspace}/{DECOMPOSED}/file", f"{workspace}/{COMPOSED}")


@pytest.mark.parametrize("present", [True, False])
@pytest.mark.parametrize("name", [".zshrc", ".ssh/config", "other/.git/hooks/x", "b/.mcp.json"])
def test_no_spelling_of_a_hazard_is_granted_without_the_danger_flag(shop, name, present):
    if present:
        write(shop.parent / name)
    refused = enclave("allow", "--always", "--write", f"~/{name.upper()}")
    assert refused.returncode and "--danger" in refused.stderr
    assert not GrantStore(str(shop)).all()


def test_trust_and_unboxexec_hold_under_another_spelling(shop):
    write(shop / "enclave.toml", 'unboxexec_allowed_commands = ["^pwd"]\n')
    assert enclave("trust", "--yes").returncode == 0
    other = str(shop.parent / "SHOP")
    ran = enclave("run", "--", "enclave", "unboxexec", "--dir", other, "--", "pwd", cwd=other)
    assert (ran.returncode, ran.stdout.lower()) == (0, f"{shop}\n".lower()), ran.stderr


def test_what_was_stored_under_another_spelling_still_acts(shop):
    other = str(shop.parent / "SHOP")
    (shop.parent / "notes").mkdir()
    GrantStore(other).add(new_grant("always", Write(f"{shop.parent}/NOTES")))
    GrantStore(str(shop)).add(new_grant("always", Write(f"{shop.parent}/more")))
    trust.grant(other, {"enclave.toml": {"network.mode": "none"}})
    write(shop / "enclave.toml", 'network.mode = "none"\n')
    write(Path(locations.private_settings(other)), 'env.set.KEPT = "kept"\n')
    write(Path(locations.project_state(other), "logs/old.jsonl"), "")
    assert workspace_at(other) == str(shop)
    assert len(GrantStore(str(shop)).all()) == 2
    assert Path(locations.project_state(str(shop)), "logs/old.jsonl").exists()
    ran = enclave("run", "--", "sh", "-c", "echo $KEPT > ~/notes/new")
    assert (shop.parent / "notes/new").read_text() == "kept\n", ran.stderr


@on_linux
def test_a_launch_says_when_a_mount_covers_only_one_spelling(shop, workspace):
    for folder, is_open in ((shop, True), (workspace, False)):
        kept = write(folder / "kept", "made up")
        ran = sandboxed("echo x >KEPT", {"filesystem.deny_write": ["kept"]}, cwd=folder)
        assert ("ignores case" in ran.stderr) == (kept.read_text() != "made up") == is_open


@on_linux
@pytest.mark.parametrize(
    ("secret", "settings", "starts"),
    [
        (".env", {"filesystem.deny_read": [".env"]}, False),
        (".env", {"filesystem.deny_read": ["**/.env"]}, False),
        ("keys/one", {"filesystem.deny_read": ["keys"]}, True),
        ("../.netrc", {"filesystem.home": "readable"}, False),
        ("../.netrc", {}, True),
    ],
)
def test_no_spelling_reads_a_hidden_file(shop, secret, settings, starts):
    write(shop / secret, "made up")
    ran = sandboxed(f"cat {secret.upper()}; cat {secret}; echo ran", settings, cwd=shop)
    assert ran.stdout == ("ran\n" if starts else ""), ran.stderr
    assert ("can't be hidden" in ran.stderr) != starts


def test_the_quarantine_knows_a_name_in_every_spelling_that_a_mac_accepts():
    assert kind_of(".MCP.j\N{LATIN SMALL LETTER LONG S}on") == kind_of(".mcp.json") == "always"


def test_a_host_commands_grant_covers_its_folder_in_any_spelling(shop):
    granted = HostCommand(["pwd"], "/bin/pwd", str(shop.parent / "SHOP"), {})
    assert granted.covers(HostCommand(["pwd"], "/bin/pwd", str(shop), {}), prefix=False)
    assert not granted.covers(HostCommand(["pwd"], "/bin/pwd", str(shop.parent), {}), prefix=False)
