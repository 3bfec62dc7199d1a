"""Making certificates: trimtab's authority, the adapter's own, and the sandbox's."""

import ipaddress
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_YEAR = timedelta(days=365)


@dataclass(frozen=True, slots=True)
class KeyPair:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )

    def save(self, directory: Path, name: str) -> tuple[Path, Path]:
        """Write NAME.crt and NAME.key, the key readable by its owner alone."""
        certificate_file, key_file = directory / f"{name}.crt", directory / f"{name}.key"
        key_file.touch(0o600)
        key_file.write_bytes(self.key_pem)
        certificate_file.write_bytes(self.certificate_pem)
        return certificate_file, key_file


def new_authority(
    name: str, issuer: KeyPair | None = None, *, lifetime: timedelta = 10 * _YEAR, now: datetime | None = None
) -> KeyPair:
    signs_certificates = x509.KeyUsage(True, False, False, False, False, True, False, False, False)
    extensions = [x509.BasicConstraints(ca=True, path_length=None), signs_certificates]
    return _issue(_subject(name, ()), extensions, issuer, lifetime, now)


def new_server_certificate(
    issuer: KeyPair | None, hosts: Sequence[str], now: datetime | None = None
) -> KeyPair:
    """Self-signed when there is no issuer."""
    extensions = [
        x509.SubjectAlternativeName(map(_general_name, hosts)),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
    ]
    return _issue(_subject(hosts[0][:64], ()), extensions, issuer, _YEAR, now)


def new_client_certificate(
    issuer: KeyPair, user: str, groups: Sequence[str] = (), lifetime: timedelta = _YEAR
) -> KeyPair:
    """Has no subject alternative name, like those that kubeadm makes."""
    return _issue(
        _subject(user, groups), [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])], issuer, lifetime
    )


def _subject(common_name: str, organisations: Sequence[str]) -> x509.Name:
    attributes = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, name) for name in organisations]
    return x509.Name([*attributes, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _general_name(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ipaddress.ip_address(host))
    return x509.DNSName(host)


def _issue(
    subject: x509.Name,
    extensions: Sequence[x509.ExtensionType],
    issuer: KeyPair | None,
    lifetime: timedelta,
    now: datetime | None = None,
) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    signing_key = issuer.key if issuer else key
    now = now or datetime.now(UTC)
    end = min(now + lifetime, issuer.certificate.not_valid_after_utc) if issuer else now + lifetime
    builder = x509.CertificateBuilder(
        issuer_name=issuer.certificate.subject if issuer else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(hours=1),  # clocks differ
        not_valid_after=end,
    )
    identifiers = [
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()),
    ]
    for extension in (*extensions, *identifiers):
        critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
        builder = builder.add_extension(extension, critical)
    return KeyPair(builder.sign(signing_key, hashes.SHA256()), key)
