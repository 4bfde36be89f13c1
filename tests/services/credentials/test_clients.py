"""Real programs trust the run's authority, and the user's own roots beside it."""

import os
import shutil
import subprocess
import sys

import pytest
from credential_support import HOST, OTHER, SECRET
from support import sandboxed, write

from enclave_tui.base import data
from enclave_tui.credentials import anchor
from enclave_tui.services.credentials.launch import KEY_ENDINGS

PYTHON = """
import ssl, sys, urllib.request
context = ssl.create_default_context()
# As Python 3.13 does by default.
context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
urllib.request.urlopen(sys.argv[1], context=context)
"""
JAVA = """class A { public static void main(String[] words) throws Exception {
    new java.net.URI(words[0]).toURL().openStream().read(); } }"""
GO = """package main
import ("net/http"; "os")
func main() { if _, problem := http.Get(os.Args[1]); problem != nil { panic(problem) } }
"""
CLIENTS = {
    "curl": "curl -sS $URL",
    "wget": "wget -nv $URL",
    "git": "git ls-remote $URL",
    "node": "node -e 'fetch(process.argv[1])' $URL",
    "python3": "python3 get.py $URL",
    "java": "java $JAVA_OPTS A.java $URL",
    "go": "./get $URL",
    "cargo": "cargo search --index sparse+$URL x",
}


@pytest.mark.parametrize("name", CLIENTS)
def test_a_client_reaches_both_kinds_of_host(site, name, host_environment, monkeypatch):
    if not (program := shutil.which(name, path=host_environment["PATH"])):
        pytest.skip(f"{name} isn't installed")
    if name in ("java", "go") and sys.platform == "darwin":
        pytest.skip("there Java isn't told of the proxy, and Go needs 1.27")
    for file, text in {"get.py": PYTHON, "A.java": JAVA, "get.go": GO}.items():
        write(file, text)
    shown = []
    if name == "go":
        subprocess.run([program, "build", "get.go"], env=host_environment, check=True)
    elif name == "cargo":
        root = subprocess.check_output(
            ["rustc", "--print=sysroot"], env=host_environment, text=True
        )
        shown = [root.strip()]
        monkeypatch.setenv("PATH", f"{shown[0]}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", os.environ["SSL_CERT_FILE"])
    script = f"for URL in https://{HOST}/ https://{OTHER}/; do {CLIENTS[name]}; done"
    result = sandboxed(script, {"toolchains.extra_paths": shown})
    assert set(site.got("Host")) == {HOST, OTHER}, result.stderr


def test_a_root_that_a_tools_settings_name_still_counts(site, home, monkeypatch):
    write(home / ".gitconfig", f"[http]\n\tsslCAInfo = {os.environ['SSL_CERT_FILE']}\n")
    monkeypatch.delenv("SSL_CERT_FILE")
    sandboxed(f"git ls-remote https://{OTHER}/")
    assert set(site.got("Host")) == {OTHER}


def test_an_agents_key_is_the_same_placeholder_in_every_run(site, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", SECRET)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"https://{OTHER}")
    send = 'curl -sS -o /dev/null -d x -H "x-api-key: $ANTHROPIC_API_KEY"'
    script = f"echo $ANTHROPIC_API_KEY; {send} https://{OTHER}; {send} https://{HOST}"
    first, second = (sandboxed(script, {"agents": ["claude"]}).stdout.strip() for _ in range(2))
    assert first == second and "placeholder" in first
    assert site.got("x-api-key") == [SECRET, first] * 2


@pytest.mark.parametrize(
    ("settings", "variables"),
    [
        ({"env.pass": ["ANTHROPIC_API_KEY"]}, {}),
        ({"network.mode": "open"}, {}),
        ({}, {"ANTHROPIC_BASE_URL": "http://localhost:4000"}),
    ],
)
def test_a_key_that_the_proxy_cant_deliver_or_that_is_named_is_handed_in(settings, variables):
    variables = variables | {"ANTHROPIC_API_KEY": SECRET}
    result = sandboxed("echo $ANTHROPIC_API_KEY", settings | {"agents": ["claude"]}, env=variables)
    assert result.stdout == f"{SECRET}\n"


def test_only_a_launch_with_a_key_writes_roots_and_none_imports_cryptography():
    variables = {"ANTHROPIC_API_KEY": SECRET, "PYTHONPROFILEIMPORTTIME": "1"}
    keyed = sandboxed('cat "$NODE_EXTRA_CA_CERTS"', {"agents": ["claude"]}, env=variables)
    assert "BEGIN CERTIFICATE" in keyed.stdout and "credentials.trust" in keyed.stderr
    assert "cryptography" not in keyed.stderr and " ssl" not in keyed.stderr
    plain = sandboxed("env", env=variables | {"GH_TOKEN": SECRET})
    assert "cryptography" not in plain.stderr
    assert "CERT" not in plain.stdout and "credentials.tokens" not in plain.stderr


def test_a_launch_would_notice_every_listed_key():
    names = [
        name for each in data.load("builtin/keys")["providers"] for name in each["keys"].split()
    ]
    assert names and all(name.endswith(KEY_ENDINGS) for name in names)


@pytest.mark.parametrize(
    ("words", "key", "expected"),
    [
        (["--", "/usr/bin/claude", "-p"], SECRET, 1),
        (["--preset", "isolated", "claude"], SECRET, 1),
        (["claude"], "", 0),
        (["make", "test"], SECRET, 0),
    ],
)
def test_the_root_is_made_ahead_only_for_an_agent_with_a_key(monkeypatch, words, key, expected):
    started = []
    monkeypatch.setattr(anchor, "start_anchor", lambda: started.append(1))
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    anchor.start_anchor_if_likely(words)
    assert len(started) == expected


def test_no_command_starts_when_the_root_cant_be_made(tmp_path):
    (tmp_path / "cryptography.py").write_text("raise ImportError")
    variables = {"ANTHROPIC_API_KEY": SECRET, "PYTHONPATH": str(tmp_path)}
    result = sandboxed("echo started", {"agents": ["claude"]}, env=variables)
    assert (result.returncode, result.stdout) == (125, "")
    assert "authority couldn't be made" in result.stderr and "Traceback" not in result.stderr
