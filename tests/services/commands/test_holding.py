"""Real runs in which every execve is held."""

import os
import platform
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from holding_support import (
    PYTHON,
    approve,
    attended,
    refused,
    script,
    summaries,
    unattended,
)
from support import (
    ENCLAVE,
    enclave,
    linux_only,
    repository,
    write,
)

pytestmark = linux_only
both_places = pytest.mark.parametrize("preset", ["protected", "approval"])


@both_places
def test_a_command_is_held_until_it_is_answered(workspace, preset):
    write(workspace / "build/a")
    with attended("ls; rm -rf build; echo $?; rm -rf build", preset) as (next_request, run):
        first = next_request()
        assert (first["kind"], first["summary"]) == ("command", "rm -rf build")
        assert first["details"]["argv"] == ["rm", "-rf", "build"]
        assert first["details"]["dir"] == str(workspace)
        enclave("deny", first["id"], "-m", "keep it")
        second = next_request()
        assert (workspace / "build/a").exists()
        approve(second)
        out, err = run.communicate()
    assert out.split() == ["build", "126"]
    assert "enclave: rm -rf build: denied by the user: keep it\n" in err
    assert not (workspace / "build").exists()


def test_a_line_is_one_card_and_its_children_inherit_except_against_a_deny(workspace):
    line = "touch a; mkdir b | cat; sh -c 'touch c'; x=rm; $x a"
    settings = {"guard.denied_commands": ["rm"]}
    with attended(f"sh -c {shlex.quote(line)}", settings=settings) as (next_request, run):
        request = next_request()
        assert request["details"]["line"] == line
        assert ["touch a", "ask", "matches no rule"] in request["details"]["parts"]
        approve(request)
        err = run.communicate()[1]
    assert sorted(os.listdir(workspace)) == ["a", "b", "c"]
    assert err.count("enclave: rm a: denied: matches `rm` in guard.denied_commands") == 1
    assert len(summaries("asked")) == 1


def test_a_grant_releases_the_same_command_and_lasts(workspace):
    with attended("touch a & touch a; wait; touch a") as (next_request, run):
        first, _ = next_request(), next_request()
        approve(first, "--always")
        assert run.wait() == 0
    assert refused(script("touch a; touch b")) == ["touch b"]


@both_places
def test_the_launched_command_passes_nothing_on(workspace, preset):
    write(workspace / "tool", "#!/usr/bin/env bash\necho started; exec touch a\n", 0o755)
    write(workspace / "bare", "echo started; touch a\n", 0o755)
    for command in (["./tool"], ["./bare"], ["env", "A=1", "nice", "./tool"]):
        result = unattended(*command, preset=preset)
        assert (result.stdout, refused(result)) == ("started\n", ["touch a"])
    assert not (workspace / "a").exists()


def test_an_allowed_script_passes_it_on_even_to_orphans(workspace):
    orphan = "(while [ ! -e go ]; do :; done; touch orphan) &"
    write(workspace / "job", f"#!/usr/bin/env sh\n{orphan}\n", 0o755)
    wait = ": >go; for i in {1..300}; do [ -e orphan ] || sleep .1; done"
    result = script(f"./job 1; {wait}; touch after", allowed=["./job"])
    assert refused(result) == ["touch after"]
    assert (workspace / "orphan").exists()


def test_a_child_from_before_an_allowed_exec_gains_nothing(workspace):
    write(workspace / "job", "#!/bin/sh\n: >go; while [ ! -e done ]; do :; done\n", 0o755)
    early = "(while [ ! -e go ]; do :; done; touch a; : >done) &"
    assert refused(script(f"{early} exec ./job", allowed=["./job"])) == ["touch a"]


def test_an_execve_that_fails_gains_nothing(workspace):
    write(workspace / "job", "#!/no/such/interpreter\n", 0o755)
    result = script("shopt -s execfail; exec ./job; touch a; :", allowed=["./job"])
    assert refused(result) == ["touch a"]


def test_shells_agents_and_read_only_commands_are_no_free_pass(workspace):
    repository(workspace)
    subprocess.run(["git", "config", "core.fsmonitor", "touch hooked"], check=True)
    write(workspace / "codex", "#!/bin/sh\ntouch agent\n", 0o755)
    write(workspace / "job", "#!/bin/sh\necho touch nested | sh\n", 0o755)
    text = "echo touch fed | bash; echo touch dev | bash /dev/stdin; ./codex; ./job; git status"
    with attended(text) as (next_request, _):
        for shell, inner in [
            ("bash", "fed"),
            ("bash /", "dev"),
            ("./co", "agent"),
            ("./job", "nested"),
        ]:
            request = next_request()
            assert request["summary"].startswith(shell)
            approve(request)
            request = next_request()
            assert request["summary"] == f"touch {inner}"
            enclave("deny", request["id"])
        assert "touch hooked" in next_request()["summary"]


