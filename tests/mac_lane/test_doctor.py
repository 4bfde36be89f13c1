"""Doctor on a Mac: it passes with default settings, and each probe notices its own rule."""

# ruff: noqa: F811
import errno
import sys

import pytest
from doctor.conftest import machine  # noqa: F401
from doctor.test_promises import boundary_checks

from enclave_tui.doctor import macos, trial
from enclave_tui.doctor.probing import Outcome
from enclave_tui.doctor.promises import PROMISES, judge

ONLY_HERE = {"sysctl", "keychain", "clipboard", "apple-events", "open", "system-log"}
MUST_WORK = {"certificates", "agent-keychain", "agent-certificates", "log-stream"}
WITH_MORE_RULES = """
import sys
from enclave_tui.cli import main
from enclave_tui.sandbox.macos import seatbelt
launched = seatbelt.launched_profile
seatbelt.launched_profile = lambda *given: launched(*given) + {rules!r}
sys.exit(main())
"""
LOOSER = """
(allow lsopen appleevent-send)
(allow sysctl-read (sysctl-name "kern.procargs2"))
(allow mach-lookup (global-name "com.apple.pasteboard.1") (global-name "com.apple.SecurityServer"))
"""
STRICTER = """
(deny mach-lookup (global-name "com.apple.trustd.agent"))
(deny file-write* (regex #"mds.lock$|refused.txt$"))
(deny file-read* (regex #"/cert.pem$"))
"""


def test_doctor_passes_with_default_settings(machine):
    report = machine.doctor()
    assert report.failed == []
    assert {report[id]["status"] for id in ("allow-list", *ONLY_HERE, *MUST_WORK)} == {"ok"}
    assert report["loopback-all"]["status"] == "ok"


@pytest.mark.parametrize(
    ("rules", "noticed"),
    [
        pytest.param(LOOSER, ONLY_HERE - {"system-log"}, id="looser"),
        pytest.param(STRICTER, MUST_WORK, id="stricter"),
    ],
)
def test_each_probe_notices_its_own_rule(monkeypatch, rules, noticed):
    launcher = (sys.executable, "-c", WITH_MORE_RULES.format(rules=rules), "run")
    monkeypatch.setattr(trial, "ENCLAVE_RUN", launcher)
    assert {id for id, check in boundary_checks().items() if check.status != "ok"} == noticed


@pytest.mark.parametrize(("proves", "status"), [(True, "warn"), (False, "fail")])
def test_a_seatbelt_that_misses_a_ports_denial_is_noticed(monkeypatch, proves, status):
    code = WITH_MORE_RULES.format(rules='(allow network-outbound (remote tcp "localhost:*"))')
    if not proves:
        code = f"import enclave_tui.sandbox.macos.listeners as m; m.prove_closed = slice{code}"
    monkeypatch.setattr(trial, "ENCLAVE_RUN", (sys.executable, "-c", code, "run"))
    with trial.Trial("") as place:
        check = macos._loopback(place, [])
    assert check.status == status
    assert ("Seatbelt doesn't deny 32 of" in check.detail) == proves


def test_a_mac_without_a_desktop_is_no_failure_and_no_pass():
    [clipboard] = [promise for promise in PROMISES if promise.id == "clipboard"]
    refused = Outcome("refused", errno.EPERM, "out of reach")
    assert judge(clipboard, refused, refused, refused).status == "skip"
    assert judge(clipboard, refused, Outcome("worked"), refused).status == "fail"
