"""Braces, stray spaces, and which of allow_read and deny_read wins, on both systems."""

import pytest
from support import flags, on_host, sandboxed, write

from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import profile_parameters
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.settings.scopes import Selection, load_settings

ALLOW_READ, DENY_READ = "filesystem.allow_read", "filesystem.deny_read"


@pytest.mark.parametrize(
    ("deny", "allow", "hidden", "shown"),
    [
        (["**/*.{pem,key}"], [], ["a.pem", "b/c.key"], ["a.txt"]),
        (["{a,b/{c,d}}/x", ".env{,.local}"], [], ["a/x", "b/d/x", ".env", ".env.local"], ["b/x"]),
        (["{{name}}", "{a,b}"], [], ["{{name}}/x", "{a,b}"], ["name/x"]),
        (["Private /", "./ x"], [], ["Private /a", " x"], ["Private/a"]),
        (["a"], ["a/{b,c}"], ["a/d"], ["a/b", "a/c"]),
        ([".env"], ["."], [".env"], ["a"]),
        (["a"], ["a"], [], ["a/x"]),
        (["a", "a/b/c"], ["a/b"], ["a/x", "a/b/c"], ["a/b/x"]),
        (["**/.env"], ["a", "b/.env"], [".env", "a/.env"], ["a/x", "b/.env"]),
        (["**/.env*", "p"], ["**/.env.example"], [".env", "p/.env.example"], ["a/.env.example"]),
        (["**/own.pem", "a/x.pem"], ["**/*.pem"], ["b/own.pem", "a/x.pem"], ["b/x.pem"]),
        (["**/v", "**/.env"], ["v/p"], ["v/x", "v/p/.env", "v/p/v/x"], ["v/p/x"]),
        (["~/.aws/key"], ["~/.aws"], ["../../.aws/key"], ["../../.aws/config"]),
        (["~/src"], ["~"], ["../other/a"], ["a", "../../notes"]),
    ],
)
def test_what_is_hidden(workspace, deny, allow, hidden, shown):
    paths = {name: write(workspace / name, f"{name}\n").resolve() for name in (*hidden, *shown)}
    script = "cat " + " ".join(f"'./{name}'" for name in paths)
    settings = {DENY_READ: deny, ALLOW_READ: allow}
    assert on_host(script).stdout.splitlines() == [*hidden, *shown]
    assert sandboxed(script, settings).stdout.splitlines() == shown

    assignments = tuple(flag.removeprefix("--set=") for flag in flags(settings))
    merged = load_settings(Selection(str(workspace), assignments=assignments))
    policy = build_policy(merged, system="darwin")
    decide = Decider(evaluate(seatbelt.profile(policy), profile_parameters(policy))).decide
    verdicts = {name: decide("file-read-data", str(path)).verdict for name, path in paths.items()}
    assert [name for name in paths if verdicts[name] == "allow"] == shown


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("Private ", "ends with a space"),
        ("Private\u00a0", "ends with a space"),
        (" Private", "starts with a space"),
        ("*.{pem, key}", "space beside a comma"),
        ("{a,}", "an empty path"),
        ("{$HOME,a}/x", "variables are not expanded"),
        ("{a,b}" * 150, "limit of 100"),
    ],
)
def test_an_entry_that_would_not_mean_what_it_seems_to_is_refused(entry, problem):
    result = sandboxed("true", {DENY_READ: [entry]})
    assert result.returncode == 125 and problem in result.stderr
