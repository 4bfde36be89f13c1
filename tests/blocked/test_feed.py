"""Proposals, folding and bounds."""

import os
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import repository, write

from enclave_tui.base.paths import is_within
from enclave_tui.blocked.feed import Feed
from enclave_tui.blocked.refusal import MORE, Refusal
from enclave_tui.blocked.rows import FOLD_AT, MAX_ROWS
from enclave_tui.blocked.wording import MAX_SUMMARY_ROWS, summary
from enclave_tui.policy import hazards
from enclave_tui.policy.needs import expand
from enclave_tui.policy.rules import OUTSIDE
from enclave_tui.policy.widening import widened
from enclave_tui.sandbox.refusal_report import RefusalReport


def refuse(feed, path, operation="write", error="EROFS", source=""):
    feed.see(RefusalReport((str(path),), error, operation), (), source)
    return feed.rows()


@pytest.mark.parametrize(
    ("path", "operation", "proposal", "create", "advice"),
    [
        ("notes/todo.md", "write", "notes", "", ""),
        ("notes/old", "entry", "notes", "", ""),
        ("notes/new", "folder", "notes/new", "", ""),
        ("notes/tmpa1b2c3d4", "folder", "notes", "", ""),
        ("notes", "write", "notes", "", ""),
        (".foo/a/b", "folder", ".foo", "", ""),
        (".foo/a/b.txt", "write", ".foo", "", ""),
        ("out.json", "folder", "out.json", "folder", ""),
        ("x", "open", "x", "file", "saves by renaming"),
        ("x.txt", "write", "x.txt", "", "saves by renaming"),
        ("kept", "write", "kept", "", "saves by renaming"),
        ("kept", "entry", "", "", "needs all of ~."),
        ("kept.tmp.123", "write", "", "", "needs all of ~."),
        (".config/tool/a", "write", ".config/tool", "", ""),
        (".config/a.toml", "write", ".config/a.toml", "", "saves by renaming"),
        (".local/share/tool/a", "folder", ".local/share/tool", "", ""),
        (".local", "folder", "", "", "Create ~/.local outside"),
        ("src/other", "folder", "src/other", "", ""),
        ("src/a.txt", "write", "src/a.txt", "", "saves by renaming"),
        ("", "write", "", "", "needs all of ~."),
    ],
)
@pytest.mark.usefixtures("readable_home")
def test_the_narrowest_proposal(feed_with, home, path, operation, proposal, create, advice):
    for name in ("notes/old", "kept", ".config/other"):
        write(home / name)
    [row] = refuse(feed_with(), home / path, operation)
    assert (row.proposal, row.create) == (proposal and str(home / proposal), create)
    assert advice in row.advice and bool(advice) == bool(row.advice)
    assert (row.rule, row.danger, row.noise) == (OUTSIDE, "", False)


def test_secrets_and_what_the_host_runs_are_dangerous(feed_with, home, workspace):
    for path in (home / ".ssh/known_hosts", home / ".bashrc", workspace / ".mcp.json"):
        write(path)
        [row] = refuse(feed_with(), path)
        assert row.proposal == str(path) and row.danger


def test_no_key_is_offered_where_a_grant_is_no_cure(feed_with, home, workspace):
    repository(workspace)
    write(home / "locked/a")
    write(home / "closed/a")
    feed = feed_with({"filesystem.deny_write": ["~/locked"], "filesystem.deny_read": ["~/closed"]})
    refuse(feed, workspace / ".git/config", error="EBUSY")
    refuse(feed, home / "locked/a")
    refuse(feed, home / "closed/a", "", "EACCES")
    rows = refuse(feed, workspace / "enclave.toml")
    assert [row.proposal for row in rows] == [""] * 4
    words = ("unboxexec", "deny_write", "allow_read", "no grant can")
    assert all(word in row.advice for word, row in zip(words, rows, strict=True))


@pytest.mark.usefixtures("readable_home")
def test_what_the_policy_allows_or_would_word_otherwise_is_dropped(feed_with, home, workspace):
    feed = feed_with()
    refuse(feed, workspace / "a")
    refuse(feed, "/proc/sys/x")
    for error in ("EACCES", "EBUSY", "ENOENT"):
        refuse(feed, home / "notes/a", error=error)
    assert feed.rows() == []
    assert refuse(feed_with({"sandbox.enabled": False}), home / "a") == []


def test_noise_is_marked_and_kept_apart(feed_with, home):
    feed = feed_with()
    for package in ("json", "email"):
        refuse(feed, f"/usr/lib/python3/{package}/__pycache__/a.pyc.123")
    refuse(feed, home / ".lesshst")
    rows = refuse(feed, home / ".ssh", "probe", "EACCES")
    assert [(row.noise, row.count) for row in rows] == [(True, 2), (True, 1), (True, 1)]
    assert summary(rows, str(home)) == []


def test_repeats_and_neighbours_keep_one_row(feed_with, home):
    write(home / "notes/deep/a")
    feed = feed_with()
    for _ in range(3):
        [first] = refuse(feed, home / "notes/a")
    assert (first.target, first.count, first.examples) == (f"{home}/notes/a", 3, ())
    refuse(feed, home / "notes/b")
    [row] = refuse(feed, home / "notes/deep/a")
    assert (row.id, row.target, row.proposal) == (first.id, f"{home}/notes", f"{home}/notes")
    assert (row.count, len(row.examples)) == (5, 3)
    assert Refusal.from_dict({**row._asdict(), "newer": 1, "examples": [*row.examples]}) == row


