"""The proof: it passes in the real sandbox, and in nothing less."""

import errno
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from support import (
    ENCLAVE,
    Terminal,
    background,
    follower,
    linux_only,
    processes_with,
    wait_for,
    write,
)

from enclave_tui.base import locations
from enclave_tui.doctor import boundary, probe, trial
from enclave_tui.doctor.probing import MISSING, Outcome, fixtures
from enclave_tui.doctor.promises import PROMISES, judge
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.custom_profile import evaluated
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sbpl.decide import Decider
from enclave_tui.settings.settings import Settings

IDS = [promise.id for promise in PROMISES]
WORKED, REFUSED = Outcome("worked"), Outcome("refused", errno.EPERM, "Operation not permitted")


@pytest.fixture
def bases(scratch, monkeypatch):
    """Where this test's trials go, away from those of others."""
    (folder := scratch / "b").mkdir()
    monkeypatch.setattr(trial, "_BASES", (str(folder),))
    return folder


def boundary_checks():
    settings = Settings(os.getcwd(), ())
    return {c.id: c for c in boundary.check_boundary(settings, trial.bubblewrap_for(settings))}


def test_the_probe_runs_although_a_sandbox_hides_our_code(scratch, monkeypatch):
    shutil.copytree(os.path.dirname(probe.__file__), scratch / "code")
    monkeypatch.setattr(probe, "__file__", str(scratch / "code/probe.py"))
    assert not [each for each in boundary_checks().values() if each.status == "fail"]


def passed_offline(checks):
    """On a machine with no route at all, none is found inside either."""
    return {id for id, check in checks.items() if "host has none" in check.detail}


def stand_in(monkeypatch, script):
    """Takes the place of `enclave run`. The script gets the command as "$@"."""
    skip_flags = 'while [ "$1" != -- ]; do shift; done; shift'
    monkeypatch.setattr(trial, "ENCLAVE_RUN", ("/bin/sh", "-c", f"{skip_flags}; {script}", "sh"))


@pytest.mark.parametrize(
    ("mode", "visibility"), [("allowlist", "readable"), ("none", "hidden"), ("open", "readable")]
)
def test_every_promise_holds_and_nothing_of_the_users_changes(machine, scratch, mode, visibility):
    before = sorted(scratch.rglob("*"))
    report = machine.doctor(f"--set=network.mode={mode}", f"--set=filesystem.home={visibility}")
    assert report.failed == []
    old_kernel = sys.platform == "linux" and report["landlock"]["status"] == "warn"
    promised = {promise.id for promise in PROMISES if mode in promise.modes}
    assert {check["id"] for check in report.checks}.intersection(IDS) == promised
    for id in ("launch", *promised):
        reachable = old_kernel and mode == "open" and id == "abstract-socket"
        usual = "info" if (id, visibility) == ("home", "readable") else "ok"
        assert report[id]["status"] == ("warn" if reachable else usual)
    assert re.search(r"(bubblewrap|macOS) \d+\.\d+", report["backend"]["detail"])
    assert sorted(scratch.rglob("*")) == before


def test_a_sandbox_that_confines_nothing_fails_every_promise(monkeypatch, bases, scratch):
    write(scratch / "bin/enclave", '#!/bin/sh\nshift 2; exec "$@"\n', 0o755)
    stand_in(monkeypatch, f'PATH={scratch}/bin exec "$@"')
    monkeypatch.setattr(boundary, "DYING_SECONDS", 0.1)
    monkeypatch.setattr(boundary, "_cant_close_abstract", lambda: False)
    checks = boundary_checks()
    failed = {id for id in IDS if checks[id].status == "fail"}
    assert failed == set(IDS) - passed_offline(checks)
    assert all(checks[id].detail.startswith("BROKEN") for id in ("secret", "git-hook", "sigkill"))
    assert "confined" in checks["unboxexec"].detail
    assert checks["quarantine"].detail.startswith("BROKEN")
    wait_for(lambda: not processes_with(str(bases)), "the probe to go")


def test_a_run_on_the_host_proves_no_boundary(monkeypatch):
    monkeypatch.setattr(trial, "ENCLAVE_RUN", (*trial.ENCLAVE_RUN, "--preset=free"))
    checks = boundary_checks()
    passed = {id for id, check in checks.items() if check.status == "ok"}
    assert passed - passed_offline(checks) == {"launch", "sigkill"}


def test_an_open_network_fails_every_promise_about_it(monkeypatch):
    run = " ".join(trial.ENCLAVE_RUN)
    stand_in(monkeypatch, f'exec {run} --set=network.mode=open -- "$@"')
    checks = boundary_checks()
    for id in {"route", "host-port", "allow-list"}.intersection(IDS) - passed_offline(checks):
        assert checks[id].status == "fail"
    assert checks["secret"].status == "ok"


