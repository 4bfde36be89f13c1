"""The root of a run's authority. Its key is never in a file."""

from datetime import UTC, datetime, timedelta
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "enclave, for one run")])
# What OpenSSL calls a root with that name in a folder of roots: `openssl x509 -hash`.
FILE_NAME = "adf628c8.0"


class Anchor:
    def __init__(self) -> None:
        self.key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        self.key_id = x509.SubjectKeyIdentifier.from_public_key(self.key.public_key())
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
        self.pem = (
            x509.CertificateBuilder()
            .issuer_name(NAME)
            .subject_name(NAME)
            .public_key(self.key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=2))
            .not_valid_after(now + timedelta(days=800))
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(only_signs, critical=True)
            .add_extension(self.key_id, critical=False)
            .sign(self.key, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )


# A run is one process, so this is one authority for each run.
run_anchor = cache(Anchor)
