"""Our environment, the clipboard and read-only files stay out of reach, whatever the profile."""

import pytest
from support import flags

from enclave_tui.base.errors import SettingsError
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import profile_parameters
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sandbox.macos.seatbelt_proof import prove_boundary
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.lint import lint
from enclave_tui.settings.scopes import Selection, load_settings

START = "(version 1)(allow default)(deny file-write*)"
GENEROUS = f"""{START} (allow process-info-pidinfo) (allow process-info* (target others))
(allow sysctl-read (sysctl-name-prefix "kern.")) (allow system-fcntl (fcntl-command 80 F_GETPATH))
(allow mach-lookup (global-name "com.apple.pasteboard.1"))"""


def mac_policy(workspace, settings, command=()):
    assignments = tuple(flag.removeprefix("--set=") for flag in flags(settings))
    merged = load_settings(Selection(str(workspace), assignments=assignments))
    return build_policy(merged, command, system="darwin")


@pytest.mark.parametrize("custom", ["", GENEROUS])
def test_each_way_out_is_denied_and_its_neighbour_is_not(workspace, custom):
    policy = mac_policy(workspace, {"sandbox_profile": custom})
    prove_boundary(policy)
    decider = Decider(evaluate(seatbelt.launched_profile(policy), profile_parameters(policy)))
    for operation, denied, allowed in [
        ("sysctl-read", "kern.procargs2", "kern.ostype"),
        ("process-info-pidinfo", "others", "children"),
        ("system-fcntl", "80", "50"),
        ("system-fcntl", "110", "51"),
        ("mach-lookup", "com.apple.pasteboard.1", "com.apple.trustd.agent"),
        ("process-exec*", "/bin/ps", "/bin/ls"),
    ]:
        verdicts = [decider.decide(operation, each).verdict for each in (denied, allowed)]
        assert verdicts == ["deny", "allow"], operation


def test_a_profile_that_would_show_our_environment_is_refused(workspace):
    custom = f"{START}\n(allow process-info-pidinfo (target others))"
    with pytest.raises(SettingsError, match="process-info-pidinfo others"):
        prove_boundary(mac_policy(workspace, {"sandbox_profile": custom}))


def test_codex_gets_certificates_without_the_keychain(workspace, monkeypatch):
    policy = mac_policy(workspace, {}, ["codex"])
    assert (policy.keychain, policy.environment["SSL_CERT_FILE"]) == (False, "/etc/ssl/cert.pem")
    assert "SSL_CERT_FILE" not in mac_policy(workspace, {}).environment
    monkeypatch.setenv("SSL_CERT_FILE", "/opt/company.pem")
    assert mac_policy(workspace, {}, ["codex"]).environment["SSL_CERT_FILE"] == "/opt/company.pem"


def test_lint_knows_that_the_environment_takes_two_denials():
    half = f'{START}(deny sysctl-read (sysctl-name-regex #"procargs"))'
    assert [finding.code for finding in lint(half)] == ["exposed-environment"]
    assert lint(f"{half}(deny process-info-pidinfo)") == lint(START) == []