def test_one_refusal_reported_by_two_sources_counts_once(feed_with, home):
    feed = feed_with()
    refuse(feed, home / "a", source="pane")
    assert refuse(feed, home / "a", source="hook")[0].count == 1


def test_many_folders_fold_under_theirs_but_never_under_home(feed_with, home):
    feed = feed_with()
    for number in range(FOLD_AT):
        assert len(feed.changes()) == min(number, 1)
        rows = refuse(feed, write(home / f"tree/{number}/deep/a"))
    assert [(row.proposal, row.count) for row in rows] == [(f"{home}/tree", FOLD_AT)]
    assert sorted(row.state for row in feed.changes()) == ["blocked", *["gone"] * (FOLD_AT - 2)]
    for number in range(10):
        rows = refuse(feed, write(home / f"other{number}/a"))
    assert len(rows) == 11


STEPS = st.tuples(
    st.lists(st.sampled_from("abcdef"), min_size=1, max_size=3),
    st.sampled_from(["write", "folder", "entry"]),
    st.sampled_from(["", "", "publish", "allow"]),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, max_size=40))
def test_updates_add_up_to_the_list_and_no_count_is_lost(policy_with, home, steps):
    for first in "ab":
        for second in "abcde":
            (home / first / second).mkdir(parents=True, exist_ok=True)
    policy = policy_with()
    feed, shown, confirmed = Feed(policy), {}, 0
    for names, operation, then in [*steps, (["f"], "write", "publish")]:
        path = "/".join([str(home), *names])
        confirmed += bool(feed.see(RefusalReport((path,), "EROFS", operation)))
        if then == "allow":
            feed.set_policy(policy := widened(policy, path))
        elif then:
            shown |= {row.id: row for row in feed.changes()}
    rows = feed.rows()
    assert [row for _, row in sorted(shown.items()) if row.state != "gone"] == rows
    assert sum(row.count for row in rows) == confirmed
    assert not any(row.proposal and is_within(str(home), row.proposal) for row in rows)


def test_widening_marks_only_what_it_covers(policy_with, home):
    policy = policy_with()
    feed = Feed(policy)
    refuse(feed, write(home / "notes/a"))
    refuse(feed, write(home / "other/a"))
    feed.changes()
    feed.set_policy(widened(policy, f"{home}/notes"))
    assert [(row.target, row.state) for row in feed.changes()] == [(f"{home}/notes/a", "allowed")]
    assert [row.count for row in refuse(feed, home / "notes/a")] == [1, 1]
    assert "notes" not in "".join(summary(feed.rows(), str(home)))


def test_a_flood_keeps_the_latest_and_counts_the_rest(feed_with, home, monkeypatch):
    # So that this bounded cache is full by the first measurement.
    monkeypatch.setattr("enclave_tui.policy.rules._MAX_REMEMBERED", 1000)
    feed, sizes = feed_with(), []
    tracemalloc.start()
    for number in range(3000):
        feed.see(RefusalReport((f"{home}/{number}/a",), "EROFS", "write"))
        if number % 1000 == 999:
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < sizes[0] * 1.5
    rows = feed.changes()
    assert len(rows) == MAX_ROWS + 1 and sum(row.count for row in rows) == 3000
    assert [row.count for row in rows if row.operation == MORE] == [3000 - MAX_ROWS]
    lines = summary(feed.rows(), str(home))
    assert "~/2999" in lines[-2] and f"{3000 - MAX_SUMMARY_ROWS:,} more" in lines[-1]


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
def test_nothing_is_proposed_where_the_user_could_not_write_either(feed_with, home):
    (home / "closed").mkdir(mode=0o500)
    [row] = refuse(feed_with(), home / "closed/a")
    assert row.proposal == "" and "outside the sandbox either" in row.advice


def test_a_link_loop_ends(feed_with, home):
    os.symlink("loop/loop", home / "loop")
    [row] = refuse(feed_with(), home / "loop")
    assert row.proposal == ""


def test_changes_that_a_turn_has_no_time_for_come_in_the_next(feed_with, home):
    feed = feed_with()
    for name in "abc":
        feed.see(RefusalReport((f"{home}/{name}",), "EROFS", "write"))
    assert [row.target for row in feed.changes(0)] == [f"{home}/a"] and feed.has_changes
    assert [row.target for row in feed.changes()] == [f"{home}/b", f"{home}/c"]
    assert not feed.has_changes


def test_a_batch_looks_for_hazards_once_and_the_next_looks_again(feed_with, home, monkeypatch):
    feed, looks = feed_with(), []
    monkeypatch.setattr(hazards, "expand", lambda entry: looks.append(entry) or expand(entry))
    for name in ("a", "b", "c"):
        feed.see(RefusalReport((str(write(home / name / "file")),), "EROFS", "write"))
    assert [row.danger for row in feed.changes()] == [""] * 3
    assert looks and len(looks) == len(set(looks))

    (home / ".bashrc").symlink_to(write(home / "bashrc.txt"))
    assert "The host runs" in refuse(feed, home / "bashrc.txt")[-1].danger
