"""Makes the certificate by which a sandbox trusts the run's authority, without `cryptography`.

Node reads its roots as it starts, so the certificate must exist before the command does, and that
library takes longer to import than a launch lasts. The key signs once here, before any sandbox
exists to time it. Servers' certificates are signed in services/credentials/authority.py.
"""

import os
import time
from hashlib import sha256

NAME = "enclave, for one run"
# The curve P-256, from SEC 2.
_PRIME = 2**256 - 2**224 + 2**192 + 2**96 - 1
_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
_X = 0x6B17D1F2E12C4247F8BCE6E563A440F277037D812DEB33A0F4A13945D898C296
_Y = 0x4FE342E2FE1A7F9B8EE7EB4A7C0F9E162BCE33576B315ECECBB6406837BF51F5
# In DER: ECDSA with SHA-256; a key on P-256; and the critical extensions for an authority that
# signs only servers' certificates.
_ALGORITHM = bytes.fromhex("300a06082a8648ce3d040302")
_KEY_TYPE = bytes.fromhex("301306072a8648ce3d020106082a8648ce3d030107")
_CONSTRAINTS = bytes.fromhex("30120603551d130101ff040830060101ff020100")
_USAGE = bytes.fromhex("300e0603551d0f0101ff040403020106")
_COMMON_NAME, _KEY_IDENTIFIER = bytes.fromhex("0603550403"), bytes.fromhex("0603551d0e")
_SEQUENCE, _SET, _INTEGER, _BITS, _OCTETS, _TEXT, _TIME = 0x30, 0x31, 2, 3, 4, 12, 23
_DAY = 86400


class Anchor:
    def __init__(self) -> None:
        self.private_value = _random_value()
        self.key_id = os.urandom(20)
        name = _der(
            _SEQUENCE, _der(_SET, _der(_SEQUENCE, _COMMON_NAME, _der(_TEXT, NAME.encode())))
        )
        times = (time.gmtime(time.time() + days * _DAY) for days in (-2, 800))
        span = (_der(_TIME, time.strftime("%y%m%d%H%M%SZ", each).encode()) for each in times)
        key_id = _der(_SEQUENCE, _KEY_IDENTIFIER, _der(_OCTETS, _der(_OCTETS, self.key_id)))
        contents = _der(
            _SEQUENCE,
            _der(0xA0, _der(_INTEGER, b"\2")),
            _der(_INTEGER, b"\1", os.urandom(15)),
            *(_ALGORITHM, name, _der(_SEQUENCE, *span), name),
            _der(_SEQUENCE, _KEY_TYPE, _der(_BITS, b"\0", public_point(self.private_value))),
            _der(0xA3, _der(_SEQUENCE, _CONSTRAINTS, _USAGE, key_id)),
        )
        signature = _der(_BITS, b"\0", _signature(contents, self.private_value))
        self.certificate = _der(_SEQUENCE, contents, _ALGORITHM, signature)


def _random_value() -> int:
    # The 128 spare bits leave no bias to speak of.
    return int.from_bytes(os.urandom(48)) % (_ORDER - 1) + 1


def _signature(contents: bytes, private_value: int) -> bytes:
    """Signs with ECDSA. Claude Code ignores a root that its own key hasn't signed."""
    nonce, digest = _random_value(), int.from_bytes(sha256(contents).digest())
    r = int.from_bytes(public_point(nonce)[1:33]) % _ORDER
    s = pow(nonce, -1, _ORDER) * (digest + r * private_value) % _ORDER
    return _der(_SEQUENCE, *(_der(_INTEGER, n.to_bytes(n.bit_length() // 8 + 1)) for n in (r, s)))


def public_point(private_value: int) -> bytes:
    """Multiplies the curve's base point, in Jacobian coordinates, and returns it uncompressed."""
    p, (x, y, z) = _PRIME, (_X, _Y, 1)
    for bit in bin(private_value)[3:]:
        yy, zz = y * y % p, z * z % p
        s, m = 4 * x * yy % p, 3 * (x - zz) * (x + zz) % p
        x, z = (m * m - 2 * s) % p, 2 * y * z % p
        y = (m * (s - x) - 8 * yy * yy) % p
        if bit == "1":
            zz = z * z % p
            h, r = (_X * zz - x) % p, (_Y * zz * z - y) % p
            hh = h * h % p
            hhh, v = h * hh % p, x * hh % p
            x, z = (r * r - hhh - 2 * v) % p, z * h % p
            y = (r * (v - x) - y * hhh) % p
    inverse = pow(z, -1, p)
    return b"\4" + (x * inverse**2 % p).to_bytes(32) + (y * inverse**3 % p).to_bytes(32)


def _der(tag: int, *parts: bytes) -> bytes:
    contents = b"".join(parts)
    length = len(contents).to_bytes(1 if len(contents) < 256 else 2)
    prefix = [tag] if len(contents) < 128 else [tag, 0x80 + len(length)]
    return bytes(prefix) + length + contents
