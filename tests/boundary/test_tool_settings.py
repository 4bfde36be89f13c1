"""Real tools get their settings from a hidden home, and none of the secrets beside them."""

import os
import shutil
import sys

import pytest
from support import linux_only, on_host, sandboxed, write

SECRET = "s3cr3t"
# Whatever the sandbox can read of the home folder and of its own temporary space.
LEAK = f"grep -Rls {SECRET} ~/ $TMPDIR; env | grep {SECRET}"


def inside(script, settings=None):
    result = sandboxed(f"{script}; {LEAK}; true", settings)
    assert SECRET not in result.stdout
    return result.stdout + result.stderr


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"{program} isn't installed")


def test_npm_keeps_its_registry_and_policy(home):
    needs("npm")
    write(
        home / ".npmrc",
        f"\ufeff@corp:registry = http://ann:{SECRET}@localhost:4873/\r\n"
        "ignore-scripts=true ; yes\r\n"
        f"//localhost:4873/:_authToken={SECRET}\r\n; {SECRET}\r\nunknown={SECRET}\r\n",
    )
    write("package.json", '{"name":"p","version":"1.0.0","scripts":{"postinstall":"touch ran"}}')
    assert SECRET in on_host(f"grep -r {SECRET} ~/").stdout
    script = "npm config get @corp:registry && npm install --offline --no-audit --silent"
    assert inside(script) == "http://localhost:4873/\n"
    assert not os.path.exists("ran")


@pytest.mark.parametrize("settings", [None, {"filesystem.home": "readable"}])
def test_a_copy_follows_its_file(home, settings):
    show = 'cat "$npm_config_userconfig" 2>/dev/null'
    for registry in ("one", "two"):
        write(home / ".npmrc", f"registry=https://{registry}.example/\n_auth={SECRET}\n")
        assert inside(show, settings) == f"registry=https://{registry}.example/\n"
    (home / ".npmrc").unlink()
    assert inside(show, settings) == ""


def test_the_users_own_rules_beat_the_copy(home):
    write(home / ".npmrc", f"registry=https://one.example/\n_auth={SECRET}\n")
    show = 'cat "$npm_config_userconfig"'
    assert SECRET in sandboxed(show, {"filesystem.allow_read": ["~/.npmrc"]}).stdout
    assert sandboxed(show, {"filesystem.deny_read": ["~/.npmrc"]}).stdout == ""


def test_git_keeps_its_identity_includes_and_certificates(home, workspace):
    write(home / "ca.pem", "certificate\n")
    write(
        home / ".gitconfig-work", f"[user]\nemail = ann@work.example\n[github]\ntoken = {SECRET}\n"
    )
    write(
        home / ".gitconfig",
        f'[user]\nname = "Ann \\"A\\" Lee" # {SECRET}\nemail = ann@home.example\n'
        '[includeIf "gitdir:~/src/"]\npath = .gitconfig-work\n'
        f'[url "https://ann:{SECRET}@git.example/"]\ninsteadOf = corp:\n'
        f"[http]\nextraHeader = Authorization: {SECRET}\nsslCAInfo = ~/ca.pem\n"
        f"[alias]\nst = status -s\nup = !deploy {SECRET}\n[pull]\nrebase\n",
    )
    on_host("git init -q")
    keys = "user.name user.email alias.st pull.rebase"
    script = (
        f"for k in {keys}; do git config $k; done; git ls-remote --get-url corp:x; cat ~/ca.pem"
    )
    assert inside(script).splitlines() == [
        *('Ann "A" Lee', "ann@work.example", "status -s", "true"),
        *("https://git.example/x", "certificate"),
    ]


def test_pip_keeps_its_index(home):
    if on_host("python3 -m pip --version", env={"PATH": "/usr/bin"}).returncode:
        pytest.skip("pip isn't installed")
    write(
        home / ".config/pip/pip.conf",
        f"[global]\nindex-url = https://ann:{SECRET}@pypi.example/simple\nproxy = {SECRET}\n"
        f"extra-index-url =\n  https://a.example/simple\n  https://{SECRET}@b.example/simple\n",
    )
    said = inside("/usr/bin/python3 -m pip config list")
    assert "index-url='https://pypi.example/simple'" in said and "https://b.example/simple" in said


def test_maven_keeps_its_mirror(home):
    needs("mvn")
    write(
        home / ".m2/settings.xml",
        '\ufeff<?xml version="1.0"?><settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">'
        f"<servers><server><id>corp</id><password>{SECRET}</password></server></servers>"
        "<offline>true</offline><mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf>"
        "<url>https://maven.example/all</url></mirror></mirrors></settings>",
    )
    assert "corp (https://maven.example/all) in offline mode" in inside("mvn -q a:b:1:c")


@linux_only
def test_the_other_tools_find_their_copies_where_they_look(home):
    write(home / ".yarnrc.yml", f"enableScripts: false\nnpmAuthToken: {SECRET}\n")
    write(home / ".cargo/config.toml", f'[registries.a]\nindex = "x"\ntoken = "{SECRET}"\n')
    write(home / ".gradle/gradle.properties", f"org.gradle.caching=true\nkey={SECRET}\n")
    write(home / ".config/go/env", f"GOPROXY=https://a:{SECRET}@go.example,direct\n")
    write(home / ".config/uv/uv.toml", f'index-url = "https://a:{SECRET}@uv.example"\n')
    places = "~/.yarnrc.yml $CARGO_HOME/config.toml $GRADLE_USER_HOME/gradle.properties $GOENV"
    assert inside(f"cat {places} ${{XDG_CONFIG_DIRS%%:*}}/uv/uv.toml").splitlines() == [
        'enableScripts: "false"',
        '"registries" = { "a" = { "index" = "x" } }',
        "org.gradle.caching=true",
        "GOPROXY=https://go.example,direct",
        '"index-url" = "https://uv.example"',
    ]


def test_a_broken_file_is_named_and_not_quoted(home):
    write(home / ".cargo/config.toml", f"token = {SECRET}\n")
    said = inside("echo ran")
    assert "ran" in said and "config.toml: its syntax is broken" in said and SECRET not in said


def test_an_unchanged_file_is_not_parsed_again(home):
    write(home / ".npmrc", "ignore-scripts=true\n")
    line = f"{sys.executable} -X importtime -m enclave_tui run true"
    assert ["settings_filters" in on_host(line).stderr for _ in range(2)] == [True, False]
