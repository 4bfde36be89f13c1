"""One policy, two back ends: the Policy, the rendered profile and bubblewrap give one verdict."""

import json
import os
import shutil
import sys

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from support import enclave, flags, write

from enclave_tui.base.errors import EnclaveError
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import profile_parameters
from enclave_tui.policy.rules import Access
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.settings.scopes import Selection, load_settings

NAMES = ["a b", 'q"uote', "it's", "[id]", "(p)", "back\\slash", "é.d", "$x+", "a;b#", "-", "n\nl"]
ROOTS = ["src/shop", "src/other", "data", ".ssh"]
KEYS = [f"filesystem.{key}" for key in ("allow_write", "deny_write", "allow_read", "deny_read")]
PROBE = """
import json, os, sys
def opens(path, flags):
    try:
        os.close(os.open(path, flags))
    except OSError:
        return False
    return True
print(json.dumps([[opens(p, os.O_RDONLY), opens(p, os.O_WRONLY)] for p in sys.argv[1:]]))
"""


@st.composite
def cases(draw):
    outer, inner, other = draw(
        st.lists(st.sampled_from(NAMES), min_size=3, max_size=3, unique=True)
    )
    below = [
        "f.txt",
        f"{outer}/f.txt",
        f"{outer}/{inner}/f.txt",
        f"{outer}/{inner}/k.pem",
        f"{other}/k.pem",
    ]
    files = [f"{root}/{name}" for root in ROOTS for name in below]
    endings = ["", f"/{outer}", f"/{outer}/", f"/{outer}/{inner}", f"/{other}/k.pem", "/f.txt"]
    endings += ["/**/*.pem", "/*/f.txt", f"/{outer}/**", "/missing/deep"]
    starts = [*(f"~/{root}" for root in ROOTS), ".", "../other", "~/link"]
    entry = st.builds(str.__add__, st.sampled_from(starts), st.sampled_from(endings))
    chosen = {key: draw(st.lists(entry, max_size=3)) for key in KEYS}
    chosen["filesystem.home"] = draw(st.sampled_from(["readable", "hidden"]))
    chosen["sandbox.workspace"] = draw(st.sampled_from(["read-write", "read-write", "read-only"]))
    return files, draw(st.sampled_from(ROOTS)), chosen


def verdicts(policy, paths):
    accesses = map(policy.access, paths)
    return [[access in (Access.READ, Access.WRITE), access is Access.WRITE] for access in accesses]


@pytest.fixture
def odd_home(scratch, monkeypatch):
    home = scratch / 'o\'dd "h[o]me" (1)'
    monkeypatch.setenv("HOME", str(home))
    return home


# Each example starts a sandbox, so on a busy machine they outlast the usual limit.
@pytest.mark.timeout(600)
@settings(
    max_examples=int(os.environ.get("ENCLAVE_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
@given(cases())
def test_policy_profile_and_sandbox_agree(odd_home, case):
    files, linked, chosen = case
    shutil.rmtree(odd_home, ignore_errors=True)
    paths = [str(write(odd_home / name, "made-up")) for name in files]
    (odd_home / "link").symlink_to(linked)
    (odd_home / "src/shop/shortcut").symlink_to(odd_home / "data/f.txt")
    workspace = str(odd_home / "src/shop")
    assignments = tuple(flag.removeprefix("--set=") for flag in flags(chosen))
    merged = load_settings(Selection(workspace, assignments=assignments))
    try:
        policy, for_mac = build_policy(merged), build_policy(merged, system="darwin")
    except EnclaveError:
        assume(False)
    probed = [*paths, f"{workspace}/shortcut"]
    real = list(map(os.path.realpath, probed))
    expected = dict(zip(probed, verdicts(policy, real), strict=True))

    decider = Decider(evaluate(seatbelt.profile(for_mac), profile_parameters(for_mac)))
    operations = ("file-read-data", "file-write-data")
    by_profile = [
        [decider.decide(op, path).verdict == "allow" for op in operations] for path in real
    ]
    assert dict(zip(probed, by_profile, strict=True)) == expected

    command = [sys.executable, "-IS", "-c", PROBE, *probed]
    result = enclave("run", *flags(chosen), "--", *command, cwd=workspace)
    assert result.returncode == 0, result.stderr
    assert dict(zip(probed, json.loads(result.stdout), strict=True)) == expected
