"""A certificate to serve, and the authorities that a client needs in order to trust it."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

Authorities = frozenset[bytes]
"""Certificates, each as PEM in one canonical form."""

_BLOCK = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


@dataclass(frozen=True, slots=True)
class Identity:
    authorities: Authorities
    key_pair: Callable[[], bytes]
    """The certificate and its key, as PEM. It is called only once the authorities are published."""


class IdentitySource(Protocol):
    def current(self) -> Identity:
        """The same object until it changes. While there is none, raises a TrimtabError that says why."""

    async def run(self, on_change: Callable[[], None]) -> None: ...


def parse_authorities(bundle: bytes) -> Authorities:
    """Whatever is not a certificate is skipped, as the API server skips it."""
    found = set()
    for block in _BLOCK.findall(bundle):
        with suppress(ValueError, x509.InvalidVersion):
            found.add(x509.load_pem_x509_certificate(block).public_bytes(Encoding.PEM))
    return frozenset(found)


def bundle_of(authorities: Authorities) -> bytes:
    return b"".join(sorted(authorities))
