"""trimtab's own certificate authority: its form in a Secret, and when it is replaced."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from trimtab_core.certificates import KeyPair, new_authority
from trimtab_core.times import to_datetime

LIFETIME = timedelta(days=365)
_CERTIFICATE, _KEY = "authority.crt", "authority.key"


@dataclass(frozen=True, slots=True)
class Replace:
    reason: str


def review(data: Mapping[str, bytes], now: float) -> KeyPair | Replace:
    """The authority in a Secret's data, if it is fit to go on with."""
    if not (data.get(_CERTIFICATE) or data.get(_KEY)):
        return Replace("there was none")
    authority = _parse(data)
    if authority is None:
        return Replace("the last one was damaged")
    if now < authority.certificate.not_valid_before_utc.timestamp():
        return Replace("the last one was not valid yet")
    if now >= renewal_time(authority):
        return Replace("the last one was due for renewal")
    return authority


def renewal_time(authority: KeyPair) -> float:
    """A third of the lifetime is left then, both to it and to every certificate that it has signed."""
    certificate = authority.certificate
    end = min(certificate.not_valid_after_utc, certificate.not_valid_before_utc + LIFETIME)
    return (end - LIFETIME / 3).timestamp()


def fresh_data(now: float) -> dict[str, bytes]:
    authority = new_authority(f"trimtab@{now:.0f}", lifetime=LIFETIME, now=to_datetime(now))
    return {_CERTIFICATE: authority.certificate_pem, _KEY: authority.key_pem}


def _parse(data: Mapping[str, bytes]) -> KeyPair | None:
    try:
        certificate = x509.load_pem_x509_certificate(data[_CERTIFICATE])
        certificate.verify_directly_issued_by(certificate)
        signs = certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
        key = load_pem_private_key(data[_KEY], password=None)
    except (
        KeyError,
        TypeError,
        ValueError,
        InvalidSignature,
        UnsupportedAlgorithm,
        x509.ExtensionNotFound,
        x509.InvalidVersion,
    ):
        return None
    if signs and isinstance(key, ec.EllipticCurvePrivateKey) and key.public_key() == certificate.public_key():
        return KeyPair(certificate, key)
    return None
