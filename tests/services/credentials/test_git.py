"""Fetching and pushing with the host's login, against git's and OpenSSH's own servers."""

# ruff: noqa: F401, F811
import os
import signal

import pytest
from credential_support import table
from git_support import HOST, LOGIN, PASSWORD, allow, commit, git, https, remote, repositories, ssh
from support import (
    PATIENCE,
    background,
    enclave,
    flags,
    follower,
    live_shell,
    logged,
    processes_with,
    sandboxed,
    wait_for,
    write,
)

TOPIC = "git push origin HEAD:refs/heads/topic"


def updates(request):
    assert request["kind"] == "push"
    return [(ref, action, total) for ref, action, _, _, total, _ in request["details"]["updates"]]


def test_a_login_is_asked_for_and_covers_one_repository(remote, home):
    with follower() as asked, live_shell() as shell:
        shell.send("git fetch origin")
        request = allow(asked(), "--always")
        assert request["summary"].endswith(f"login for {remote.shown}/shop.git")
        fetched = shell.result().stdout
        assert "origin/main" in fetched, fetched
        assert shell(f"git clone -q {remote.base}/shop.git $TMPDIR/a").returncode == 0
        shell.send(f"git ls-remote {remote.base}/other.git")
        enclave("deny", asked()["id"], "-m", "Not that one.")
        assert "denied by the user: Not that one." in shell.result().stdout
        seen = shell("env; cat ~/.git-credentials ~/.ssh/id; GIT_TRACE_CURL=1 git fetch").stdout
    assert PASSWORD not in seen + str(logged("--all")) and "PRIVATE KEY" not in seen
    # The grant needs no panel.
    assert sandboxed("git fetch origin").returncode == 0


def test_each_push_is_read_and_a_grant_covers_only_ordinary_ones(remote):
    with follower() as asked, live_shell() as shell:
        shell.send(f"{commit('Add a cart')}; {commit('Add tax')}; {TOPIC}")
        allow(asked(), "--always")
        request = asked()
        assert updates(request) == [("refs/heads/topic", "create", 2)] and not remote.at("topic")
        assert request["details"]["repository"] == f"{remote.shown}/shop.git"
        assert [line[8:] for line in request["details"]["updates"][0][5]] == [
            "Add tax",
            "Add a cart",
        ]
        allow(request, "--always")
        assert shell.result().returncode == 0
        # This one is large enough for git to try an empty push first, and to stream.
        large = f"head -c 3000000 /dev/urandom > big; git add big; {commit('Big')}"
        assert shell(f"{large}; {TOPIC}").returncode == 0
        kept = git("git rev-parse HEAD")
        assert remote.at("topic") == kept
        for push, wanted in {
            "git push -f origin HEAD~:topic": [("refs/heads/topic", "rewrite", 0)],
            "git push origin :topic": [("refs/heads/topic", "delete", 0)],
            f"cp big b; echo >> b; git add b; {commit('More')}; {TOPIC} HEAD:refs/tags/v1": [
                ("refs/heads/topic", "update", 1),
                ("refs/tags/v1", "create", 1),
            ],
        }.items():
            shell.send(push)
            request = asked()
            assert updates(request) == wanted
            enclave("deny", request["id"], "-m", "Keep it.")
            done = shell.result()
            assert done.returncode == 1 and "[remote rejected]" in done.stdout, done.stdout
            assert "(enclave: denied by the user: Keep it.)" in done.stdout
            assert remote.at("topic") == kept
        shell.send(f"git checkout -q --detach main~4; {commit('Fix')}; git push origin HEAD:main")
        assert allow(asked(), "--always")["reason"] == "it changes the default branch"
        assert shell.result().returncode == 0
    grants = enclave("grants").stdout
    assert f"push topic to {remote.shown}/shop.git" in grants and "push main" not in grants


