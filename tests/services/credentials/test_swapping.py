"""Where a secret goes, and that it never comes back."""

import base64
import sys

import pytest
from credential_support import CURL, HOST, OTHER, SECRET, URL
from proxy_support import certificates, pattern
from support import enclave, live_shell, sandboxed, wait_for, write

OPEN_TLS = f"""
import http.client, os, socket, ssl, sys, urllib.parse, base64
url, token = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"]), os.environ["SHOP_TOKEN"]
login = base64.b64encode(f"{{url.username}}:{{url.password}}".encode()).decode()
web = http.client.HTTPSConnection(url.hostname, url.port)
web.set_tunnel("{HOST}", 443, {{"Proxy-Authorization": f"Basic {{login}}"}})
web.connect()
"""


def python(script):
    write("client.py", OPEN_TLS + script)
    return f"{sys.executable} client.py"


def test_the_server_gets_the_secret_and_nothing_inside_or_on_disk_holds_it(site, home):
    script = f"""{CURL} {URL}/a {URL}/b; curl -sS -u "ann:$SHOP_TOKEN" {URL}/c
        curl -sS -H "X-Api-Key: $SHOP_TOKEN" -H "X-Note: $SHOP_TOKEN" "{URL}/d?q=$SHOP_TOKEN"
        env; enclave config; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
        find -L $TMPDIR/../* -type f -exec cat {{}} +"""
    result = sandboxed(script, {"env.pass": ["REAL"]}, errors="replace")
    assert result.stdout.startswith("hello" * 4), result.stderr
    basic = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()
    assert site.got() == [f"Bearer {SECRET}"] * 2 + [basic, None]
    assert site.got("X-Api-Key")[3] == SECRET
    assert "placeholder" in site.got("X-Note")[3] and "placeholder" in site.seen[3]["path"]
    assert site.seen[0]["client_address"] == site.seen[1]["client_address"]
    assert not any(text in result.stdout for text in (SECRET, "PRIVATE KEY", "from_env"))
    files = [path for path in home.rglob("*") if path.is_file()]
    assert files and not [path for path in files if SECRET.encode() in path.read_bytes()]


def test_no_other_host_port_or_scheme_gets_it(site):
    elsewhere = f"https://{OTHER}/ {URL}:8443/ --location-trusted {URL}/redirect"
    script = f"{CURL} {elsewhere} http://{HOST}/hello; {CURL} -H 'Host: {OTHER}' {URL}/"
    assert sandboxed(script).stdout.startswith("hello" * 4 + "enclave: this connection leads to")
    assert [SECRET in each for each in site.got()] == [False, False, True, False]
    assert not any(SECRET in str(headers) for _, _, headers, _ in site.upstream.seen)


def test_only_a_host_with_a_credential_has_its_tls_ended(site):
    lines = sandboxed(f"curl -sv {URL} https://{OTHER} 2>&1 | grep -i issuer:").stdout.splitlines()
    assert ["enclave" in line for line in lines] == [True, False]


def test_a_server_that_cant_be_verified_gets_nothing(site, scratch):
    strangers = {"SSL_CERT_FILE": str(certificates(scratch / "other") / "ca.pem")}
    assert "can't be verified" in sandboxed(f"{CURL} {URL}", env=strangers).stdout
    assert site.seen == []


def test_a_certificate_for_another_name_is_refused(site, configure):
    configure(hosts=["third.example.test"])
    assert "can't be verified" in sandboxed(f"{CURL} https://third.example.test").stdout
    assert site.seen == []


def test_echoes_are_replaced(site):
    paths = ("echo", "bytewise", "gzip", "until-closed")
    urls = " ".join(f"{URL}/{path}" for path in paths)
    with live_shell() as shell:
        answer = shell(f"{CURL} -i --compressed {urls}")
        assert answer.returncode == 0 and SECRET[3:12] not in answer.stdout
        assert answer.stdout.count("Bearer sk-enclave_placeholder_") == len(paths) + 1
        for user in ("a", "ab", "abc"):
            answer = shell(f'curl -sS -u "{user}:$SHOP_TOKEN" {urls}').stdout
            logins = [base64.b64decode(each[7:]) for each in answer.split(">")[:-1]]
            assert [b"enclave_placeholder" in each for each in logins] == [True] * len(paths)
        assert "could hide a secret" in shell(f"{CURL} {URL}/brotli").stdout
        assert shell(f"{CURL} -I {URL}/echo {URL}/echo").stdout.count("200 OK") == 2


def test_an_event_stream_is_not_held_back(site, workspace):
    with live_shell() as shell:
        shell.send(f"{CURL} -N {URL}/events > got")
        got = workspace / "got"
        wait_for(lambda: got.exists() and got.read_text() == "data: first\n\n")
        site.go_on.set()
        assert shell.result().returncode == 0 and got.read_text().endswith("second\n\n")


