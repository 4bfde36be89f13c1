import os
import shlex
import shutil
import subprocess
import sys

import pytest
from support import ENCLAVE, on_host, repository, write

from enclave_tui.decision.grants import new_grant
from enclave_tui.decision.kinds import subject_from
from enclave_tui.guard.command import MAX_LINE, MAX_NESTING, MAX_PARTS
from enclave_tui.guard.rules import denial, entry_for

HIDING_PLACES = [
    *("ls; rm x", "ls && rm x", "ls || rm x", "ls | rm x", "ls & rm x", "ls\nrm x", "(rm x)"),
    *("{ rm x; }", "! rm x", "f() { rm x; }", "function f { rm x; }", "coproc rm x"),
    *("if ls; then rm x; fi", "while ls; do rm x; done", "for i in a; do rm x; done"),
    *("case a in a) rm x;; esac", "time { rm x; }", "time ! rm x", "time A=1 rm x"),
    *("echo $(rm x)", "echo `rm x`", 'echo "$(rm x)"', "cat <(rm x)", "echo ${a:-`rm x`}"),
    *("a=$(rm x)", "A=1 rm x", "echo `echo \\`rm x\\``", "[[ $(rm x) ]]", "echo $((`rm x`))"),
    *("cat <<E\n$(rm x)\nE", "cat <<E\n`rm x`\nE", "cat <<-E\n\t$(rm x)\n\tE", "ls >$(rm x)"),
    *("cat <<E | rm x\nE", "cat <<E\nE\nrm x", "cat <<E\n E\necho '\nE\nrm x\n'"),
    *("sh <<'E'\nrm x\nE", "sh <<<'rm x'", "sh -c 'rm x'", "bash -lec 'ls; rm x'", "eval rm x"),
    *("bash -o pipefail -c 'rm x'", "bash -c -- 'rm x'", "sh -c \"sh -c 'rm x'\"", "eval 'rm x'"),
    *("env rm x", "env -i A=1 rm x", "env -S 'rm x'", "env -u A -- rm x", "env --odd 1 rm x"),
    *("timeout -s KILL 5 rm x", "nice -n 5 rm x", "nice -5 rm x", "sudo -u root rm x"),
    *("xargs rm", "xargs -I{} rm {}", "xargs -0 -n 1 rm", "command rm x", "exec rm x"),
    *("nohup rm x", "time -p rm x", "busybox rm x", "stdbuf -oL rm x", "su -c 'rm x'"),
    *("find . -exec rm {} +", "find . -exec ls {} \\; -execdir rm {} \\;", "trap 'rm x' EXIT"),
    *("flock f rm x", "flock f -c 'rm x'", "watch 'rm x'", "enclave unboxexec -t 5 -- rm x"),
    *("/usr/bin/rm x", "./rm x", "RM x", "\\rm x", "r\\m x", "'rm' x", 'r""m x', "$'\\x72m' x"),
    *("r\\\nm x", "ls\n\\rm x", "echo a\\\n#b;rm x", "ls | cat | cat\nrm x 2>/dev/null"),
    *(">/dev/null rm x", "rm x; fi (", "[ a && rm x ]", "ls &>/dev/null rm x"),
]


def everything(lines, verdict):
    return dict.fromkeys(lines, verdict)


@pytest.mark.parametrize("mode", ["on", "auto", "off"])
def test_one_deny_rejects_the_line(verdicts, mode):
    ruled = verdicts(HIDING_PLACES, ["*"], ["rm"], **{"guard.mode": mode})
    assert ruled == everything(HIDING_PLACES, "deny")


def test_what_hides_a_command_is_never_allowed_with_it(verdicts):
    lines = [line for line in HIDING_PLACES if "unboxexec" not in line]
    assert verdicts(lines) == everything(lines, "ask")


def test_text_that_only_mentions_a_command_is_not_denied(verdicts):
    lines = ["echo rm x", "echo 'a; rm x'", "ls # ; rm x", "cat <<'E'\n$(rm x)\nrm x\nE"]
    lines += ["grep 'rm x' a", "command -v rm", "echo '$(rm x)'", 'echo "\\$(rm x)"']
    assert verdicts(lines, [], ["rm"]) == everything(lines, "allow")


