"""From a run's log to the settings that would have let it through."""

import itertools
import tomllib
from pathlib import Path

import pytest
from support import background, enclave, follower, linux_only, repository, sandboxed, write

from enclave_tui.blocked.refusal import Refusal
from enclave_tui.blocked.suggestion import MAX_SUGGESTIONS, advice_for_run, drafted, verdict_on
from enclave_tui.blocked.suggestion_needs import ALLOWED, DENIED, NO_SETTING, NOISE, TOO_MANY
from enclave_tui.decision.grants import GrantStore, new_grant
from enclave_tui.decision.kinds import subject_from
from enclave_tui.policy.build import build_policy
from enclave_tui.protocol.log import Log, logged_runs
from enclave_tui.settings.edit import saving
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.patterns import first_match
from enclave_tui.settings.scopes import Selection, load_settings

HOST, WRITE, READ = "unboxexec_allowed_commands", "filesystem.allow_write", "filesystem.allow_read"


class Story:
    """A run's log, written as a run would write it."""

    def __init__(self, workspace):
        self.selection, self._ids = Selection(str(workspace)), itertools.count()
        self._log = Log(str(workspace), "r1")
        self._log.write("started", "sh")

    def refused(self, operation, target, **more):
        row = Refusal(operation, str(target), "a rule", **{"id": next(self._ids)} | more)
        self._log.write("refused", str(target), by="rule", data=row._asdict())

    def answered(self, kind, data, event="allowed", by="user", choice="once"):
        self._log.write(event, "it", "", kind, by, data | {"choice": choice})

    def host(self, *argv, env=(), digest="", **answer):
        data = {"argv": argv, "program": "/bin/x", "dir": "/", "env": env, "digest": digest}
        self.answered("unboxexec", data, **answer)

    def command(self, line, **answer):
        self.answered("command", {"line": line, "argv": None, "dir": "/"}, **answer)

    def advice(self):
        run_id = list(logged_runs(self.selection.workspace))[-1]
        return advice_for_run(load_settings(self.selection), run_id)

    def offered(self):
        found = self.advice().suggestions
        return [(*addition, each.picked) for each in found for addition in each.additions]

    def save(self, scope="private", *, everything=False):
        picked = [each for each in self.advice().suggestions if each.picked or everything]
        file = drafted(Draft(self.selection, load_settings(self.selection)), scope, picked).file
        saving.save(self.selection, file.path, file.saved, file.text)
        return tomllib.loads(file.text)


@pytest.fixture
def story(workspace):
    return Story(workspace)


def configure(text):
    write(Path.home() / ".config/enclave/config.toml", text)


def test_refusals_become_the_fewest_entries(story, home):
    story.refused("write", home / "notes/a/b", proposal=f"{home}/notes/a")
    story.refused("write", home / "notes/c", proposal=f"{home}/notes")
    story.refused("connect", "example.com:443")
    story.refused("connect", "example.com:80")
    story.refused("connect", "example.org:8443")
    story.refused("write", home / "folded", id=77)
    story.refused("write", home / "folded", id=77, state="gone")
    assert sorted(story.offered()) == [
        (WRITE, "~/notes", True),
        ("network.allowed_domains", "example.com", True),
        ("network.allowed_domains", "example.org:8443", True),
    ]
    story.save()
    assert story.advice() == ([], {ALLOWED: 4})


def test_noise_denials_and_what_is_allowed_by_now_are_left_out(story, home, workspace):
    story.refused("write", "/usr/lib/python3/__pycache__", noise=True)
    story.refused("connect", "no.example.com:443")
    story.answered("network", {"host": "no.example.com", "port": 443}, "denied")
    story.refused("write", home / "diary/a", proposal=f"{home}/diary")
    story.answered("write", {"path": f"{home}/diary/a"}, "denied")
    story.host("gh", "pr", "merge")
    story.host("gh", "pr", "merge", event="denied")
    story.refused("write", home / "granted")
    GrantStore(str(workspace)).add(
        new_grant("always", subject_from("write", {"path": f"{home}/granted"}))
    )
    story.host("gh", "api", by="rule")
    story.command("make", by="judge", event="denied")
    assert story.advice() == ([], {NOISE: 1, DENIED: 4, ALLOWED: 1})


def test_a_revoked_grant_is_not_offered_as_a_setting(story):
    story.host("gh", "pr", "list", choice="always")
    assert not story.offered()


def test_what_no_setting_would_open_is_not_offered(story, home, workspace):
    configure('filesystem.deny_write = ["~/kept"]\nnetwork.denied_domains = ["no.example.com"]')
    repository(workspace)
    (home / "link").symlink_to(home / "elsewhere")
    for path in (home / "kept/a", workspace / ".git/hooks/x", home, "/", home / "link"):
        story.refused("write", path)
    story.refused("read", home / ".local/state/enclave/projects")
    story.refused("connect", "no.example.com:443")
    story.host("./build.sh", digest="abc")
    story.host("env", "KEY=hush", "make")
    assert story.advice() == ([], {NO_SETTING: 9})


@pytest.mark.parametrize(
    ("operation", "name", "hidden"),
    [
        ("read", ".ssh/id_ed25519", ""),
        ("write", ".aws", ""),
        ("write", ".bashrc", ""),
        ("write", ".local/bin", ""),
        # This holds something that the setting would open along with it.
        ("write", ".local", ""),
        ("read", "diary", 'filesystem.deny_read = ["~/diary"]'),
    ],
)
def test_secrets_and_protected_paths_are_never_picked(story, home, operation, name, hidden):
    configure(hidden)
    story.refused(operation, home / name)
    [suggestion] = story.advice().suggestions
    assert suggestion.danger and not suggestion.picked


