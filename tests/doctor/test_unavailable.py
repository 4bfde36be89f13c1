"""Machines with no sandbox: real ones in namespaces of our own where possible, else stand-ins."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ENCLAVE, linux_only, need_unshare, repository, write

from enclave_tui.doctor.promises import PROMISES
from enclave_tui.doctor.trial import sandbox_problem
from enclave_tui.sandbox import availability
from enclave_tui.settings.settings import Settings

pytestmark = linux_only

OPTIONAL = "--set=sandbox.availability=optional"
_FILTERED = """
import errno, os, sys
from enclave_tui.process.linux import seccomp as s
from enclave_tui.process.linux.libc import call
call("prctl", 38, 1, 0, 0, 0)
clone = next(iter(s._ABIS[os.uname().machine].values()))[1]
new_user = s.load(s._FIRST_ARGUMENT) + s.when(s._IF_ANY_BIT, 0x10000000, s.refuse(errno.EPERM))
s.install(s.load(s.NUMBER) + s.when(s.IF_EQUAL, {}) + s.ALLOW)
os.execv(sys.argv[1], sys.argv[1:])
"""


def without_call(number):
    """As on a kernel from before that system call."""
    return [sys.executable, "-c", _FILTERED.format(f"{number}, s.refuse(errno.ENOSYS)")]


def in_own_namespace(script):
    return ["unshare", "-Urm", "sh", "-c", f'{script} && exec "$@"', "sh"]


REAL = {
    "user namespaces off": (
        in_own_namespace("echo 0 >/proc/sys/user/max_user_namespaces"),
        "User namespaces are switched off",
        "user.max_user_namespaces=",
    ),
    "masked /proc": (
        in_own_namespace("mount --bind /dev/null /proc/uptime"),
        "masks parts of /proc",
        "--security-opt",
    ),
    "a filter like Docker's": (
        [sys.executable, "-c", _FILTERED.format("clone, new_user + s.ALLOW")],
        "as Docker does by default",
        "--security-opt",
    ),
    "an outer bubblewrap": (
        [
            *("bwrap", "--unshare-user", "--unshare-pid", "--dev-bind", "/", "/"),
            *("--cap-drop", "ALL", "--proc", "/proc", "--ro-bind", "/dev/null", "/proc/uptime"),
        ],
        "already inside a sandbox",
        "outside it",
    ),
}


def fake_bubblewrap(folder, monkeypatch, script):
    write(folder / "bin/bwrap", f"#!/bin/sh\n{script}\n", 0o755)
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")


def assert_falls_back_and_says_so(machine, cause):
    launch = machine.enclave("run", OPTIONAL, "--", "/bin/sh", "-c", "echo ran")
    assert launch.stdout == "ran\n" and cause in launch.stderr and "NOT sandboxed" in launch.stderr
    detail = machine.doctor(OPTIONAL)["launch"]["detail"]
    assert cause in detail and "NOT sandboxed" in detail


@pytest.mark.parametrize("name", REAL)
def test_a_real_failure_has_one_cause_and_fix(machine, name):
    machine.wrapper, cause, fix = REAL[name]
    if machine.wrapper[0] == "unshare":
        need_unshare()
    check = machine.agrees_on("launch")
    assert cause in check["detail"] and fix in check["fix"]
    assert_falls_back_and_says_so(machine, cause)


def test_missing_bubblewrap(machine, scratch, monkeypatch):
    monkeypatch.setenv("PATH", str(scratch))
    check = machine.agrees_on("launch")
    assert "not installed" in check["detail"] and "bubblewrap" in check["fix"]
    report, problem = machine.doctor(), sandbox_problem()
    assert {report[promise.id]["status"] for promise in PROMISES} == {"skip"}
    assert (problem.cause, problem.fix) == (check["detail"], check["fix"])
    assert_falls_back_and_says_so(machine, "not installed")


@pytest.mark.parametrize(
    ("complaint", "cause", "fix"),
    [
        ("setting up uid map: Permission denied", "AppArmor", "apparmor_parser -r"),
        ("Can't mount proc on /newroot/proc: Operation not permitted", "/proc", "--security-opt"),
    ],
)
def test_a_stand_ins_failure_has_one_cause_and_fix(
    machine, scratch, monkeypatch, complaint, cause, fix
):
    fake_bubblewrap(scratch, monkeypatch, f'echo "bwrap: {complaint}" >&2; exit 1')
    check = machine.agrees_on("launch")
    assert cause in check["detail"] and complaint in check["detail"] and fix in check["fix"]
    printed = machine.enclave("doctor")
    assert printed.returncode == 1 and f"Fix: {check['fix']}\n" in printed.stdout


def test_the_workflow_loads_the_profile_that_doctor_recommends():
    workflow = (Path(__file__).parents[2] / ".github/workflows/test.yml").read_text()
    steps = availability.diagnose("setting up uid map: Permission denied").fix.split(" && ")
    assert [step for step in steps if step not in workflow.replace(" -y", "")] == []
    assert "apparmor_restrict_unprivileged_userns" not in workflow


def test_a_setuid_bubblewrap_is_named(machine, scratch, monkeypatch):
    complaint = "bwrap: setuid use of bubblewrap is not supported"
    fake_bubblewrap(scratch, monkeypatch, f'echo "{complaint}" >&2; exit 1')
    (scratch / "bin/bwrap").chmod(0o4700)
    for check in (machine.agrees_on("launch"), machine.doctor()["backend"]):
        assert "installed setuid" in check["detail"] and "chmod u-s" in check["fix"]


NO_PERMISSIONS = "No permissions to create a new namespace, likely because the kernel does not"


@pytest.mark.parametrize(
    ("complaint", "proc", "expected"),
    [
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", {}, "bwrap-userns-restrict"),
        (
            "Creating new namespace failed: Permission denied",
            {"sys/kernel/apparmor_restrict_unprivileged_userns": "1"},
            "bwrap-userns-restrict",
        ),
        (NO_PERMISSIONS, {"sys/kernel/unprivileged_userns_clone": "0"}, "userns_clone=1"),
        (NO_PERMISSIONS, {"self/status": "Seccomp:\t2"}, "as Docker does"),
        (NO_PERMISSIONS, {}, "switched off"),
        ("Failed to make / slave: Permission denied", {}, "--security-opt"),
        ("Can't read /proc/sys/kernel/overflowuid: No such file", {}, "masks parts of /proc"),
        ("setuid use of bubblewrap is not supported", {}, "installed setuid"),
        ("Unexpected capabilities but not setuid, old file caps config?", {}, "see what stops"),
        ("Unknown option --perms", {}, "0.6 or later"),
        ("", {}, "said: nothing"),
    ],
)
def test_bubblewraps_other_messages(monkeypatch, complaint, proc, expected):
    monkeypatch.setattr(availability, "_proc", lambda name: proc.get(name, ""))
    assert expected in str(availability.diagnose(complaint and f"bwrap: {complaint}"))


def test_inside_our_own_sandbox(machine):
    machine.wrapper = [ENCLAVE, "run", "--"]
    assert "already inside a sandbox" in machine.agrees_on("launch")["detail"]
    assert machine.doctor().failed == ["launch"]


def test_inside_another_tools_sandbox_with_a_read_only_home(machine):
    machine.wrapper = ["bwrap", "--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/"]
    machine.wrapper += ["--dev", "/dev", "--tmpfs", "/tmp"]
    checkout = os.path.dirname(sys.prefix)
    machine.wrapper += ["--ro-bind", checkout, checkout]
    assert "already inside a sandbox" in machine.agrees_on("stores")["detail"]
    assert "already inside a sandbox" in machine.doctor()["launch"]["detail"]


def test_without_the_mount_api_even_optional_runs_nothing(machine, workspace):
    repository(workspace)
    machine.wrapper = without_call(442)
    report, launch = machine.doctor(OPTIONAL), machine.enclave("run", OPTIONAL, "--", "true")
    assert report["mount-api"]["status"] == "fail" and "nothing runs" in report["launch"]["detail"]
    assert launch.returncode == 125 and "5.12" in report["launch"]["fix"] in launch.stderr


def test_without_landlock_abstract_sockets_show_as_reachable_until_the_fix(machine):
    machine.wrapper = without_call(444)
    report = machine.doctor("--set", "network.mode=open")
    assert report.failed == [] and report["socket-file"]["status"] == "ok"
    assert report["landlock"]["status"] == "warn" and "masked" in report["landlock"]["detail"]
    check = report["abstract-socket"]
    assert check["status"] == "warn" and "REACHABLE" in check["detail"]
    assert "--set network.mode=allowlist" in check["fix"]
    assert machine.doctor()["abstract-socket"]["status"] == "ok"


@pytest.mark.parametrize("config", ["", "broken = ["])
def test_a_bubblewrap_in_the_workspace_is_never_run(machine, workspace, home, monkeypatch, config):
    fake_bubblewrap(workspace, monkeypatch, f": >{home}/ran")
    write(workspace / "enclave.toml", config)
    assert machine.doctor()["launch"]["status"] == "ok"
    assert sandbox_problem() is None
    monkeypatch.chdir(home)
    assert sandbox_problem(Settings(str(workspace), ())) is None
    assert not (home / "ran").exists()


def test_availability_loads_nothing_of_the_doctors():
    code = "import sys, enclave_tui.sandbox.availability; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"subprocess", "tempfile", "enclave_tui.doctor"}.intersection(loaded)