def test_entries_are_prefixes_at_a_space_or_anchored_globs(verdicts, home):
    allowed = ["make test", "npm run lint:*", "docker * ls", "gh  pr 'view'"]
    denied = ["git push --force*", "rm -rf /*", "chmod -R 777 ~", "* --no-verify*"]
    expected = {
        **everything(["make test", "make  'test' -j2", "npm run lint:css a"], "allow"),
        **everything(["docker image ls", "gh pr view 1", "make test && ls | wc -l"], "allow"),
        **everything(["make tests", "make", "make 'test all'", "docker image ls; a"], "ask"),
        **everything(["docker image ls -a", "xmake test", "rm -rf build", "git push"], "ask"),
        **everything(["git push --force-with-lease", "git -C . -c a=b push --force"], "deny"),
        **everything(["git 2>/dev/null push --force", "rm -rf /", "rm -rf /*"], "deny"),
        **everything(["chmod -R 777 ~", f"chmod -R 777 {home}", 'chmod -R 777 "$HOME"'], "deny"),
        "make test --no-verify": "deny",
    }
    assert verdicts(expected, allowed, denied) == expected


def test_no_rule_allows_what_the_text_does_not_tell(verdicts):
    lines = ["make $A", 'make "$A"', "make ${A}", "make $(ls)", "make {a,b}", "make *", "$A"]
    lines += [
        "A=1 make",
        "A=1",
        "export A=1",
        "env A=1 make",
        "eval make",
        "make 'open",
        "f() (ls)",
    ]
    lines += ["make >out", "make >>out", "make &>out", "make 2>out", "make >|out", "make >&out"]
    lines += ["(make) >out", "ls | make >out", ">out", "cat </dev/tcp/localhost/1", "((a=1))"]
    lines += ["for PATH in .; do ls; done", "make <<E\n$A\nE", "ls | sh", "ls | xargs make"]
    lines += ["bash --rcfile x -ic ls", "time -o out make", "make\0", "exec -a ls make", "ls {a}<b"]
    assert verdicts(lines, ["*"]) == everything(lines, "ask")
    lines = ["make 2>&1", "make >/dev/null", "make <in", "make <<<'a'", "make <<'E'\n$A\nE"]
    lines += ["make '$A' '*' \\$A", 'make "a$"', "make a \\\n  b", "", "# nothing", "make é 😀"]
    lines += ["make - <<'E' 2>&1\na(\nE"]
    assert verdicts(lines, ["make"]) == everything(lines, "allow")


def test_a_wrapper_passes_no_allow_inwards(verdicts):
    expected = {
        **everything(
            ["timeout 5 make", "nice make", "sh -c 'make; ls'", "sudo apt update"], "allow"
        ),
        **everything(["timeout 5 touch a", "bash -c 'touch a'", "env touch a", "doas make"], "ask"),
        **everything(["sudo touch a", "sudo apt upgrade", "sudo -u a env touch a"], "ask"),
    }
    allowed = ["make", "sudo apt update", "timeout 5", "bash", "env", "sudo", "sudo -u a env"]
    assert verdicts(expected, allowed) == expected


@pytest.mark.parametrize("preset", ["protected", "approval"])
def test_a_name_means_the_installed_program(verdicts, workspace, monkeypatch, preset):
    for name in ("git", "bin/cat", "bin/pytest", "bin/make", "check.sh"):
        write(workspace / name, "#!/bin/sh\n", 0o755)
    (workspace / "g").symlink_to("/usr/bin/git")
    monkeypatch.setenv("PATH", f"{workspace}/bin:{os.environ['PATH']}")
    expected = {
        **everything(["git fetch", "/usr/bin/git fetch", "./check.sh", "pytest -q"], "allow"),
        **everything(["./git fetch", "./git status", "cat a", "make", "./g status"], "ask"),
        **everything(["cd bin && ./check.sh", "/opt/git fetch"], "ask"),
        **everything(["./g push", "/usr/bin/git push"], "deny"),
    }
    allowed = ["git fetch", "make", "./check.sh", "bin/pytest"]
    assert verdicts(expected, allowed, ["git push"], preset) == expected


