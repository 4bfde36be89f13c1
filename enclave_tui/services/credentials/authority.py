"""Signs the certificates that the proxy shows to a sandbox. No key is ever in a file."""

import ipaddress
import os
import ssl
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from enclave_tui.credentials.anchor import run_anchor
from enclave_tui.credentials.root_certificate import NAME, PEM, key_as_pem
from enclave_tui.settings.domains import is_address


@lru_cache(maxsize=256)
def context_for(host: str) -> ssl.SSLContext:
    """Returns a server's context whose certificate names this one host."""
    root = serialization.load_pem_private_key(run_anchor().key_pem, password=None)
    assert isinstance(root, ec.EllipticCurvePrivateKey)
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.IPAddress(ipaddress.ip_address(host)) if is_address(host) else x509.DNSName(host)
    certificate = (
        x509.CertificateBuilder()
        .issuer_name(NAME)
        .subject_name(x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host[-64:])]))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        # Python 3.13 refuses a certificate without this.
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(root.public_key()), False)
        .sign(root, hashes.SHA256())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    with ExitStack() as stack:
        context.load_cert_chain(
            _pipe(stack, certificate.public_bytes(PEM)), _pipe(stack, key_as_pem(key))
        )
    return context


def _pipe(stack: ExitStack, contents: bytes) -> str:
    """Returns a path from which the contents can be read once, since `ssl` takes only paths."""
    reading, writing = os.pipe()
    stack.callback(os.close, reading)
    with open(writing, "wb") as file:
        file.write(contents)
    return f"/dev/fd/{reading}"