@both_places
def test_the_file_decides_and_not_its_name(workspace, preset):
    write(workspace / "a")
    shutil.copy("/usr/bin/touch", workspace / "ls")
    (workspace / "cat").symlink_to("/usr/bin/rm")
    (workspace / "me").symlink_to("/proc/self/fd/5")
    text = """(exec -a ls touch b); ./ls b; PATH=$PWD ls b; (exec -a touch ls)
        LD_PRELOAD=$PWD/a ls; ./cat a; ./me a 5</usr/bin/rm; /dev/fd/5 a 5</usr/bin/rm"""
    result = script(text, preset=preset, denied=["rm"])
    assert len(refused(result)) == 8
    assert result.stderr.count("denied: matches `rm`") == 3
    assert result.stdout == ""
    assert sorted(os.listdir(workspace)) == ["a", "cat", "ls", "me"]


def test_variables_put_no_code_into_what_passes_unasked(workspace):
    write(workspace / "sitecustomize.py", "open('made', 'w')\n")
    text = f"""LD_LIBRARY_PATH=/opt/a: ls; : >libc.so.6; LD_LIBRARY_PATH=/opt/a: ls
        PYTHONPATH=. {ENCLAVE} version; PYTHONPATH=: {ENCLAVE} version"""
    result = script(text)
    assert result.stdout == "sitecustomize.py\n"
    assert [each.split()[-1] for each in refused(result)] == [
        "LD_LIBRARY_PATH",
        *["PYTHONPATH"] * 2,
    ]


def test_a_rule_that_names_a_wrapper_allows_what_why_says():
    text = "timeout 5 touch a; nice timeout 5 touch b; timeout 6 touch c"
    assert refused(script(text, allowed=["timeout 5 touch"])) == ["timeout 6 touch c"]


def test_an_interpreter_that_is_fed_passes_nothing_on(workspace):
    text = f"""echo 'import os; os.system("touch a")' | {PYTHON} - word"""
    assert refused(script(text, allowed=["python3"])) == ["touch a"]


def test_a_deny_rule_covers_a_module_that_an_allowed_command_runs(workspace):
    write(workspace / "job", f"#!/bin/sh\n{PYTHON} -m this\n", 0o755)
    assert refused(script("./job", allowed=["./job"], denied=["this"])) == ["python3 -m this"]


def test_a_card_names_a_shell_that_is_not_the_installed_one(workspace):
    shutil.copy("/bin/sh", workspace / "sh")
    with attended("./sh -c ls") as (next_request, _):
        assert next_request()["details"]["argv"] == ["./sh", "-c", "ls"]


def test_descriptors_threads_and_searches(workspace):
    program = """if 1:
        import os, subprocess, threading
        def attempt(start):
            if not os.fork():
                try: start()
                finally: os._exit(0)
            os.wait()
        def in_thread(*argv):
            thread = threading.Thread(target=os.execvp, args=(argv[0], argv))
            thread.start(); thread.join()
        def by_descriptor(*argv):
            os.execve(os.open("/usr/bin/" + argv[0], os.O_RDONLY), argv, {})
        def from_memory(*argv):
            os.write(copy := os.memfd_create("echo"), open("/usr/bin/touch", "rb").read())
            os.execve(copy, argv, {})
        for way in (in_thread, by_descriptor, lambda *argv: subprocess.run(argv)):
            attempt(lambda: way("echo", "ran"))
            attempt(lambda: way("touch", "a"))
        attempt(lambda: from_memory("echo", "a"))"""
    result = unattended(PYTHON, "-c", program)
    assert result.stdout == "ran\n" * 3
    assert refused(result)[:3] == ["touch a"] * 3
    assert len(refused(result)) == 4
    assert os.listdir(workspace) == []


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("cc"), reason="needs x86")
def test_the_32_bit_call_is_held_too(workspace):
    source = """unsigned narrow[3]; char path[64], word[64];
        int main(int count, char **given) {
            __builtin_strcpy(path, given[1]); __builtin_strcpy(word, given[2]);
            narrow[0] = (unsigned long) path; narrow[1] = (unsigned long) word;
            __asm__ volatile ("int $0x80" :: "a"(11), "b"(path), "c"(narrow), "d"(0) : "memory");
            return 1;
        }"""
    compiler = ["cc", "-no-pie", "-xc", "-o", "old", "-"]
    subprocess.run(compiler, input=source, text=True, check=True)
    if subprocess.run(["./old", "/bin/true", "a"]).returncode:
        pytest.skip("this kernel has no 32-bit calls")
    assert unattended("./old", "/usr/bin/echo", "ran").stdout == "ran\n"
    assert refused(unattended("./old", "/usr/bin/touch", "a")) == ["touch a"]


