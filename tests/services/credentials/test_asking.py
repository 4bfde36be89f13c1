"""Writes, and the logins of private registries."""

import base64
import io
import json
import shutil
import sys
import tarfile
import zipfile

import pytest
from credential_support import CURL, HOST, OTHER, SECRET, URL
from support import enclave, follower, live_shell, logged, sandboxed, wait_for, write


def graphql(text):
    body = json.dumps({"query": text})
    return f"{CURL} -H 'Content-Type: application/json' -d '{body}' {URL}/graphql"


def test_a_write_asks_and_its_grant_covers_only_its_like(site):
    with follower() as asked, live_shell() as shell:
        assert "viewer" in shell(graphql("{ viewer { login } }")).stdout
        shell.send(graphql("mutation { addStar(id: 1) { id } }"))
        request = asked()
        assert (request["kind"], len(site.seen)) == ("credential", 1)
        wanted = {
            "host": HOST,
            "method": "POST",
            "path": "/graphql",
            "operation": "mutation addStar",
        }
        assert wanted.items() <= request["details"].items()
        assert enclave("approve", request["id"], "--always").returncode == 0
        assert "addStar" in shell.result().stdout
        assert "addStar" in shell(graphql("mutation { addStar(id: 2) { id } }")).stdout
        shell.send(graphql("mutation { addStar: deleteAll { id } }"))
        enclave("deny", asked()["id"], "-m", "Not that.")
        assert "denied by the user: Not that." in shell.result().stdout
    assert site.got() == [f"Bearer {SECRET}"] * 3
    assert "POST api.example.test/graphql mutation addStar" in enclave("grants").stdout


def test_a_request_is_withdrawn_when_its_client_leaves(site):
    with follower() as asked, live_shell() as shell:
        shell.send(f"{CURL} -m 1 -X DELETE {URL}/a")
        assert asked()["summary"] == f"DELETE {HOST}/a with credentials.shop"
        wait_for(lambda: logged("--all", event="withdrawn"))
    assert site.seen == []


@pytest.mark.parametrize(("writes", "said"), [("deny", 'writes = "deny"'), ("ask", "no panel")])
def test_a_write_in_any_dress_is_refused(site, configure, writes, said):
    configure(writes=writes)
    attempts = [
        f"{CURL} -d x {URL}/a",
        f"{CURL} -H 'X-HTTP-Method-Override: DELETE' {URL}/a",
        f"{CURL} '{URL}/a?_method=DELETE'",
        f"{CURL} '{URL}/graphql?query=%6Dutation%7Ba%7D'",
        f"{CURL} -H 'Connection: Upgrade' -H 'Upgrade: websocket' {URL}/a",
        graphql("{ a }").replace("/graphql", "/queues/graphql"),
    ]
    result = sandboxed("\n".join([*attempts, f"{CURL} {URL}/a"]))
    assert result.stdout.count(said) == len(attempts) and result.stdout.endswith("hello")
    assert len(site.seen) == 1


def test_a_login_is_offered_once_and_only_for_its_part_of_the_host(site, home):
    write(home / ".npmrc", f"\ufeff//{OTHER}/team/:_authToken=${{REAL}}\r\n")
    site.private = {f"/team/{n}": b"private" for n in range(9)} | {"/rest/0": b"private"}
    get = f"curl -sS --no-progress-meter --path-as-is https://{OTHER}"
    with follower() as asked, live_shell() as shell:
        assert shell(f"{get}/team/public").stdout == "hello"
        shell.send(f"{get}/team/[0-8] -Z --parallel-immediate")
        request = asked()
        assert request["summary"] == f"npm's login for {OTHER}/team/" and not any(site.got())
        enclave("approve", request["id"], "--always")
        assert shell.result().stdout == "private" * 9
        assert len(logged("--all", event="asked")) == 1
        assert shell(f"{get}/rest/0; {get}/team/../x; {get}/team/%2e%2e/x").stdout == "{}hellohello"
        assert site.got()[-3:] == [None] * 3
        shell.send(f"{get}/team/0 -X PUT -d x")
        request = asked()
        assert request["details"]["method"] == "PUT"
        enclave("deny", request["id"])
        assert "denied by the user" in shell.result().stdout