def test_the_read_only_list_only_reads(verdicts):
    lines = ["ls", "ls -la ~ *.py", "git status", "git -C a --no-pager log --oneline -5", "cd a"]
    lines += ["git diff --stat HEAD~1", "git branch -vv", "git branch --list 'a*'", "git remote -v"]
    lines += ["git config --get user.name", "git tag", "git stash list", "git diff --text", "env"]
    lines += ["find . -name '*.py' -print", "sort -rn a | uniq -c | head", "rg -n a", "date +%s"]
    lines += ["sed -n 1,20p a", "sed -E 's/[0-9]+/x/g; /^$/d' a", "awk -F: '$3 > 1 {print $1}' a"]
    lines += ["[ -f a ] && cat a", "set -euo pipefail", "enclave why write a", "python3 --version"]
    assert verdicts(lines) == everything(lines, "allow")
    lines = ["find . -delete", "find . -fprint a", "find . -exec ls {} +", "find *", "sort *"]
    lines += ["sort -o a b", "sort -uoa b", "sort --out=a b", "sort --compress-program=a"]
    lines += ["git -c core.pager=a log", "git diff --output=a", "git log --ext-diff", "git stash"]
    lines += ["git --exec-path=. status", "git grep -Oa b", "git branch a", "git branch -D a"]
    lines += ["git tag a", "git config a.b c", "git remote add a b", "git reflog expire", "git"]
    lines += [
        "git symbolic-ref HEAD a",
        "git config a.b --get",
        "git branch --format --list a",
        "git 'stash list'",
        "uniq a b",
    ]
    lines += ["rg --pre a b", "rg --pre=a b", "date -s now", "date 0101", "hostname a", "tee a"]
    lines += ["sed -i s/a/b/ c", "sed 'w a'", "sed s/a/b/e", "sed 's/a/b/w c'", "sed -f a", "sed e"]
    lines += ["sed -n -e p -e 'w a'", "sed -ne 'w a'", "sed 's/[/]/p/w a/p'", "tree -o a"]
    lines += ["awk 'BEGIN{system(\"a\")}'", "awk '{print > \"a\"}'", "awk '{print | \"a\"}'"]
    lines += ["awk -f a", "printf -v PATH .", "test -v 'a[$(b)]'", "enclave trust", "set -a"]
    assert verdicts(lines) == everything(lines, "ask")


def test_a_pattern_does_not_slip_past_a_deny_rule(verdicts):
    expected = {"cat .env": "deny", "cat .e*": "ask", "ls .e*": "allow"}
    assert verdicts(expected, [], ["cat .env"]) == expected


def test_grants_cover_a_line_or_a_part_but_yield_to_a_deny(make_guard, workspace):
    here = str(workspace)

    def grant(line, argv, prefix=False):
        return new_grant(
            "run",
            subject_from("command", {"line": line, "argv": argv, "dir": here}),
            8 if prefix else 0,
        )

    grants = [grant("make >log", None), grant("git commit -m a", ["git", "commit"], prefix=True)]
    grants += [grant("touch a", ["touch", "a"]), grant("rm a", ["rm", "a"])]
    grants += [grant("timeout 9 npm test", ["timeout", "9", "npm"], prefix=True)]
    guard = make_guard([], ["rm"])
    expected = {
        **everything(["make >log", "ls && git commit -m b", "touch 'a'"], "allow"),
        "timeout 9 npm ci": "allow",
        **everything(["make >log2", "git commit $A", "git commit; make", "touch a b"], "ask"),
        **everything(["cd .. && touch a", "./git commit", "npm ci", "cd - && touch a"], "ask"),
        "rm a": "deny",
    }
    ruled = {line: guard.rule_line(line, here, grants).decision for line in expected}
    assert {line: each.verdict for line, each in ruled.items()} == expected
    assert ruled["ls && git commit -m b"].by == "grant"
    assert guard.rule_line("touch a", "/", grants).decision.verdict == "ask"


def test_past_a_limit_a_line_is_refused_by_name(make_guard, workspace):
    guard = make_guard(["*"])

    def decision(line):
        return guard.rule_line(line, str(workspace)).decision

    for line in (
        "echo " + "a" * MAX_LINE,
        "ls;" * (MAX_PARTS + 1),
        "$(" * (MAX_NESTING + 1) + "ls" + ")" * (MAX_NESTING + 1),
        "env " * (MAX_NESTING + 2) + "ls",
    ):
        assert decision(line).verdict == "deny"
        assert "past the limit" in decision(line).reason
    assert decision("ls && " * (MAX_PARTS - 1) + "ls").verdict == "allow"
    assert decision("cat <<'E'\n" + "some text\n" * 20_000 + "E").verdict == "allow"


