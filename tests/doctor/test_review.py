"""What the doctor says of command review and the judge."""

import json

import pytest
from support import linux_only, write

from enclave_tui.doctor import review, trial
from enclave_tui.settings.settings import Layer, Settings


def review_row(workspace, **values):
    layers = [Layer("flags", "", {f"guard.{key}": value for key, value in values.items()})]
    return next(review.check_review(Settings(str(workspace), layers), test_judge=False))


@linux_only
def test_review_passes_only_when_a_command_is_really_denied(workspace, monkeypatch):
    assert review_row(workspace).status == "ok"
    unguarded = ("/bin/sh", "-c", 'while [ "$1" != -- ]; do shift; done; shift; "$@"', "sh")
    monkeypatch.setattr(trial, "ENCLAVE_RUN", unguarded)
    assert review_row(workspace).status == "warn"
    row = review_row(workspace, mode="on")
    assert row.status == "fail" and "A denied command ran" in row.detail


def test_a_mac_is_told_that_other_programs_are_not_reviewed(workspace, monkeypatch):
    monkeypatch.setattr("enclave_tui.doctor.review.SYSTEM", "darwin")
    assert review_row(workspace).status == "info"
    row = review_row(workspace, denied_commands=("rm",))
    assert row.status == "warn" and "NOT reviewed" in row.detail


def test_a_missing_judge_matters_only_where_one_is_wanted(machine):
    assert machine.doctor("-p", "reviewed")["judge"]["status"] == "warn"
    assert machine.doctor("--judge").failed == ["judge"]


def test_a_policy_that_counts_as_absent_is_named(machine, home):
    write(home / ".config/enclave/guard-judge.md", "Deny all. " * 7000)
    assert machine.doctor()["judge-policy"]["status"] == "warn"


@pytest.mark.parametrize(
    ("verdict", "status"), [("unsure", "ok"), ("deny", "fail"), ("allow", "fail")]
)
def test_the_judge_is_called_only_on_request(machine, home, verdict, status):
    reply = json.dumps({"verdict": verdict, "reason": "made up"})
    script = f"#!/bin/sh\ncat >/dev/null; : >{home}/called; echo '{reply}'\n"
    judge = write(home / "judge", script, 0o755)
    config = f'[judge]\nprovider = "command"\ncommand = ["{judge}"]\n'
    write(home / ".config/enclave/config.toml", config)
    assert machine.doctor()["judge"]["status"] == "info" and not (home / "called").exists()
    assert machine.doctor("--judge")["judge"]["status"] == status and (home / "called").exists()
