"""A web proxy on loopback that plays the public registries, each with one package, `left`."""

import hashlib
import io
import json
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler

from support import LoopbackServer

VARIABLES = {
    "npm_config_registry": "http://registry.npmjs.org/",
    "UV_DEFAULT_INDEX": "http://pypi.org/simple",
    "CARGO_REGISTRIES_SHOP_INDEX": "sparse+http://index.crates.io/",
    "GOPROXY": "http://proxy.golang.org",
    "GOSUMDB": "off",
}


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def npm(name):
    about = {"name": name, "version": "1.0.0"}
    archive = tarred({"package/package.json": json.dumps(about), "package/index.js": ""})
    url = f"http://registry.npmjs.org/{name}/-/{name}-1.0.0.tgz"
    about["dist"] = {"tarball": url, "shasum": hashlib.sha1(archive).hexdigest()}
    index = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": about}}
    return {f"http://registry.npmjs.org/{name}": json.dumps(index), url: archive}


def pypi():
    url = "http://files.pythonhosted.org/left-1.0-py3-none-any.whl"
    files = {
        "left.py": "",
        "left-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: left\nVersion: 1.0\n",
        "left-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "left-1.0.dist-info/RECORD": "",
    }
    return {"http://pypi.org/simple/left/": f'<a href="{url}">left</a>', url: zipped(files)}


def crates():
    manifest = '[package]\nname = "left"\nversion = "1.0.0"\n'
    archive = tarred({"left-1.0.0/Cargo.toml": manifest, "left-1.0.0/src/lib.rs": ""})
    entry = {"name": "left", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    entry["cksum"] = hashlib.sha256(archive).hexdigest()
    return {
        "http://index.crates.io/config.json": '{"dl": "http://static.crates.io"}',
        "http://index.crates.io/le/ft/left": json.dumps(entry),
        "http://static.crates.io/left/1.0.0/download": archive,
    }


def go():
    files = {"go.mod": "module example.test/left\n", "left.go": "package left\n"}
    start = "http://proxy.golang.org/example.test/left/@v/"
    return {
        f"{start}list": "v1.0.0\n",
        f"{start}v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{start}v1.0.0.mod": files["go.mod"],
        f"{start}v1.0.0.zip": zipped(
            {f"example.test/left@v1.0.0/{k}": v for k, v in files.items()}
        ),
    }


class Registries(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.pages = npm("left") | npm("right") | npm("middle") | pypi() | crates() | go()
        self.fetched = []


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        # The requests in the tunnel arrive here too.
        self.send_response(200 if self.path.endswith(":80") else 502)
        self.end_headers()
        self.close_connection = not self.path.endswith(":80")

    def do_GET(self):
        url = self.path if "://" in self.path else f"http://{self.headers['Host']}{self.path}"
        url = url.replace(":80/", "/").partition("?")[0]
        self.server.fetched.append(url)
        page = self.server.pages.get(url, "")
        body = page.encode() if isinstance(page, str) else page
        self.send_response(200 if url in self.server.pages else 404)
        self.send_header("Content-Type", "text/html" if "/simple/" in url else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