def test_large_bodies_arrive_whole(site, configure, workspace):
    configure(writes="allow")
    (workspace / "big").write_bytes(body := pattern(5_000_000))
    result = sandboxed(f"{CURL} -T big {URL}/ -o a && {CURL} -T - {URL}/b -o b < big")
    assert result.returncode == 0, result.stderr
    assert (workspace / "a").read_bytes() == (workspace / "b").read_bytes() == body


def test_a_websocket_passes_without_its_echo(site, configure):
    configure(writes="allow")
    script = """
web.sock.sendall(
    f"GET /socket HTTP/1.1\\r\\nHost: {web._tunnel_host}\\r\\nConnection: Upgrade\\r\\n"
    f"Upgrade: websocket\\r\\nSec-WebSocket-Extensions: permessage-deflate\\r\\n"
    f"Authorization: Bearer {token}\\r\\n\\r\\n".encode())
stream = web.sock.makefile("rb")
while stream.readline().strip(): pass
web.sock.sendall(b"ping")
while head := stream.read(2): print(stream.read(head[1]).decode(), end="")
"""
    result = sandboxed(python(script))
    assert result.stdout.startswith("<Bearer sk-enclave_placeholder_"), result.stderr
    assert result.stdout.endswith(">ping") and site.got("Sec-WebSocket-Extensions") == [None]
    assert site.got() == [f"Bearer {SECRET}"]


def test_a_client_that_insists_on_http2_is_told(site):
    script = (
        'web.sock.sendall(b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n"); print(web.sock.recv(999))'
    )
    result = sandboxed(f"{python(script)}; {CURL} --http2 {URL}")
    assert "only HTTP/1.1" in result.stdout and result.stdout.endswith("hello")
    assert "insisted on HTTP/2" in result.stderr


def test_a_client_may_leave_tls_to_the_proxy(site):
    script = f"{CURL} --request-target {URL}/echo http://{HOST}/"
    assert "placeholder" in sandboxed(script).stdout and site.got() == [f"Bearer {SECRET}"]


def test_a_command_runs_once_and_again_after_the_server_refuses(site, configure, scratch):
    source = write(scratch / "vault", f"#!/bin/sh\npwd >> {scratch}/runs; echo '{SECRET}'", 0o755)
    configure(from_env=None, from_command=[str(source)])
    with live_shell() as shell:
        assert shell(f"curl -sS {URL}").stdout == "hello" and not (scratch / "runs").exists()
        shell(f"{CURL} -Z {URL}/[1-5]")
        assert (scratch / "runs").read_text() == "/\n"
        shell(f"{CURL} {URL}/expired {URL}")
        assert (scratch / "runs").read_text() == "/\n/\n"
        assert "refused credentials.shop, which comes from `vault`" in shell.finish()
    assert site.got()[1:] == [f"Bearer {SECRET}"] * 7


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (f"echo {SECRET}; echo {SECRET} >&2; exit 3", "status 3"),
        (f"echo {SECRET}; echo more", "one line"),
        ("true", "gave nothing"),
        ("sleep 60", "didn't answer in 1 seconds"),
    ],
)
def test_a_source_that_fails_is_named(site, configure, scratch, script, problem):
    source = write(scratch / "vault", f"#!/bin/sh\n{script}", 0o755)
    configure(from_env=None, from_command=[str(source)])
    impatient = "import enclave_tui.services.credentials.source as s; s.COMMAND_SECONDS = 1"
    write(scratch / "site/sitecustomize.py", impatient if "sleep" in script else "")
    result = sandboxed(f"{CURL} {URL}", env={"PYTHONPATH": str(scratch / "site")})
    assert "credentials.shop got no secret from `vault`" in result.stdout
    assert problem in result.stdout and site.seen == []
    assert SECRET not in result.stdout + result.stderr + enclave("log", "--all").stdout


def test_a_source_that_the_run_could_change_is_not_started(site, configure, workspace):
    source = write(workspace / "vault", "#!/bin/sh\ntouch $0.ran; echo secret", 0o755)
    configure(from_env=None, from_command=[str(source)])
    assert "this run could change" in sandboxed(f"{CURL} {URL}").stdout
    assert not (workspace / "vault.ran").exists()


def test_a_malformed_request_gets_an_error_and_reaches_no_server(site):
    start = f"POST / HTTP/1.1\r\nHost: {HOST}\r\n"
    requests = [
        "nonsense\r\n\r\n",
        f"{start}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        f"{start}Host: {OTHER}\r\n\r\n",
        f"GET https://{OTHER}/ HTTP/1.1\r\nHost: {HOST}\r\n\r\n",
        f"{start}A: {'a' * 500_000}\r\n\r\n",
    ]
    script = f"""
for request in {requests!r}:
    web.sock.sendall(request.encode())
    print(web.sock.recv(99).split()[1].decode())
    web.close(), web.connect()
"""
    result = sandboxed(python(script))
    assert result.stdout.split() == ["400"] * 4 + ["431"] and site.seen == []
