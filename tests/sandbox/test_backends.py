import pytest

from enclave_tui.policy.build import build_policy
from enclave_tui.sandbox.availability import Unavailable
from enclave_tui.sandbox.backend import Backend
from enclave_tui.sandbox.backends import backend_for
from enclave_tui.settings.settings import Settings


def test_another_system_gets_no_sandbox_but_can_run_on_the_host(workspace):
    policy = build_policy(Settings(str(workspace), ()))._replace(system="freebsd14")
    with pytest.raises(Unavailable, match="no sandbox for freebsd14"):
        backend_for(policy)
    assert type(backend_for(policy._replace(sandboxed=False))) is Backend
