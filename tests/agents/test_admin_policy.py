"""An agent doesn't start in a sandbox without its administrator's policy, unless the user says."""

import os

import pytest
from support import write

from enclave_tui.agents.admin_policy import CONSENT, check_admin_policies
from enclave_tui.base.errors import EnclaveError
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.settings import Layer, Settings


def test_it_takes_consent_where_the_policy_would_be_dropped(workspace, scratch, monkeypatch):
    def check(values, *, system="linux", user=1000):
        settings = Settings(str(workspace), [Layer("flags", "", values)])
        policy = build_policy(settings, ["gemini"], system=system)
        with monkeypatch.context() as patch:
            patch.setattr(os, "getuid", lambda: user)
            return check_admin_policies(policy)

    monkeypatch.setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", f"{scratch}/etc/settings.json")
    assert check({}) == []
    write(scratch / "etc/settings.json", "{}")
    with pytest.raises(EnclaveError, match=CONSENT):
        check({})
    assert "ignores your administrator's policy" in check({CONSENT: ("gemini",)})[0]
    assert check({"sandbox.enabled": False}) == check({}, user=0) == []
    assert check({}, system="darwin") == []
