"""The serving side of TLS: our certificate, the clients' authorities, and what each connection proved."""

import asyncio
import math
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from trimtab_adapter.auth.lookup import TrustLookup
from trimtab_adapter.auth.trust import Peer
from trimtab_core.certificates import new_server_certificate
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.files import read_key_pair
from trimtab_core.reloading import Reloader, fingerprint
from trimtab_core.tls import load_key_pair

_SELF_SIGNED = "apiserver"


@dataclass(frozen=True, slots=True)
class TlsOptions:
    files: tuple[Path, Path] | None = None
    """A certificate and its key. Without them, the pair in `directory` is used, or a self-signed one is
    made."""
    directory: Path | None = None
    min_version: ssl.TLSVersion = ssl.TLSVersion.TLSv1_2
    ciphers: str = ""
    supplied: bool = False
    """No file is read and nothing is made: there is no certificate until `ServingTls.present` is called."""


def pair_of_flags(certificate: Path | None, key: Path | None) -> tuple[Path, Path] | None:
    if (certificate is None) != (key is None):
        raise TrimtabError("Give both --tls-cert-file and --tls-private-key-file, or neither")
    return (certificate, key) if certificate and key else None


class ServingTls:
    def __init__(self, options: TlsOptions, lookup: TrustLookup, clock: Clock) -> None:
        self._options = options
        self._lookup = lookup
        self._clock = clock
        self._files = None if options.supplied else options.files or _pair_in(options.directory)
        self._loaded = fingerprint(self._files or ())
        self._peers: WeakKeyDictionary[ssl.SSLObject, Peer] = WeakKeyDictionary()
        self._presenting = asyncio.Event()
        self.expiry = math.nan
        """Of the certificate, in Unix time."""
        if not options.supplied:
            self.present(read_key_pair(*self._files) if self._files else _self_signed(options.directory))

    def present(self, key_pair: bytes) -> None:
        """From the next handshake on. Connections that are open stay so."""
        self._use(key_pair)
        self.expiry = _expiry(key_pair)
        self._presenting.set()

    async def wait_for_certificate(self) -> None:
        await self._presenting.wait()

    def context(self) -> ssl.SSLContext:
        """For a new connection: with the newest certificate and authorities."""
        if self._trust is not self._lookup.trust:
            self._use(self._key_pair)
        return self._current

    async def follow_files(self, reloader: Reloader) -> None:
        if files := self._files:
            await reloader.follow(
                "certificate", files, self._loaded, lambda: self.present(read_key_pair(*files))
            )

    def peer(self, connection: ssl.SSLObject) -> Peer:
        """Verified once for a connection, and again when the authorities change or a certificate expires."""
        trust, now = self._lookup.trust, self._clock.now()
        peer = self._peers.get(connection)
        if peer is None or peer.trust is not trust or now > peer.expires:
            peer = self._peers[connection] = trust.identify(_presented_chain(connection), now)
        return peer

    def _use(self, key_pair: bytes) -> None:
        self._current = self._new_context(key_pair)
        self._key_pair, self._trust = key_pair, self._lookup.trust

    def _new_context(self, key_pair: bytes) -> ssl.SSLContext:
        context, trust = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self._lookup.trust
        context.minimum_version = self._options.min_version
        if self._options.ciphers:
            context.set_ciphers(self._options.ciphers)
        context.verify_mode = ssl.CERT_OPTIONAL
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        # A resumed session does not bring its chain along.
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
        try:
            load_key_pair(context, key_pair)
        except TrimtabError as error:
            raise TrimtabError(f"{' and '.join(map(str, self._files or ()))}: {error}") from None
        if authorities := (*trust.client_authorities, *trust.proxy_authorities):
            context.load_verify_locations(cadata=b"".join(c.public_bytes(Encoding.DER) for c in authorities))
        return context


def _pair_in(directory: Path | None) -> tuple[Path, Path] | None:
    if directory is None:
        return None
    files = directory / f"{_SELF_SIGNED}.crt", directory / f"{_SELF_SIGNED}.key"
    return files if fingerprint(files) else None


def _self_signed(directory: Path | None) -> bytes:
    pair = new_server_certificate(None, ["localhost", "127.0.0.1"])
    if directory is not None:
        with suppress(OSError):  # on a read-only root it just stays in memory
            directory.mkdir(parents=True, exist_ok=True)
            pair.save(directory, _SELF_SIGNED)
    return pair.certificate_pem + pair.key_pem


def _expiry(key_pair: bytes) -> float:
    try:
        return x509.load_pem_x509_certificate(key_pair).not_valid_after_utc.timestamp()
    except ValueError:  # OpenSSL serves some that this stricter parser refuses
        return math.nan


def _presented_chain(connection: ssl.SSLObject) -> list[x509.Certificate]:
    if connection.getpeercert(binary_form=True) is None:
        return []
    # Public only from Python 3.13.
    chain = connection._sslobj.get_unverified_chain()  # type: ignore[attr-defined]
    return [x509.load_pem_x509_certificate(certificate.public_bytes().encode()) for certificate in chain]