def test_a_public_clone_asks_nothing_and_stays_a_tunnel(https):
    done = sandboxed(
        f"GIT_TRACE_CURL=1 git clone {https.base}/public.git $TMPDIR/a; ls $GIT_SSL_CAPATH"
    )
    assert (done.returncode, done.stdout) == (0, "") and "for one run" not in done.stderr
    assert set(https.server.got()) == {None} and not logged("--all", kind="credential")


def test_a_login_leaves_a_public_fetch_beside_it_alone(https):
    git(f"head -c 300000 /dev/urandom > big; git add big; {commit('Big')}")
    git(f"git push -q {https.root}/public.git main")
    https.server.pauses = True
    with follower() as asked, live_shell() as shell:
        shell(f"(git clone -q {https.base}/public.git $TMPDIR/a; echo $? > cloned) &")
        wait_for(lambda: not https.server.pauses)
        shell.send("git fetch -q origin")
        allow(asked())
        assert shell.result().returncode == 0
        https.server.go_on.set()
        assert shell("until [ -s cloned ]; do sleep 0.05; done; cat cloned").stdout == "0\n"


def test_the_login_goes_only_to_gits_own_addresses(https):
    with follower() as asked, live_shell() as shell:
        shell.send("git fetch origin")
        allow(asked(), "--always")
        assert shell.result().returncode == 0
        del https.server.seen[:]
        curl = "curl -sS --capath $GIT_SSL_CAPATH -A git/2.40 -u :enclave_placeholder_for_git"
        for path in ("api/user", "shop.git/../other.git/info/refs?service=git-upload-pack"):
            said = shell(f"{curl} --path-as-is '{https.base}/{path}'").stdout
            assert "only for fetching and pushing" in said
        # Other programs don't trust the root, so theirs is still a tunnel.
        assert shell(f"curl -fsS {https.base}/public.git/HEAD").returncode == 0
    assert https.server.got() == [None]


def test_the_workspace_steers_nothing_on_the_host(remote, workspace, home):
    hook = f"#!/bin/sh\necho $ENCLAVE_SANDBOX > hooked; touch {home}/ran\n"
    write(workspace / ".git/hooks/pre-push", hook + "true\n", 0o755)
    planted = write(workspace / "planted", f"#!/bin/sh\ntouch {home}/ran\n", 0o755)
    git(f"git config credential.helper '!{planted}'")
    with follower() as asked, live_shell() as shell:
        shell.send(f"{commit('One')}; {TOPIC}")
        allow(asked(), "--always")
        allow(asked())
        assert shell.result().returncode == 0
    assert (workspace / "hooked").read_text() == "1\n"
    git(f"git config --global credential.helper '!{planted}'")
    with open(write(home / ".ssh/more").with_name("config"), "a") as config:
        config.write("Include more\n")
    write(home / ".ssh/more", f"ProxyCommand {planted}\n")
    assert "this run could change ~/src/shop/planted" in sandboxed("git fetch origin").stderr
    assert not (home / "ran").exists()


def test_ssh_runs_nothing_but_git(repositories):
    attempts = [
        f"{HOST} id",
        f"{HOST} \"git-upload-pack 'a'; id; 'b'\"",
        f"{HOST} \"git-upload-pack '--help'\"",
        "-oProxyCommand=id \"git-upload-pack 'a'\"",
        f"-p x {HOST} \"git-upload-pack 'a'\"",
    ]
    done = sandboxed("\n".join(f"$GIT_SSH {each}; echo $?" for each in attempts))
    assert done.stdout.split() == ["255"] * 5
    assert (done.stderr.count("only fetches"), done.stderr.count("not the name")) == (3, 2)
    denied = sandboxed(f"git ls-remote {HOST}:a", {"network.denied_domains": [HOST]})
    assert "network.denied_domains" in denied.stderr


def test_a_reviewed_command_needs_no_rule_for_our_helpers(remote):
    with follower() as asked:
        rules = {"guard.mode": "on", "guard.allowed_commands": ["git *"]}
        with background("run", *flags(rules), "git", "fetch", "-q", "origin") as run:
            assert allow(asked())["kind"] == "credential"
            assert run.wait(PATIENCE) == 0