@pytest.mark.parametrize("denied", ["~/work/pay", "~/work/**/*.key"])
def test_showing_a_folder_is_no_danger_to_a_denial_inside_it(story, home, denied):
    configure(f'filesystem.deny_read = ["{denied}"]')
    story.refused("read", home / "work")
    [suggestion] = story.advice().suggestions
    assert not suggestion.danger


def test_a_hidden_home_is_opened_only_where_it_was_needed(story, home):
    configure('filesystem.home = "hidden"')
    story.refused("read", home / "docs/a.txt")
    story.refused("read", home / "out/a.txt")
    story.refused("write", home / "out")
    assert story.offered() == [(WRITE, "~/out", True), (READ, "~/docs/a.txt", True)]


@linux_only
@pytest.mark.parametrize("name", ["a*", "*", "a[bc]", "a?", "x\\y/a*/z\\"])
def test_a_path_with_glob_characters_stays_literal(story, home, name):
    neighbours = [home / "out/ab", home / "out/x\\y/ab/z\\"]
    for folder in (home / "out" / name, *neighbours):
        folder.mkdir(parents=True)
    script = "; ".join(
        f"touch '{x}/f' && echo {n}" for n, x in enumerate([f"{home}/out/{name}", *neighbours])
    )
    story.refused("write", home / "out" / name)
    story.save()
    assert sandboxed(script).stdout == "0\n"


def test_host_patterns_are_anchored_and_escaped(story):
    argv = ["gh", "api", "repos/a.b/*|(x)"]
    story.host(*argv)
    patterns = story.save()[HOST]
    assert first_match(patterns, argv)
    for other in ([*argv, "-X"], ["gh", "api", "repos/aXb/"], ["x"], [*argv[:2], f"{argv[2]}\n"]):
        assert not first_match(patterns, other)


def test_host_commands_that_would_reach_further_are_not_picked(story):
    story.host("gh", "api", env=["GH_HOST"])
    story.host("git", "commit", "-m", "two words")
    story.host("curl", "x", event="denied", by="nobody")
    assert story.offered() == [
        (HOST, "^gh api$", False),
        ("unboxexec_allowed_env", "GH_HOST", False),
        (HOST, "^git commit -m two words$", False),
        (HOST, "^curl x$", False),
    ]


@pytest.mark.parametrize(
    ("scope", "saved"),
    [
        ("private", ["project's", "^gh a$", "^gh b$"]),
        ("project", ["project's", "^gh a$", "^gh b$"]),
        ("user", ["user's", "^gh a$", "^gh b$"]),
    ],
)
def test_a_replaced_list_keeps_what_its_scope_had_and_takes_nothing_else(story, scope, saved):
    configure(f"""{HOST} = ["user's"]""")
    write("enclave.toml", f"""{HOST} = ["project's"]""")
    assert enclave("trust", "--yes").returncode == 0
    story.host("gh", "a")
    story.host("gh", "b")
    assert story.save(scope)[HOST] == saved


def test_reviewed_lines_give_an_entry_for_each_part_that_needs_one(story):
    story.command("ls && git push origin 'my branch' | wc -l")
    story.command("sh -c 'git push origin \"my branch\"; rmdir build'")
    story.command("sync")
    story.command("rm $TARGET")
    key = "guard.allowed_commands"
    assert story.offered() == [
        (key, "git push origin 'my branch'", True),
        (key, "rmdir build", True),
        (key, "sync", False),
    ]
    story.save(everything=True)
    assert story.advice() == ([], {ALLOWED: 3, NO_SETTING: 1})


def test_a_star_in_a_command_never_becomes_a_wildcard(story):
    story.command("rm -r '*'")
    story.command("rm -r build/*")
    story.command("make all")
    story.save(everything=True)
    policy = build_policy(load_settings(story.selection))
    assert verdict_on(policy, "make all", "/", ()) == "allow"
    for line in ("rm -r src", "rm -r build/../src"):
        assert verdict_on(policy, line, "/", ()) == "ask"


def test_a_flood_gives_a_bounded_list_with_approvals_first(story):
    for number in range(10 * MAX_SUGGESTIONS):
        story.refused("connect", f"h{number}.example.com:443")
    story.host("gh", "api")
    suggestions, left_out = story.advice()
    assert suggestions[0].subject == "gh api" and len(suggestions) == MAX_SUGGESTIONS
    assert left_out == {TOO_MANY: 9 * MAX_SUGGESTIONS + 1}


@linux_only
def test_a_real_run_goes_through_with_what_is_suggested(story, home):
    (home / "notes").mkdir()
    script = "set -e; enclave unboxexec -- echo a.b < /dev/null; enclave allow --write ~/notes"
    with follower() as request, background("run", "--", "sh", "-c", script) as run:
        for _ in range(2):
            assert enclave("approve", request()["id"]).returncode == 0
        assert run.wait() == 0
    again = "enclave unboxexec -- echo a.b < /dev/null; touch ~/notes/a && echo wrote"
    assert sorted(story.offered()) == [(WRITE, "~/notes", True), (HOST, r"^echo a\.b$", True)]
    advice = story.advice()
    assert sandboxed(again).stdout == ""
    story.advice = lambda: advice
    story.save()
    assert sandboxed(again).stdout == "a.b\nwrote\n"
