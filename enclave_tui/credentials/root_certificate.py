"""Makes a root certificate and its key."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

# FILE_NAME in anchor.py is a hash of this.
NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "enclave, for one run")])
PEM = serialization.Encoding.PEM


def new_root() -> tuple[bytes, bytes]:
    """Returns a new root's certificate and its key, both as PEM."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    key_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    only_signs = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    pem = (
        x509.CertificateBuilder()
        .issuer_name(NAME)
        .subject_name(NAME)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + timedelta(days=800))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(only_signs, critical=True)
        .add_extension(key_id, critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(PEM)
    )
    return pem, key_as_pem(key)


def key_as_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
