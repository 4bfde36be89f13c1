"""Writes the files through which a sandbox's programs trust the run's authority."""

import binascii
import os
from functools import cache

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_bytes, write_atomically
from enclave_tui.credentials.anchor import FILE_NAME, run_anchor
from enclave_tui.credentials.tool_files import NPM_ROOTS, configured_roots, git_roots
from enclave_tui.policy.policy import Policy

_SYSTEM_ROOTS = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
# These replace a program's roots, so their files hold the usual ones too.
_REPLACING = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)
# Their programs fall back on one of the above.
_IF_SET = ("NIX_SSL_CERT_FILE", "PIP_CERT", "CODEX_CA_CERTIFICATE", "AWS_CA_BUNDLE", NPM_ROOTS)
_ADDING = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")
_JAVA_OPTIONS = ("JAVA_OPTS", "GRADLE_OPTS", "MAVEN_OPTS")
_WGETRC = "/etc/wgetrc"
_BEGIN, _END = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----"


@cache
def roots() -> list[bytes]:
    """Returns the roots that real servers are verified against, as they were at the first call."""
    usual = next(filter(os.path.exists, _SYSTEM_ROOTS), "")
    return _certificates(os.environ.get("SSL_CERT_FILE") or usual)


def as_pem(certificates: list[bytes]) -> bytes:
    return b"".join(_BEGIN + each + _END + b"\n" for each in certificates)


class Trust:
    """The files of roots in a run's folder, and the variables that name them."""

    def __init__(self, policy: Policy) -> None:
        given, configured = policy.environment, configured_roots(policy)
        wanted = [name for name in _IF_SET if given.get(name) or configured.get(name)]
        paths: dict[tuple[object, ...], str] = {}
        # The roots that each file holds after ours.
        self._files: dict[str, list[bytes]] = {}
        variables: dict[str, str] = {}
        self.variables = variables
        for name in (*_REPLACING, *wanted, *_ADDING):
            own, more = given.get(name, ""), configured.get(name, [])
            if (key := (own, name in _ADDING, *more)) not in paths:
                others = _certificates(os.path.join(policy.workspace, own)) if own else []
                usual = [] if others or name in _ADDING else roots()
                others += [each for path in more for each in _certificates(path)]
                paths[key] = f"{policy.run_folder}/roots-{len(paths)}.pem"
                self._files[paths[key]] = [*others, *usual]
            variables[name] = paths[key]
        self._store = f"{policy.run_folder}/roots.jks"
        for name in _JAVA_OPTIONS:
            if given.get(name) != "":
                option = f"-Djavax.net.ssl.trustStore={self._store}"
                variables[name] = f"{option} {given.get(name, '')}".strip()
        # Built with GnuTLS, wget obeys none of those variables.
        self._wgetrc, self._wget_start = f"{policy.run_folder}/wgetrc", b""
        if "SYSTEM_WGETRC" not in given:
            variables["SYSTEM_WGETRC"] = self._wgetrc
            is_shown = policy.reads.deciding(os.path.realpath(_WGETRC)).allow
            self._wget_start = _contents(_WGETRC) if is_shown else b""
        if policy.system == "darwin":
            # Without this, Go asks only the keychain.
            switches = ("x509sslcertoverrideplatform=1", given.get("GODEBUG"))
            variables["GODEBUG"] = ",".join(filter(None, switches))

    def write(self) -> dict[str, str]:
        """Waits for the run's root, writes the files, and returns the variables."""
        ours = run_anchor().pem.partition(_BEGIN)[2].partition(_END)[0]
        for path, others in self._files.items():
            _write(path, as_pem([ours, *others]))
        _write(self._store, _java_store([ours, *roots()]))
        setting = os.fsencode(f"\nca_certificate = {self.variables['SSL_CERT_FILE']}\n")
        _write(self._wgetrc, self._wget_start + setting)
        return self.variables


def add_root_for_git(policy: Policy) -> None:
    """Puts the run's root where a git that is running already will find it."""
    folder = git_roots(policy)
    if not os.path.exists(f"{folder}/{FILE_NAME}"):
        # Git LFS trusts nothing but this folder once it holds a root.
        write_atomically(f"{folder}/enclave-usual.pem", as_pem(roots()), follow_links=False)
        write_atomically(f"{folder}/{FILE_NAME}", run_anchor().pem, follow_links=False)


def _contents(path: str) -> bytes:
    try:
        return read_bytes(path) or b""
    except EnclaveError:
        return b""


def _certificates(path: str) -> list[bytes]:
    """Returns each certificate's Base64, and nothing else: the file may hold a key as well."""
    blocks = (block.partition(_END) for block in _contents(path).split(_BEGIN)[1:])
    return [body for body, end, _ in blocks if end and body.isascii() and b"-" not in body]


def _java_store(certificates: list[bytes]) -> bytes:
    """Returns a JKS file. Java checks its closing digest only when it is given a password."""
    entries = []
    for number, text in enumerate(certificates):
        try:
            der = binascii.a2b_base64(text)
        except ValueError:
            continue
        # A trusted certificate, its alias, a date of zero and its type.
        start = b"\0\0\0\2" + b"\0\5%05d" % number + bytes(8) + b"\0\5X.509"
        entries.append(start + len(der).to_bytes(4) + der)
    return b"".join([b"\xfe\xed\xfe\xed\0\0\0\2", len(entries).to_bytes(4), *entries, bytes(20)])


def _write(path: str, contents: bytes) -> None:
    with open(path, "wb") as file:
        file.write(contents)