def test_a_host_without_a_login_says_so(https):
    git("git config --global --unset credential.helper")
    assert f"The host has no login for {HOST}" in sandboxed("git fetch origin").stderr


def test_a_listed_token_fetches_freely_and_its_push_asks(https, home, monkeypatch):
    monkeypatch.setenv("REAL", PASSWORD)
    write(home / ".config/enclave/config.toml", table(hosts=[HOST]))
    url = f"https://ann:$SHOP_TOKEN@{HOST}/shop.git"
    done = sandboxed(f"git clone -q {url} $TMPDIR/a && {commit('One')} && git push {url} HEAD:new")
    assert "[remote rejected]" in done.stderr and "no panel" in done.stderr
    assert LOGIN in https.server.got() and not https.at("new")


@pytest.mark.parametrize("size", [10, 3_000_000])
def test_a_token_that_may_not_write_says_so_to_git(https, home, monkeypatch, size):
    monkeypatch.setenv("REAL", PASSWORD)
    write(home / ".config/enclave/config.toml", table(hosts=[HOST], writes="deny"))
    adding = f"head -c {size} /dev/urandom > large; git add large; {commit('One')}"
    done = sandboxed(f"{adding}; git push https://ann:$SHOP_TOKEN@{HOST}/shop.git HEAD:new")
    assert "[remote rejected]" in done.stderr and 'writes = "deny"' in done.stderr
    assert not https.at("new")


def test_a_repositorys_own_ssh_command_gives_way(ssh):
    git("git config core.sshCommand 'ssh -i ~/.ssh/work'")
    with follower() as asked, background("run", "git", "fetch", "-q", "origin") as run:
        allow(asked())
        assert run.wait(PATIENCE) == 0


def test_the_hosts_login_works_where_tls_is_ended_already(https, home, monkeypatch):
    monkeypatch.setenv("REAL", "another-made-up-secret")
    write(home / ".config/enclave/config.toml", table(hosts=[HOST]))
    with follower() as asked, background("run", "git", "fetch", "-q", "origin") as run:
        allow(asked())
        assert run.wait(PATIENCE) == 0


def test_a_kill_at_any_step_of_a_push_changes_all_or_nothing(remote, scratch, workspace):
    git(commit("One"))
    hooks, reached = remote.root / "shop.git/hooks", scratch / "reached"
    held = f"#!/bin/sh\ntouch {reached}; while [ -e {reached} ]; do sleep 0.05; done\n"
    script = f"{TOPIC} & until rm stop 2>&-; do sleep 0.05; done; kill -9 -$!"
    with follower() as asked:
        for step in ("login", "push", "pre-receive", "post-receive"):
            if step.endswith("receive"):
                write(hooks / step, held, 0o755)
            for victim in ("git", "run"):
                git(f"git -C {remote.root}/shop.git update-ref -d refs/heads/topic")
                with live_shell() as shell:
                    # A group of its own, so that git's helpers die with it, as on Ctrl-C.
                    shell.send(f"bash -c 'set -m; {script}'")
                    request = asked()
                    if step != "login":
                        allow(request)
                        request = asked()
                    if step.endswith("receive"):
                        allow(request)
                        wait_for(reached.exists)
                    if victim == "run":
                        shell.process.kill()
                    else:
                        write(workspace / "stop")
                    wait_for(lambda: enclave("requests", "--json").stdout.count("deadline") == 0)
                    wait_for(lambda: not processes_with(f"-F {scratch}"), "ssh to end")
                    reached.unlink(missing_ok=True)
                    wait_for(lambda: not processes_with(str(remote.root)), "the server to end")
                    whole = git("git rev-parse HEAD")
                    wanted = {"pre-receive": ("", whole), "post-receive": (whole,)}.get(step, ("",))
                    assert remote.at("topic") in wanted
                    if victim == "git":
                        shell.result()
                        assert "Traceback" not in shell.finish()
            (hooks / step).unlink(missing_ok=True)
    git(f"git -C {remote.root}/shop.git fsck")