def test_a_projects_own_line_for_the_token_takes_the_hosts_login(site, home, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", SECRET)
    line = f"//{OTHER}/api/v4/packages/npm/:_authToken=${{NPM_TOKEN}}\n"
    write(".npmrc", f"# {line}")
    assert "NPM_TOKEN" not in sandboxed("true").stderr
    write(".npmrc", line)
    assert f"logs in to {OTHER} with NPM_TOKEN" in sandboxed("true").stderr
    write(home / ".npmrc", line)
    assert "NPM_TOKEN" not in sandboxed("true").stderr
    # GitLab serves a package from its project's path.
    tarball, other = "/api/v4/projects/7/packages/npm/a/-/a-1.tgz", "/api/v4/projects/7/a.tgz"
    site.private = dict.fromkeys((tarball, other), b"private")
    get = f"curl -sS -H 'Authorization: Bearer ${{NPM_TOKEN}}' https://{OTHER}"
    installed(f"{get}{tarball} | grep private && ! {get}{other} | grep private")


def installed(command):
    with follower() as asked, live_shell() as shell:
        shell.send(command)
        enclave("approve", asked()["id"])
        result = shell.result()
        assert result.returncode == 0, result.stdout
        assert SECRET not in shell("cat ~/.npmrc $npm_config_userconfig; env").stdout


def test_npm_installs_a_private_package(site, home, workspace):
    if not shutil.which("npm"):
        pytest.skip("npm isn't installed")
    about = {"name": "@shop/cart", "version": "1.0.0"}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.add(write(home / "made.json", json.dumps(about)), "package/package.json")
    version = about | {"dist": {"tarball": f"https://{OTHER}/cart.tgz"}}
    listing = {
        "name": "@shop/cart",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": version},
    }
    site.private = {"/@shop%2fcart": json.dumps(listing).encode(), "/cart.tgz": packed.getvalue()}
    write(home / ".npmrc", f"@shop:registry=https://{OTHER}/\n//{OTHER}/:_authToken={SECRET}\n")
    write(workspace / "package.json", "{}")
    installed("npm install --no-audit --no-update-notifier @shop/cart")
    assert (workspace / "node_modules/@shop/cart/package.json").exists()


def test_pip_downloads_a_private_package(site, home, workspace):
    name = "cart-1.0-py3-none-any.whl"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as wheel:
        wheel.writestr(
            "cart-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: cart\nVersion: 1.0"
        )
        wheel.writestr("cart-1.0.dist-info/WHEEL", "Wheel-Version: 1.0")
    site.private = {
        "/simple/cart/": f'<a href="/{name}">{name}</a>'.encode(),
        f"/{name}": packed.getvalue(),
    }
    site.login = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()
    index = f"https://ann:{SECRET.replace('/', '%2F')}@{OTHER}/simple"
    write(home / ".config/pip/pip.conf", f"[global]\nindex-url = {index}\n")
    installed(f"{sys.executable} -m pip download --disable-pip-version-check cart")
    assert (workspace / name).read_bytes() == packed.getvalue()


ANSWERS_ITSELF = """
from enclave_tui.services.credentials import call, handlers
async def prepare(self, request):
    raise call.Reply(200, "text/plain", (await request.body_start(5))[:5])
handlers.TokenHandler.prepare = prepare
"""


def test_a_handler_can_read_the_start_of_a_body_and_answer(site, scratch, workspace):
    write(scratch / "site/sitecustomize.py", ANSWERS_ITSELF)
    write(workspace / "big", "start" + "x" * 3_000_000)
    result = sandboxed(f"{CURL} -T big {URL}/", env={"PYTHONPATH": str(scratch / "site")})
    assert (result.returncode, result.stdout, site.seen) == (0, "start", [])
