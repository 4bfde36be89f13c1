"""Real tools in a real sandbox, behind a host proxy that stands in for the registries."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile

import pytest
from proxy_support import certificates, resolved, run_argv, web_server
from support import linux_only, on_host, repository, write

from enclave_tui.services.network.launch import _node_word

HOSTS = ("pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "github.com")
TRUST = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO")


@pytest.fixture
def served(scratch, monkeypatch):
    """The folder that every host serves. Nothing is configured but the certificate."""
    folder, keys = scratch / "served", certificates(scratch / "keys", *HOSTS)
    for name in (*TRUST, "NODE_EXTRA_CA_CERTS"):
        monkeypatch.setenv(name, str(keys / "ca.pem"))
    with web_server(folder, keys) as secure, web_server(folder) as upstream:
        upstream.tunnel_to = secure
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://ann:hunter2@{upstream.address}")
        yield folder
    assert not resolved()


def inside(script, settings=None):
    if not shutil.which(tool := script.split()[0]):
        pytest.skip(f"{tool} is not installed")
    argv = run_argv(settings, "sh", "-ec", script)
    return subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def works_only_while_allowed(script, host):
    assert inside(script, {"network.denied_domains": [host]}).returncode
    result = inside(script)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_curl(served):
    script = "curl -fsS https://github.com/hello http://github.com/hello"
    assert works_only_while_allowed(script, "github.com") == "hellohello"


def test_git(served, scratch):
    source = repository(scratch / "source")
    on_host(f"git clone --bare {source} {served}/a.git && git -C {served}/a.git update-server-info")
    script = "git clone -q https://github.com/a.git && cat a/README"
    assert works_only_while_allowed(script, "github.com") == "hello\n"


@pytest.mark.parametrize("pip", ["pip install --retries 0", "uv pip install"])
def test_pip_and_uv(served, workspace, pip):
    wheel = "tiny-1-py3-none-any.whl"
    link = f'<!doctype html><a href="https://files.pythonhosted.org/{wheel}">{wheel}</a>'
    write(served / "simple/tiny/index.html", link)
    with zipfile.ZipFile(served / wheel, "w") as archive:
        archive.writestr("tiny.py", "")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"tiny-1.dist-info/{name}", text)
    # The machine's own settings may name a mirror.
    script = f"env PIP_CONFIG_FILE=/dev/null UV_NO_CONFIG=1 UV_HTTP_RETRIES=0 {pip} --target t tiny"
    works_only_while_allowed(script, "files.pythonhosted.org")
    assert (workspace / "t/tiny.py").exists()


def test_npm(served, workspace):
    manifest = {"name": "tiny", "version": "1.0.0"}
    text, member = json.dumps(manifest).encode(), tarfile.TarInfo("package/package.json")
    served.mkdir()
    with tarfile.open(served / "tiny.tgz", "w:gz") as archive:
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text))
    digest = hashlib.sha1((served / "tiny.tgz").read_bytes()).hexdigest()
    manifest["dist"] = {"tarball": "https://registry.npmjs.org/tiny.tgz", "shasum": digest}
    index = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
    write(served / "tiny", json.dumps(index))
    write(workspace / "package.json", "{}")
    script = "npm install --globalconfig /dev/null --no-audit --fetch-retries 0 tiny"
    works_only_while_allowed(script, "registry.npmjs.org")
    assert (workspace / "node_modules/tiny/package.json").exists()


def test_nodes_fetch(served, workspace):
    write(
        workspace / "fetch.mjs",
        """import { createServer } from "http";
        const text = async (url) => (await fetch(url)).text();
        console.log(await text("https://github.com/hello"), await text("http://pypi.org/hello"));
        console.log((await text("https://github.com/hello")).length);
        // The certificate is not for this name.
        console.log(await text("https://crates.io/hello").catch((error) => error.cause.code));
        """,
    )
    expected = "hello hello\n5\nERR_TLS_CERT_ALTNAME_INVALID\n"
    assert works_only_while_allowed("node fetch.mjs", "github.com") == expected
    assert inside("node -e 0").stderr == ""


def test_node_with_options_of_the_users_in_a_script_and_a_worker(served, workspace):
    write(
        workspace / "work.js",
        """const { Worker, isMainThread } = require("worker_threads");
        if (isMainThread) console.log(process.title), new Worker(__filename);
        else fetch("https://github.com/hello").then((reply) => reply.text()).then(console.log);""",
    )
    write(workspace / "package.json", '{"scripts": {"work": "node work.js"}}')
    result = inside("npm run -s work", {"env.set.NODE_OPTIONS": "--title=mine"})
    assert result.stdout == "mine\nhello\n", result.stderr
    assert inside("printenv NODE_OPTIONS", {"env.set.NODE_OPTIONS": ""}).stdout == "\n"


@pytest.mark.parametrize("name", ["plain", 'a "b" \\c'])
def test_node_finds_its_script_under_any_path(workspace, name):
    script = write(workspace / name / "first.cjs", "console.log(1)")
    options = {"NODE_OPTIONS": f"--require {_node_word(str(script))}"}
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    assert on_host("node -e 0", env=os.environ | options).stdout == "1\n"


@linux_only
def test_java(served, workspace):
    write(
        workspace / "Get.java",
        """class Get { public static void main(String[] words) throws Exception {
            new java.net.URL("http://github.com/hello").openStream().transferTo(System.out); } }""",
    )
    assert works_only_while_allowed("java $JAVA_OPTS Get.java", "github.com") == "hello"


@linux_only
def test_maven(served, workspace):
    name = "<groupId>a</groupId><artifactId>b</artifactId><version>1</version>"
    project = "<project><modelVersion>4.0.0</modelVersion>{}</project>".format
    central = "<repository><id>central</id><url>http://github.com</url></repository>"
    write(served / "a/b/1/b-1.pom", project(f"{name}<packaging>pom</packaging>"))
    own = f"<parent>{name}</parent><artifactId>c</artifactId><repositories>{central}</repositories>"
    write(workspace / "pom.xml", project(own))
    write(workspace / "none.xml", "<settings/>")
    script = "mvn -B -U -gs none.xml -s none.xml -Dmaven.repo.local=r validate"
    works_only_while_allowed(script, "github.com")
    assert (workspace / "r/a/b/1/b-1.pom").exists()


def test_git_over_ssh_names_the_fix_and_the_users_own_command_still_wins():
    said = inside("git ls-remote git@a.test:b").stderr
    assert "ssh's login for git@a.test:b" in said and "Open `enclave-tui`" in said
    said = inside("GIT_SSH_COMMAND='echo mine >&2; :' git ls-remote git@a.test:b").stderr
    assert "mine" in said and "enclave" not in said


@linux_only
def test_localhost_inside_goes_round_the_proxy(served, workspace):
    write(
        workspace / "both.js",
        """const server = require("http").createServer((_, reply) => reply.end("mine "));
        server.listen(8000, async () => {
          for (const host of ["localhost", "127.0.0.1"]) {
            process.stdout.write(await (await fetch(`http://${host}:8000`)).text());
          }
          require("child_process").exec("curl -s localhost:8000 127.0.0.1:8000", (_, text) => {
            process.stdout.write(text);
            process.exit();
          });
        });""",
    )
    assert inside("node both.js").stdout == "mine " * 4


@linux_only
def test_there_is_no_way_out_but_the_proxy_and_no_sight_of_the_hosts(served):
    upstream = os.environ["HTTP_PROXY"].rpartition("@")[2]
    script = f"curl -s --noproxy '*' http://{upstream}/hello"
    assert inside(script, {"network.mode": "open"}).stdout == "hello"
    assert inside(script).returncode == 7
    seen = inside("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline $ENCLAVE_CONFIG || true").stdout
    assert "HTTPS_PROXY=http://127.0.0.1:" in seen and "hunter2" not in seen


def test_node_still_starts_with_the_home_hidden_and_options_of_its_own(monkeypatch):
    monkeypatch.setenv("NODE_OPTIONS", "--title=mine")
    settings = {"filesystem.home": "hidden", "env.pass": ["NODE_OPTIONS"]}
    assert inside("node -p process.title", settings).stdout == "mine\n"