def test_text_that_would_crash_or_stall_the_parser(verdicts):
    expected = {"echo {\U0010ffff": "allow", "a|" * 20_000: "ask", ")" * 100_000: "ask"}
    assert list(verdicts(expected).values()) == list(expected.values())


def test_a_deny_rule_sees_past_options_and_runners(verdicts):
    denied = ["git push --force*", "git reset --hard", "npm publish", "pip install", "./deploy.sh"]
    lines = ["git push origin main --force", "git -C a reset HEAD~1 --hard", "git-push --force"]
    lines += ["npm --prefix a publish", "npm -s publish", "python3.11 -m pip -q install a"]
    lines += ["uv run --with a pip install b", "npx -y npm publish", ". ./deploy.sh"]
    assert verdicts(lines, ["*"], denied) == everything(lines, "deny")
    lines = ["git push origin main", "git reset --hardly", "git --no-pager stash push --force"]
    lines += ["npm run publish", "npm --prefix=a run publish", "uv run pytest -k pip install"]
    assert verdicts(lines, ["*"], denied) == everything(lines, "allow")


def message(text, start="git commit -m \"$(cat <<'EOF'"):
    return f'{start}\n{text}\nEOF\n)"'


def test_what_agents_write_every_day_needs_no_card(make_guard, verdicts, workspace):
    text = 'Fix `a` (#12)\n\nIt\'s "$b" now.'
    lines = [f"git add -A && {message(text)} && git status", message("1) a\n2) b")]
    lines += ["python3 - <<'E' 2>&1 | tail -3\nprint(1)\nE", 'grep "a$\\|b" c', "sed -n 3,+5p a"]
    lines += ["rg a src/*.py", "sed -n 1p src/*.py", "git diff -- src/*.py", "printf '%-9s\\n' a"]
    lines += ["cd src && make 2>&1 | tail -20", "make >/dev/null 2>&1 </dev/null", "exit 1"]
    allowed = ["git add", "git commit", "python3", "make"]
    assert verdicts(lines, allowed) == everything(lines, "allow")
    argv = make_guard().rule_line(message(text), str(workspace)).argv
    assert argv == ["git", "commit", "-m", text]
    assert on_host(message(text, "printf %s \"$(cat <<'EOF'")).stdout == text

    lines = [message("$A", 'git commit -m "$(cat <<EOF'), message("a\nEOF\ntouch b")]
    lines += [message('a)"; touch b; echo "'), message("1) `touch b`"), message("E\\\nOF\ntouch b")]
    lines += ["sort a* -o b", "uniq a*", "git -C p* status", "awk a* b", "printf a*", "rg a *.py"]
    assert verdicts(lines, allowed) == everything(lines, "ask")


@pytest.mark.parametrize(
    ("shell", "line"),
    [
        ("bash", "echo a 1<kept >/dev/stdout"),
        ("bash", "echo a <kept 2>&0 >/dev/stderr"),
        ("bash", "printf %n PATH; ls"),
        ("bash", "nice true"),
        ("zsh", "printf %d 'path[$(touch made)]'"),
        ("zsh", "exit 'path[$(touch made)]'"),
        ("zsh", "test -t 'path[$(touch made)]'"),
    ],
)
def test_what_only_seems_to_read_asks(verdicts, workspace, monkeypatch, shell, line):
    for name in ("0/ls", "bin/true"):
        write(workspace / name, "#!/bin/sh\n: >made\n", 0o755)
    monkeypatch.setenv("PATH", f"{workspace}/bin:{os.environ['PATH']}")
    assert verdicts([line, "true"]) == {line: "ask", "true": "allow"}
    # A Mac's /dev/stdout is a copy of the descriptor.
    if shutil.which(shell) and sys.platform == "linux":
        kept = write(workspace / "kept", "as it was")
        subprocess.run([shell, "-fc", line], check=False)
        assert (workspace / "made").exists() or kept.read_text() != "as it was"


def test_a_cd_can_change_what_a_name_means(verdicts, workspace, monkeypatch):
    write(workspace / "app/tools/ls", "#!/bin/sh\n", 0o755)
    monkeypatch.setenv("PATH", f"tools:{os.environ['PATH']}")
    assert list(verdicts(["ls", "cd app && ls"]).values()) == ["allow", "ask"]