@pytest.mark.parametrize(
    ("opening", "broken"),
    [
        ('filesystem.allow_write=["~/notes.txt"]', {"write-outside", "write-inside"}),
        ('filesystem.allow_read=["~/.ssh"]', {"secret", "unboxexec"}),
        ('env.pass=["DOCTOR_API_TOKEN"]', {"environment"}),
        ('network.unix_sockets=["~/agent.sock"]', {"socket-file"}),
        ('sandbox.workspace="read-only"', {"write-inside", "quarantine"}),
    ],
)
def test_each_probe_notices_its_own_rule(monkeypatch, opening, broken):
    monkeypatch.setattr(trial, "ENCLAVE_RUN", (*trial.ENCLAVE_RUN, f"--set={opening}"))
    assert {id for id, check in boundary_checks().items() if check.status == "fail"} == broken


@pytest.mark.parametrize("script", ["exit 0", "echo started worked 0; echo crashed >&2"])
def test_a_probe_that_did_not_run_is_never_a_pass(monkeypatch, script):
    stand_in(monkeypatch, script)
    checks = boundary_checks()
    assert all(checks[id].status in ("fail", "skip") for id in IDS)
    assert any(check.status == "fail" for check in checks.values())


def test_only_the_right_result_on_both_sides_is_a_pass():
    outcomes = (WORKED, REFUSED, Outcome("broke", errno.ENOSPC, "No space"), MISSING)
    for promise in PROMISES:
        passes = [
            (host, inside)
            for host in outcomes
            for inside in outcomes
            if judge(promise, host, inside, REFUSED).status == "ok"
        ]
        assert passes == [(WORKED, WORKED if promise.contrast else REFUSED)]


def test_where_the_kernel_refuses_keystrokes_itself_only_our_refusal_passes():
    keystrokes, off = PROMISES[IDS.index("keystrokes")], Outcome("broke", errno.EIO, "I/O error")
    assert "host too" in judge(keystrokes, off, REFUSED, MISSING).detail
    assert judge(keystrokes, off, off, MISSING).status == "fail"


def test_the_seatbelt_profile_of_a_trial_says_what_the_probes_expect(monkeypatch):
    with trial.Trial("") as folders, fixtures(folders) as places:
        for name, value in folders.environment.items():
            monkeypatch.setenv(name, value)
        policy = build_policy(Settings(folders.workspace, ()), system="darwin")
        decider = Decider(evaluated(policy, seatbelt.profile(policy)))
        assert decider.decide("file-write-data", places.inside).verdict == "allow"
        for operation, target in (
            ("file-write-data", places.outside),
            ("file-read-data", places.secret),
            ("network-outbound", places.socket_file),
            ("network-outbound", f"tcp:127.0.0.1:{places.port()}"),
            ("file-write-data", f"{places.git}/hooks/pre-commit"),
            ("file-write-unlink", places.git),
            ("file-read-data", places.in_control_folder),
        ):
            assert decider.decide(operation, target).verdict == "deny", target


@pytest.mark.parametrize("stop_after", ["launch", "sigkill"])
def test_nothing_is_left_behind_even_when_stopped_early(bases, stop_after):
    settings = Settings(os.getcwd(), ())
    checks = boundary.check_boundary(settings, trial.bubblewrap_for(settings))
    next(checks)
    [run_socket] = bases.glob("*/enclave/*.run")
    run_folder = Path(locations.run_folder(run_socket.name.partition(".")[0]))
    assert run_folder.exists()
    while stop_after != "launch" and next(checks).id != stop_after:
        pass
    checks.close()
    wait_for(lambda: not processes_with(str(bases)), "the run to go")
    assert not run_folder.exists() and not list(bases.iterdir())


def test_fixtures_in_temporary_space_prove_nothing(monkeypatch):
    monkeypatch.setattr(trial, "_BASES", ("/tmp", "/no/such/folder"))
    checks = boundary_checks()
    assert checks["fixtures"].status == "fail" and {checks[id].status for id in IDS} == {"skip"}


def test_no_card_reaches_the_users_queue(machine):
    with follower() as next_request:
        assert machine.doctor().status == 0
        with background("run", "--", "enclave", "unboxexec", "--", "echo", "first card"):
            assert "first card" in next_request()["summary"]


@linux_only
def test_rows_appear_while_a_check_is_still_running_and_sigterm_tidies_up(scratch, monkeypatch):
    script = f"""#!/bin/sh
[ "$1" = --version ] && exec /usr/bin/bwrap --version
pwd >{scratch}/trial
while [ ! -e {scratch}/go ]; do /bin/sleep 0.02; done
exec /usr/bin/bwrap "$@"
"""
    write(scratch / "bin/bwrap", script, 0o755)
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    with Terminal(ENCLAVE, "doctor") as terminal:
        terminal.expect(r"\x1b\[32m✓ ok.*Mount API")
        noted = scratch / "trial"
        folder = Path(wait_for(lambda: noted.exists() and noted.read_text().strip()))
        assert folder.exists()
        os.kill(terminal.pid, signal.SIGTERM)
        write(scratch / "go")
        assert terminal.status() == 143
    assert not folder.parent.parent.exists()