@pytest.mark.parametrize("preset", ["isolated", "free"])
def test_with_review_off_only_deny_rules_apply(workspace, preset):
    text = "touch a; env rm a; sh -c 'touch b; rm a'; sh -c \"\\$0 a\" rm; touch c"
    result = script(text, preset=preset, denied=["rm"])
    assert refused(result) == ["env rm a", "touch b; rm a", "rm a"]
    assert sorted(os.listdir(workspace)) == ["a", "c"]
    assert unattended("rm", "a", preset=preset, denied=["rm"]).returncode == 126


def test_calls_end_as_they_would_without_us(workspace):
    write(workspace / "text", "echo hi")
    (workspace / "loop").symlink_to("loop")
    text = """for each in ./none ./text ./loop ./text/a / ''; do env "$each" 2>&1; echo $?; done
        /bin/echo $(seq 50000) '' $'\\xff' | cksum; cd /usr/lib; ../bin/./echo relative
        seq 300 | xargs -P8 -n1 sh -c '/bin/true & /bin/echo; wait' | wc -l
        sh -c 'exec /proc/self/exe -c "echo again"'"""
    held = script(text, preset="isolated", denied=["shutdown"])
    plain = script(text, preset="isolated")
    assert (held.stdout, held.stderr) == (plain.stdout, plain.stderr)
    assert held.stdout.endswith("relative\n300\nagain\n")


def test_unboxexec_raises_one_card_in_a_sandbox(workspace):
    with attended("enclave why write a && enclave unboxexec -- touch a") as (next_request, run):
        request = next_request()
        assert request["kind"] == "unboxexec"
        approve(request)
        assert run.wait() == 0
    assert summaries("asked") == ["touch a"]


def test_unboxexec_is_no_way_round_review_on_the_host(workspace):
    result = script("enclave unboxexec echo ran; enclave unboxexec touch a", preset="approval")
    assert result.stdout == "ran\n"
    assert "no panel is attached" in result.stderr
    assert not (workspace / "a").exists()


def test_what_unboxexec_starts_on_the_host_is_held_too(workspace):
    write(workspace / "job", "#!/bin/sh\ntouch a; rm a; echo touch b | sh\n", 0o755)
    result = script("enclave unboxexec ./job", preset="approval", allowed=["./job"], denied=["rm"])
    assert refused(result) == ["rm a", "touch b"]
    assert (workspace / "a").exists()


def test_a_deny_rule_covers_an_interpreter_but_not_enclave_itself(workspace):
    write(workspace / "tool", f"#!{PYTHON}\nprint('ran')\n", 0o755)
    assert script("./tool", preset="isolated", denied=["perl"]).stdout == "ran\n"
    result = script("./tool; enclave version", preset="isolated", denied=["python*", "sh"])
    assert refused(result) == ["./tool"]
    assert result.stdout.startswith("enclave version")


def test_a_caller_that_guards_its_memory_is_never_waved_through(workspace):
    program = """if 1:
        import ctypes, os
        ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
        os.execv('/usr/bin/touch', ['touch', 'a'])"""
    for preset in ("protected", "approval"):
        assert "PermissionError" in unattended(PYTHON, "-c", program, preset=preset).stderr
    allowed = unattended("env", "sh", "-c", '"$@"', "-", PYTHON, "-c", program, allowed=["python3"])
    assert (allowed.returncode, os.listdir(workspace)) == (0, ["a"])


@both_places
def test_the_servers_load_only_once_a_command_needs_review(preset, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    quiet = script("ls > /dev/null; cat /dev/null; echo done", preset=preset)
    assert quiet.stdout == "done\n" and " asyncio\n" not in quiet.stderr
    asking = script("ls > /dev/null; touch made; cat /dev/null && echo done", preset=preset)
    assert asking.stdout == "done\n" and " asyncio\n" in asking.stderr
    assert refused(asking) == ["touch made"] and not Path("made").exists()
