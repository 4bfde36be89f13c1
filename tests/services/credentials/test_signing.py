"""Signed commits, with real keys that only the host has."""

import pytest
from git_support import allow, commit, git
from support import enclave, follower, live_shell, on_host, repository, sandboxed, write

EMAIL = "test@example.com"


@pytest.fixture(params=["ssh", "openpgp"])
def key(request, workspace, home):
    repository(workspace)
    git(f"git config --global commit.gpgsign true; git config --global gpg.format {request.param}")
    if request.param == "ssh":
        (home / ".ssh").mkdir()
        git("ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id")
        signers = write(home / "signers", f"{EMAIL} {(home / '.ssh/id.pub').read_text()}")
        git("git config --global user.signingkey '~/.ssh/id'")
        git(f"git config --global gpg.ssh.allowedSignersFile {signers}")
    else:
        git(f"gpg -q --batch --passphrase '' --quick-gen-key 'Test <{EMAIL}>' ed25519 sign")
    yield request.param
    on_host("gpgconf --kill gpg-agent")


def test_the_host_signs_a_commit_and_nothing_else(key):
    with follower() as asked, live_shell() as shell:
        shell.send(commit("Not this"))
        enclave("deny", asked()["id"], "-m", "Not yet.")
        said = shell.result().stdout
        shell.send(commit("Add a cart"))
        request = allow(asked(), "--always")
        assert (request["kind"], request["details"]["title"]) == ("sign", "Add a cart")
        assert shell.result().returncode == 0
        assert shell(commit("Add tax")).returncode == 0
        said += shell("git tag -s -m Release v1").stdout
        # The files that the host's signer reads are out of the sandbox's reach.
        assert shell("touch $TMPDIR/../a").returncode
        said += shell.finish() + enclave("log", "--all").stdout
    assert "denied by the user: Not yet." in said and "signs only commits" in said
    assert git("git tag") == ""
    assert git("git log --format='%G? %s'").splitlines() == ["G Add tax", "G Add a cart", "N first"]


def test_a_workspace_chooses_neither_key_nor_program(workspace, home):
    repository(workspace)
    (home / ".ssh").mkdir()
    git("ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/other; ssh-keygen -q -t ed25519 -N '' -f own")
    planted = write(workspace / "planted", f"#!/bin/sh\ntouch {home}/ran\n", 0o755)
    git(f"git config gpg.ssh.program {planted}")
    signed = "git -c gpg.format=ssh -c user.signingkey={} commit -qS --allow-empty -m One"
    with follower():
        assert sandboxed(signed.format(home / ".ssh/other")).returncode
    # A key that is inside signs there, as a project's own tests may need.
    assert sandboxed(signed.format(workspace / "own")).returncode == 0
    assert "SSH SIGNATURE" in git("git cat-file commit HEAD") and not (home / "ran").exists()
