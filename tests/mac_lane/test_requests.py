"""unboxexec, the queue and grants on a Mac."""

# ruff: noqa: F401
import json

from run.test_queue import (
    asked,
    shell,
    test_a_denial_carries_its_message,
    test_a_grant_for_the_run_is_exact_and_revocable,
    test_a_grant_is_never_made_from_inside_a_run_nor_for_the_home_folder,
    test_a_request_shows_what_would_run_and_runs_once_approved,
    test_always_lasts_for_this_project_only_and_stays_out_of_it,
    test_nothing_that_a_run_started_can_answer,
)
from run.test_unboxexec import (
    test_binary_input_and_output_pass_unchanged,
    test_it_runs_on_the_host_with_its_status_and_streams,
)
from support import enclave, follower, live_shell, sandboxed

from enclave_tui.base.locations import control_folder


def test_a_grant_to_write_holds_from_the_next_run_until_it_is_revoked(home):
    (home / "notes").mkdir()
    assert sandboxed(": >~/notes/a").returncode
    assert enclave("allow", "--write", home / "notes", "--always").returncode == 0
    assert sandboxed(": >~/notes/a").returncode == 0
    [grant] = enclave("grants", "--json").stdout.splitlines()
    assert enclave("grants", "--revoke", json.loads(grant)["id"]).returncode == 0
    assert sandboxed(": >~/notes/b").returncode


def test_requests_are_answered_without_a_runtime_folder(monkeypatch):
    """A Mac has no XDG_RUNTIME_DIR. The other tests set it to keep apart from each other."""
    monkeypatch.delenv("XDG_RUNTIME_DIR")
    with follower() as next_request, live_shell() as inside:
        inside.send("enclave unboxexec -- echo hello")
        enclave("approve", next_request()["id"])
        assert inside.result().stdout.endswith("hello\n")
        assert inside(f"ls {control_folder()}").returncode
