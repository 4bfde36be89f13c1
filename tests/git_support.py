"""A real `git http-backend` and a real `sshd`, on loopback, with logins that only the host has."""

import base64
import json
import os
import pwd
import shutil
import subprocess
from contextlib import contextmanager
from socketserver import BaseRequestHandler

import pytest
from credential_support import Handler, Site, behind_every_name
from support import PATIENCE, LoopbackServer, enclave, on_host, repository, serving, write

HOST, PASSWORD = "git.example.test", "made-up-password-0123456789"
LOGIN = "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode()


def git(script, **options):
    done = on_host(f"set -e; {script}", **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(title):
    return f"git commit -q --allow-empty -m '{title}'"


def allow(request, *words):
    assert enclave("approve", request["id"], *words).returncode == 0
    return request


class Backend(Handler):
    """Anyone may read public.git. All else needs the login."""

    def reply(self, *_, **__):
        path, _, query = self.path.partition("?")
        if path == "/api/graphql":
            found = {"name": "shop", "owner": {"login": "ann"}}
            return super().reply(json.dumps({"data": {"repository": found}}).encode())
        is_public = path.startswith("/public.git/") and "receive" not in self.path
        if not is_public and self.headers["Authorization"] != LOGIN:
            return super().reply(b"", 401, WWW_Authenticate='Basic realm="git"')
        variables = {
            "GIT_PROJECT_ROOT": self.server.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REMOTE_USER": "ann",
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
        }
        done = subprocess.run(
            # With the folder in its arguments, a test can wait for it to end.
            ["git", "-C", self.server.root, "http-backend"],
            input=self.body,
            env=os.environ | variables,
            capture_output=True,
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        if self.server.pauses and len(body) > 200_000:
            return self.chunks(self.with_a_pause(body))
        status = int(fields.get("Status", "200")[:3])
        return super().reply(body, status, Content_Type=fields.get("Content-Type", "text/plain"))

    def with_a_pause(self, body):
        yield body[:200_000]
        self.server.pauses = False
        assert self.server.go_on.wait(PATIENCE)
        yield body[200_000:]


class Remote:
    def __init__(self, root, base, shown):
        self.root, self.base, self.shown = root, base, shown
        git(f"git remote add origin {base}/shop.git")

    def at(self, branch):
        return on_host(f"git -C {self.root}/shop.git rev-parse -q --verify {branch}").stdout.strip()


@pytest.fixture
def repositories(scratch, workspace, home):
    repository(workspace)
    write(home / ".config/enclave/config.toml", f'network.allowed_domains = ["{HOST}"]\n')
    for name in ("shop", "other", "public"):
        git(f"git clone -q --bare . {scratch}/served/{name}.git")
    return scratch / "served"


@contextmanager
def https_remote(root, scratch, monkeypatch):
    server = Site()
    server.RequestHandlerClass, server.root = Backend, str(root)
    server.pauses = False
    store = write(scratch / "home/.git-credentials", f"https://ann:{PASSWORD}@{HOST}\n")
    git(f"git config --global credential.helper 'store --file {store}'")
    with behind_every_name(server, scratch / "tls", monkeypatch, HOST, "api.github.com"):
        monkeypatch.setenv("GIT_SSL_CAINFO", str(scratch / "tls/ca.pem"))
        made = Remote(root, f"https://{HOST}", HOST)
        made.server = server
        yield made


@contextmanager
def ssh_remote(root, scratch, _):
    keys, sshd = scratch / "home/.ssh", shutil.which("sshd")
    keys.mkdir(exist_ok=True)
    for name in ("id", "server"):
        git(f"ssh-keygen -q -t ed25519 -N '' -f {keys}/{name}")
    settings = f"HostKey {keys}/server\nAuthorizedKeysFile {keys}/id.pub\nStrictModes no\n"
    settings += f"AcceptEnv GIT_PROTOCOL\nPermitUserRC no\nSetEnv HOME={scratch}/home\n"
    command = [
        sshd,
        "-i",
        "-f",
        write(scratch / "sshd_config", settings),
        "-E",
        scratch / "sshd.log",
    ]
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)

    class Connection(BaseRequestHandler):
        def handle(self):
            subprocess.run(command, stdin=self.request, stdout=self.request)

    with serving(LoopbackServer(Connection)) as server:
        write(keys / "known_hosts", f"{HOST} {(keys / 'server.pub').read_text()}")
        write(
            keys / "config",
            f"HostName 127.0.0.1\nPort {server.server_port}\nHostKeyAlias {HOST}\n"
            f"IdentityFile {keys}/id\nUserKnownHostsFile {keys}/known_hosts\n"
            "KexAlgorithms curve25519-sha256\n",
        )
        # ssh finds its folder by the account, and not by $HOME.
        git(f"git config --global core.sshCommand 'ssh -F {keys}/config'")
        place = f"{pwd.getpwuid(os.getuid()).pw_name}@{HOST}"
        yield Remote(root, f"{place}:{root}", f"{place}{root}")


@pytest.fixture
def https(repositories, scratch, monkeypatch):
    with https_remote(repositories, scratch, monkeypatch) as made:
        yield made


@pytest.fixture
def ssh(repositories, scratch, monkeypatch):
    with ssh_remote(repositories, scratch, monkeypatch) as made:
        yield made


@pytest.fixture(params=["https", "ssh"])
def remote(request):
    return request.getfixturevalue(request.param)