@pytest.mark.parametrize("preset", ["protected", "approval"])
def test_git_only_reads_where_no_command_chose_what_it_runs(make_guard, workspace, preset):
    repository(workspace)
    guard, allowing = make_guard(preset=preset), make_guard(["git status"], preset=preset)
    for name in ("plain", "monitored", "hooked"):
        repository(workspace / name)
    on_host("git -C plain config core.fsmonitor false")
    on_host("git -C monitored config core.fsmonitor 'touch made'")
    write(workspace / "hooked/.git/hooks/post-index-change", "#!/bin/sh\ntouch made\n", 0o755)
    write(workspace / "linked/.git", "gitdir: ../monitored/.git\n")
    expected = {
        **everything(["git status", "cd plain && git log 2>&1", "git -C plain diff"], "allow"),
        **everything(["cd monitored && git status", "git -C monitored/a -C .. status"], "ask"),
        **everything(["git -C hooked status", "git -C linked status"], "ask"),
        "cd mon* && git status": "ask",
        "cd plain && ls && cd .. && git status": "allow",
        "cd plain; git status; " * 50: "allow",
    }
    here = str(workspace)
    assert {line: guard.rule_line(line, here).decision.verdict for line in expected} == expected
    assert allowing.rule_line("git status", f"{here}/monitored").decision.verdict == "allow"
    on_host("touch -t 200001010000 */README; git -C monitored status; git -C hooked status")
    assert (workspace / "monitored/made").exists()
    assert (workspace / "hooked/made").exists()


def test_a_card_and_its_grant_leave_out_no_input(make_guard, workspace):
    guard, here = make_guard(), str(workspace)
    details = {"line": "psql a", "argv": ["psql", "a"], "dir": here}
    grants = [new_grant("run", subject_from("command", details))]
    fed = ["psql a <<'E'\ndrop\nE", "psql a <<<drop", "psql a <drop", "echo drop | psql a"]
    fed += ["(psql a) <drop", "ls | (ls; nice psql a 2>&1)", "cat <<'E' | psql a\ndrop\nE"]
    fed += ["ls | psql a 2>&1", "sh -c 'psql a' <drop"]
    for line in fed:
        ruling = guard.rule_line(line, here, grants)
        assert (line, ruling.decision.verdict, ruling.argv) == (line, "ask", None)
    for line in ("psql a </dev/null | head", "ls | head; psql a", f"cd {here} && psql a"):
        assert guard.rule_line(line, here, grants).decision.verdict == "allow"


def test_parts_are_in_the_order_of_the_line(make_guard, workspace):
    parts = make_guard().rule_line("cd a && ls && make 2>&1 | tail", str(workspace)).parts
    assert [text for text, _ in parts] == ["cd a", "ls", "make 2>&1", "tail"]


def test_enclave_installs_nothing_unasked(verdicts):
    lines = [f"{ENCLAVE} hook opencode", f"{ENCLAVE} hook opencode --install"]
    assert list(verdicts(lines, preset="approval").values()) == ["allow", "ask"]


def test_text_on_which_the_parser_needs_gigabytes():
    program = """if 1:
        import resource, sys
        from enclave_tui.guard.syntax import commands_in
        found = commands_in("-`<" * 4000 + "\\nrm x")
        assert ["rm", "x"] in [each.argv for each in found]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(peak >> (20 if sys.platform == "darwin" else 10))"""
    # A program's peak counts that of the one that it replaced, so a small shell forks it.
    assert int(on_host(f"{sys.executable} -c {shlex.quote(program)}; :").stdout) < 100


def test_a_deny_rule_holds_for_plain_words(make_guard):
    settings = make_guard([], ["git push"], "isolated").policy.settings
    for argv in (["/usr/bin/git", "push"], ["sh", "-c", "ls; git push"], ["env", "git", "push"]):
        assert "`git push`" in denial(settings, argv).reason
    assert denial(settings, ["echo", "a; git push"]) is None


def test_an_entry_can_be_made_from_words(verdicts):
    entry = entry_for(["make", "a b", "it's"])
    assert set(verdicts(["make 'a b' it\\'s"], [entry]).values()) == {"allow"}
    assert entry_for(["rm", "*"]) == ""
