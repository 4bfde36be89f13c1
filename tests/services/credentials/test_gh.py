"""GitHub's real `gh`, and Copilot's token, against a stand-in for GitHub on loopback."""

# ruff: noqa: F401, F811
import json

import pytest
from credential_support import Site, behind_every_name
from git_support import HOST, PASSWORD, allow, git, https, repositories
from support import enclave, follower, live_shell, logged, sandboxed, write

TOKEN = "gho_madeUp0123456789madeUp0123456789"
API, MODEL = "api.github.com", "api.githubcopilot.com"


def log_in(home, host, token=TOKEN):
    text = f"{host}:\n    oauth_token: {token}\n    user: ann\n    git_protocol: https\n"
    write(home / ".config/gh/hosts.yml", text)


@pytest.fixture
def github(scratch, monkeypatch):
    with behind_every_name(Site(), scratch / "tls", monkeypatch, API, MODEL) as server:
        yield server


def test_gh_reads_after_one_card_and_each_write_asks(github, home):
    log_in(home, "github.com")
    with follower() as asked, live_shell() as shell:
        shell.send("gh api echo")
        assert allow(asked(), "--always")["summary"] == "gh's login for github.com/"
        assert "enclave_placeholder" in shell.result().stdout
        assert "viewer" in shell("gh api graphql -f query='{ viewer { login } }'").stdout
        shell.send("gh api -X DELETE repos/ann/shop")
        request = asked()
        assert request["summary"] == f"DELETE {API}/repos/ann/shop with gh"
        enclave("deny", request["id"], "-m", "Never.")
        assert "denied by the user: Never." in shell.result().stdout
        seen = shell("gh auth token; env; cat ~/.config/gh/*; grep -r gho_ $TMPDIR/..").stdout
        assert "enclave_placeholder" in seen and TOKEN not in seen + str(logged("--all"))
        # Other programs don't trust the root, so theirs is still a tunnel.
        assert shell(f"curl -sS https://{API}/a").stdout == "hello"
    assert github.got() == [f"token {TOKEN}"] * 2 + [None]


def test_gh_keeps_its_aliases_and_its_repository_in_a_login_shell(github, home, monkeypatch):
    log_in(home, "github.com")
    aliases = "    it: api repos/{owner}/{repo}\n    own: '!echo hunter'\n"
    aliases += (
        "    long: 'pr list\n      hunter: b'\n    draft: pr create hunter\n\n      --draft\n"
    )
    write(home / ".config/gh/config.yml", f"# Mine\r\naliases:\r\n{aliases}pager: less\n")
    monkeypatch.setenv("GH_REPO", "corp/private")
    with follower() as asked, live_shell() as shell:
        shell.send("bash -lc 'gh it; gh alias list'")
        allow(asked())
        assert "hunter" not in shell.result().stdout
    assert github.got() == [f"token {TOKEN}"] and "/repos/corp/private" in str(github.seen)


def test_without_a_login_gh_is_left_alone():
    assert "/enclave/" not in sandboxed("command -v gh").stdout


def test_gh_clones_with_its_own_login(https, home):
    log_in(home, HOST, PASSWORD)
    git("git config --global --unset credential.helper")
    (https.root / "ann").symlink_to(".")
    with follower() as asked, live_shell() as shell:
        shell.send(f"gh repo clone {HOST}/ann/shop $TMPDIR/a")
        assert allow(asked())["summary"] == f"gh's login for {HOST}/"
        assert allow(asked())["summary"] == f"git's login for {HOST}/ann/shop.git"
        done = shell.result()
        assert done.returncode == 0, done.stdout


def test_copilots_token_writes_freely_only_to_its_model(github, scratch, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    curl = 'curl -sS -H "Authorization: Bearer $GH_TOKEN"'
    passing = [f"-d a https://{MODEL}/chat/completions", f"-d a https://{MODEL}/mcp/readonly"]
    passing.append(f"https://{API}/user")
    asking = [f"-d a https://{API}/repos/a/b/issues", f"-d a https://{MODEL}/mcp"]
    fetch = "-H 'Content-Type: application/x-git-upload-pack-request'"
    asking.append(f"{fetch} -d {{}} https://{API}/repos/a/b/statuses/git-upload-pack")
    lines = [f"{curl} {each}" for each in passing + asking]
    agent = write(scratch / "bin/copilot", "\n".join(["#!/bin/sh", *lines]), 0o755)
    assert enclave("run", agent).stdout.count("no panel is attached") == len(asking)
    assert github.got() == [f"Bearer {TOKEN}"] * len(passing)
